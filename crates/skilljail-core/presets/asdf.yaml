about: run asdf with the tools and plugins that you have installed
toolchain:
  commands: [asdf]
  detects_if_set_up: [.tool-versions, package.json, pyproject.toml, go.mod, Gemfile]
  caches:
    - from: [$ASDF_DATA_DIR, ~/.asdf]
      holds: [shims]
      set: {ASDF_DATA_DIR: $CACHE}
permissions:
  exec:
    allow: [asdf]
    project: true  # What it installs or builds.
  fs:
    read: [~/.tool-versions, ~/.asdfrc]  # The default versions, and its switches.
    write: [$TMP]
