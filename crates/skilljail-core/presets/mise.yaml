about: run mise with the tools that you have installed, and the projects that you trust
detects: [mise.toml, .mise.toml, mise.local.toml]
toolchain:
  commands: [mise]
  detects_if_set_up: [.tool-versions, package.json, pyproject.toml, go.mod, Gemfile]
  caches:
    - from: [$MISE_DATA_DIR, $XDG_DATA_HOME/mise, ~/.local/share/mise]
      holds: [installs]
      set: {MISE_DATA_DIR: $CACHE}
    - from: [$XDG_STATE_HOME/mise, ~/.local/state/mise]  # Which files are trusted.
      holds: [trusted-configs, tracked-configs]
      set: {MISE_STATE_DIR: $CACHE}
  settings:
    - from: [~/.config/mise/config.toml]
      copy: mise.toml
      set: {MISE_GLOBAL_CONFIG_FILE: $SETTINGS/mise.toml}
      keep: ["tools/*", "settings/idiomatic_version_file*", settings/trusted_config_paths]  # Not `[env]`.
  variables: [MISE_ENV, MISE_OFFLINE]
  variables_from: [mise.toml, .mise.toml, mise.local.toml, .mise.local.toml]
unneeded: [mise.jdx.dev, mise-versions.jdx.dev]  # Looking for newer versions.
permissions:
  exec:
    allow: [mise]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/cache, $TMP]
