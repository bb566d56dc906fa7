about: read your pip cache, and pip's settings less their tokens
toolchain:
  commands: [pip, pip3]
  detects_if_set_up: [pyproject.toml, "requirements*.txt", setup.py, Pipfile]
  caches:
    - from: [$PIP_CACHE_DIR, $XDG_CACHE_HOME/pip, ~/.cache/pip, ~/Library/Caches/pip]
      holds: [http, http-v2]
      at: $DATA/cache/pip
  settings:
    - from: [~/.config/pip/pip.conf, ~/.pip/pip.conf, ~/Library/Application Support/pip/pip.conf]
      copy: pip.conf
      set: {PIP_CONFIG_FILE: $SETTINGS/pip.conf}
      keep: [
        "index*url", "extra*url", "trusted*host", "find*links", "no*index", timeout, retries, pre,
        "require*virtualenv", "require*hashes", "only*binary", "no*binary", "prefer*binary",
      ]
      secret_prefix: PIP_TOKEN
  variables: [PIP_INDEX_URL, PIP_EXTRA_INDEX_URL, PIP_TRUSTED_HOST, PIP_NO_INDEX, PIP_REQUIRE_VIRTUALENV]
permissions:
  fs:
    write: [$DATA/cache]
