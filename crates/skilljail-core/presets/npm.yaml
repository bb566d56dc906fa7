about: install and run packages from registry.npmjs.org and registry.yarnpkg.com
detects: [package.json]
signs: [registry.npmjs.org, registry.yarnpkg.com]
installs: [node_modules, package-lock.json, npm-shrinkwrap.json, pnpm-lock.yaml, yarn.lock, bun.lock]
set:
  npm_config_prefix: $DATA/npm/global  # `npm install -g` would change programs that run outside.
path: [$DATA/npm/global/bin]
services: [network-settings]  # A recent Node asks for them.
permissions:
  exec:
    allow: [node, npm, npx, yarn]
    project: true  # Install scripts, native modules and `node_modules/.bin`.
  fs:
    write:
      - $DATA/npm  # The download cache, which npx also runs from.
      - $DATA/cache  # That of yarn.
      - $TMP  # Packages are unpacked and built there.
  net:
    allow:
      - GET registry.npmjs.org:443  # Publishing is a PUT.
      - GET registry.yarnpkg.com:443
      # The audit that ends every install. Only the registry reads what it is sent.
      - POST registry.npmjs.org:443/-/npm/v1/security/**
      - POST registry.yarnpkg.com:443/-/npm/v1/security/**
