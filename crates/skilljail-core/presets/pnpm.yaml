about: run pnpm with packages from registry.npmjs.org and registry.yarnpkg.com, your store and npm cache, and ~/.npmrc less its tokens
includes: [npm, npm-user]
detects: [pnpm-lock.yaml, pnpm-workspace.yaml]
toolchain:
  commands: [pnpm, pnpx]
  detects_if_set_up: [package.json]
  unless: [package-lock.json, yarn.lock, bun.lock, bun.lockb]
  installed_is_enough: true  # Without the preset, its first run would leave a store in the project.
  caches:
    # At its own path, which `node_modules` records: with any other, the user's pnpm refuses to go on.
    - from: [
        "~/.npmrc#store-dir", "~/.config/pnpm/rc#store-dir", $PNPM_HOME/store, $XDG_DATA_HOME/pnpm/store,
        ~/.local/share/pnpm/store, ~/Library/pnpm/store,
      ]
      holds: [v3, v10, v11]
      # Unless told, pnpm makes a new store wherever it cannot hard-link from that one.
      file: [~/.config/pnpm/rc, store-dir=$CACHE]
      set: {pnpm_config_store_dir: $CACHE}  # pnpm 11 and later.
      without_layer: {npm_config_store_dir: $CACHE}  # npm warns of this one.
    - from: [$PNPM_HOME/.tools, $XDG_DATA_HOME/pnpm/.tools, ~/.local/share/pnpm/.tools]  # Pinned versions of itself.
    - from: [$XDG_CACHE_HOME/pnpm, ~/.cache/pnpm, ~/Library/Caches/pnpm]  # Packages' metadata.
      holds: [metadata, metadata-v1.3, v11]
      at: $DATA/cache/pnpm
unneeded: [~/.local/state/pnpm]  # When it last looked for an update.
permissions:
  exec:
    allow: [pnpm, pnpx]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/cache, $TMP]
