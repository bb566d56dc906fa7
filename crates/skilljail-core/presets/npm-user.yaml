about: read your npm cache, and ~/.npmrc less its tokens
toolchain:
  commands: [npm, npx]
  detects_if_set_up: [package.json]
  caches:
    - from: [$npm_config_cache/_cacache, $NPM_CONFIG_CACHE/_cacache, ~/.npm/_cacache]  # Not its logs.
      at: $DATA/npm/_cacache
    - from: [$npm_config_cache/_npx, $NPM_CONFIG_CACHE/_npx, ~/.npm/_npx]
      at: $DATA/npm/_npx
    - from: [$XDG_CACHE_HOME/node/corepack, ~/.cache/node/corepack, ~/Library/Caches/node/corepack]  # The pnpm or yarn that a project pins.
      at: $DATA/cache/node/corepack
    - from: [$XDG_CACHE_HOME/node-gyp, ~/.cache/node-gyp, ~/Library/Caches/node-gyp]  # Node's headers, for native modules.
      at: $DATA/cache/node-gyp
  settings:
    - from: [~/.npmrc]
      copy: npmrc
      set: {npm_config_userconfig: $SETTINGS/npmrc}
      # Not `proxy` or `cafile`, which the jail's own replace, nor anything that names a path.
      keep: [
        registry, "@*:registry", always-auth, audit, fund, loglevel, "fetch-*", offline, prefer-offline,
        ignore-scripts, before, min-release-age, "minimum-release-age*", engine-strict, "save-*",
        legacy-peer-deps, strict-peer-deps, package-lock, lockfile-version, "init-*", replace-registry-host,
        omit, include, optional, production, tag, tag-version-prefix, git-tag-version, sign-git-tag, message, preid,
        node-linker, shamefully-hoist, auto-install-peers, strict-peer-dependencies,
      ]
      tokens: [_authToken, _auth]
      secret_prefix: NPM_TOKEN
  variables: [npm_config_registry, NPM_CONFIG_REGISTRY]
permissions:
  fs:
    write: [$DATA/npm, $DATA/cache]
