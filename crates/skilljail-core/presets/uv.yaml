about: run uv with packages from pypi.org and files.pythonhosted.org, your uv cache, and uv's settings less their tokens
includes: [pypi]
detects: [uv.lock, uv.toml]
toolchain:
  commands: [uv, uvx]
  detects_if_set_up: [pyproject.toml, "requirements*.txt"]
  unless: [poetry.lock, Pipfile]
  caches:
    - from: [$UV_CACHE_DIR, $XDG_CACHE_HOME/uv, ~/.cache/uv]
      holds: [archive-v0]
      at: $DATA/cache/uv
      set: {UV_CACHE_DIR: $DATA/cache/uv}
  settings:
    - from: [~/.config/uv/uv.toml]
      copy: uv/uv.toml
      set: {XDG_CONFIG_DIRS: $SETTINGS}  # UV_CONFIG_FILE would turn off the project's own settings.
      keep: [
        index/name, index/url, index/default, index/explicit, index-url, extra-index-url, index-strategy,
        allow-insecure-host, offline, exclude-newer, prerelease, resolution, python-preference, no-build,
      ]
      secret_prefix: UV_TOKEN
  variables: [UV_DEFAULT_INDEX, UV_INDEX, UV_INDEX_URL, UV_EXTRA_INDEX_URL, UV_OFFLINE, UV_PYTHON, UV_EXCLUDE_NEWER]
permissions: {}
