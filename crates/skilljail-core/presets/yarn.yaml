about: run Yarn with packages from registry.npmjs.org and registry.yarnpkg.com, your Yarn and npm caches, and their settings less the tokens
includes: [npm, npm-user]
detects: [yarn.lock]
set:
  YARN_GLOBAL_FOLDER: $DATA/yarn
toolchain:
  commands: [yarn]
  caches:
    - from: [$XDG_CACHE_HOME/yarn, ~/.cache/yarn, ~/Library/Caches/Yarn]  # Yarn 1.
      holds: [v6]
      at: $DATA/cache/yarn
    - from: [~/.yarn/berry/cache]  # Later versions.
      at: $DATA/yarn/cache
  settings:
    - from: [~/.yarnrc]
      copy: yarnrc
      separator: " "
      keep: [registry, "@*:registry", ignore-scripts, ignore-engines, save-prefix, lastUpdateCheck]
      secret_prefix: YARN_TOKEN
permissions:
  exec:
    allow: [yarn]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/cache, $DATA/yarn, $TMP]
