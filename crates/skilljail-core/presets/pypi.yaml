about: install and run packages from pypi.org and files.pythonhosted.org
detects: [pyproject.toml, requirements.txt, setup.py, Pipfile]
signs: [pypi.org, files.pythonhosted.org]
installs: [.venv, uv.lock]
set:
  PYTHONUSERBASE: $DATA/python  # Where pip installs when no virtual environment is active.
  PIP_BREAK_SYSTEM_PACKAGES: "1"  # The system's are read-only here, so pip need not hold back.
  PIP_DISABLE_PIP_VERSION_CHECK: "1"  # An upgrade of the host's pip could only be refused.
  UV_LINK_MODE: copy  # The cache is on a mount of its own, so a hard link cannot be made.
  UV_PYTHON_DOWNLOADS: never  # Interpreters come from GitHub, which is not allowed.
  UV_TOOL_DIR: $DATA/python/tools  # Tools in the home directory also run outside.
  UV_TOOL_BIN_DIR: $DATA/python/bin
path: [$DATA/python/bin]
services: [network-settings]  # An older uv stops without them.
permissions:
  exec:
    allow: [
      python3, python, pip, pip3, uv, uvx,
      uname, lsb_release, getopt, tr, cut,  # pip asks what system this is.
      sh, dirname, realpath,  # The scripts that uvx starts find their interpreter with these.
    ]
    project: true  # Virtual environments and native wheels.
  fs:
    write:
      - $DATA/cache  # The download caches, which uvx also runs from.
      - $DATA/python  # Installed packages and tools.
      - $TMP  # Packages are unpacked and built there.
  net:
    allow: ["GET pypi.org:443", "GET files.pythonhosted.org:443"]  # The index, and its files.
