about: read your Go module and build caches, and Go's settings less their tokens
toolchain:
  commands: [go]
  detects_if_set_up: [go.mod, go.work]
  caches:
    - from: [$GOMODCACHE, "~/.config/go/env#GOMODCACHE", $GOPATH/pkg/mod, ~/go/pkg/mod]
      holds: [cache/download]
      at: $DATA/go/pkg/mod
      set: {GOMODCACHE: $DATA/go/pkg/mod}
    - from: [$XDG_CACHE_HOME/go-build, ~/.cache/go-build, ~/Library/Caches/go-build]
      at: $DATA/cache/go-build
  settings:
    - from: [~/.config/go/env, ~/Library/Application Support/go/env]
      copy: go.env
      set: {GOENV: $SETTINGS/go.env}
      keep: [GOPROXY, GOPRIVATE, GONOPROXY, GONOSUMDB, GOSUMDB, GOINSECURE, GOTOOLCHAIN, GO111MODULE, CGO_ENABLED]
      secret_prefix: GO_TOKEN
  variables: [GOPROXY, GOPRIVATE, GONOPROXY, GONOSUMDB, GOSUMDB, GOINSECURE, GOTOOLCHAIN]
unneeded: [~/.config/go/telemetry]
permissions:
  fs:
    write: [$DATA/go, $DATA/cache]
