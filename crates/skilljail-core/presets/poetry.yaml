about: run Poetry with packages from pypi.org and files.pythonhosted.org, and your Poetry cache and its virtual environments
includes: [pypi]
detects: [poetry.lock, poetry.toml]
set:
  POETRY_CONFIG_DIR: $DATA/python/poetry  # The user's holds their tokens.
  POETRY_KEYRING_ENABLED: "false"  # A jail has no keyring.
toolchain:
  commands: [poetry]
  caches:
    # At its own path, which the scripts of its virtual environments name.
    - from: [$POETRY_CACHE_DIR, $XDG_CACHE_HOME/pypoetry, ~/.cache/pypoetry, ~/Library/Caches/pypoetry]
      holds: [artifacts, virtualenvs]
      set: {POETRY_CACHE_DIR: $CACHE}
      without_layer: {POETRY_CACHE_DIR: $DATA/cache/pypoetry}
  variables: [POETRY_VIRTUALENVS_IN_PROJECT, POETRY_VIRTUALENVS_CREATE]
permissions:
  exec:
    allow: [poetry]
    project: true  # What it installs or builds.
  fs:
    read: [~/.local/share/pypoetry/venv]  # Where its installer puts it.
    write: [$DATA/cache, $DATA/python, $TMP]
