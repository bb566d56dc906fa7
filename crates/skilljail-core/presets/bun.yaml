about: run Bun with packages from registry.npmjs.org and registry.yarnpkg.com, your Bun and npm caches, and ~/.npmrc less its tokens
includes: [npm, npm-user]
detects: [bun.lock, bun.lockb, bunfig.toml]
set:
  BUN_INSTALL_CACHE_DIR: $DATA/bun/cache
  BUN_INSTALL: $DATA/bun  # `bun add -g` would change programs that run outside.
path: [$DATA/bun/bin]
toolchain:
  commands: [bun, bunx]
  caches:
    - from: [$BUN_INSTALL/install/cache, ~/.bun/install/cache]
      at: $DATA/bun/cache
permissions:
  exec:
    allow: [bun, bunx]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/bun, $TMP]
