about: run nvm with the versions of Node that you have installed
toolchain:
  commands: [nvm, nvm.sh]
  detects_if_set_up: [.nvmrc]
  caches:
    - from: [$NVM_DIR, ~/.nvm]
      holds: [nvm.sh]
      set: {NVM_DIR: $CACHE}
permissions:
  exec:
    allow: [node]
    project: true  # What it installs or builds.
  fs:
    write: [$TMP]
