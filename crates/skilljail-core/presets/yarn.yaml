about: run Yarn with packages from registry.npmjs.org and registry.yarnpkg.com, your Yarn and npm caches, and ~/.npmrc less its tokens
includes: [npm, npm-user]
detects: [yarn.lock]
set:
  YARN_GLOBAL_FOLDER: $DATA/yarn
toolchain:
  commands: [yarn]
  caches:
    - from: [$XDG_CACHE_HOME/yarn, ~/.cache/yarn, ~/Library/Caches/Yarn]  # Yarn 1.
      at: $DATA/cache/yarn
    - from: [~/.yarn/berry/cache]  # Later versions.
      at: $DATA/yarn/cache
unneeded: [~/.yarnrc]  # Yarn 1 notes there when it last looked for an update.
permissions:
  exec:
    allow: [yarn]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/cache, $DATA/yarn, $TMP]
