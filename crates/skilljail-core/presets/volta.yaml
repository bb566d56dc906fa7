about: run Volta with the tools that you have installed
toolchain:
  commands: [volta]
  detects_if_set_up: [package.json]
  caches:
    - from: [$VOLTA_HOME, ~/.volta]
      holds: [tools/image]
      set: {VOLTA_HOME: $CACHE}
permissions:
  exec:
    allow: [volta]
    project: true  # What it installs or builds.
  fs:
    write: [$TMP]
