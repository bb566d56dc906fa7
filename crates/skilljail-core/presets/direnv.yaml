about: run direnv, which cannot read a project's .envrc
toolchain:
  # A jail gets what direnv has already put in the environment, less credentials, through the draft.
  variables_from: [.envrc, .envrc.local]
permissions:
  exec:
    allow: [direnv]
