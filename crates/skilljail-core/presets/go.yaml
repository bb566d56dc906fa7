about: download Go modules through proxy.golang.org and sum.golang.org, and build and run them
detects: [go.mod]
signs: [proxy.golang.org, sum.golang.org]
set:
  GOFLAGS: -modcacherw  # Otherwise the module cache is read-only, and cannot be removed.
path: [$DATA/go/bin]
permissions:
  exec:
    allow: [go, gofmt]
    project: true  # `go run` and `go test` start what they build.
  fs:
    write:
      - $DATA/go  # Modules, and what `go install` builds.
      - $DATA/cache  # The build cache.
      - $TMP  # Builds take place there.
  net:
    allow: ["proxy.golang.org:443", "sum.golang.org:443"]  # Modules, and their checksums.
