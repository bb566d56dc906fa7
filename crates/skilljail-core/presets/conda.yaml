about: run conda with packages from conda.anaconda.org and repo.anaconda.com, and your package cache, named environments and channels
detects: [environment.yml, environment.yaml, conda-lock.yml]
signs: [conda.anaconda.org, repo.anaconda.com]
set:
  CONDA_REGISTER_ENVS: "false"  # The list is in the home directory.
  CONDA_ALWAYS_COPY: "true"  # The cache is on a mount of its own, so a hard link cannot be made.
  CONDA_NUMBER_CHANNEL_NOTICES: "0"
toolchain:
  commands: [conda, mamba, micromamba]
  caches:
    - from: [
        $CONDA_PKGS_DIRS, $MAMBA_ROOT_PREFIX/pkgs, ~/.conda/pkgs, ~/miniforge3/pkgs, ~/miniconda3/pkgs, ~/anaconda3/pkgs,
        ~/micromamba/pkgs,
      ]
      holds: [urls.txt]
      set: {CONDA_PKGS_DIRS: $CACHE}
      without_layer: {CONDA_PKGS_DIRS: "$DATA/conda/pkgs,$CACHE"}
    - from: [~/.conda/envs, ~/miniforge3/envs, ~/miniconda3/envs, ~/anaconda3/envs, ~/micromamba/envs]
      set: {CONDA_ENVS_PATH: $CACHE}
      without_layer: {CONDA_ENVS_PATH: "$DATA/conda/envs:$CACHE"}
  settings:
    - from: [~/.condarc]
      copy: condarc.yaml
      set: {CONDARC: $SETTINGS/condarc.yaml}
      separator: ":"
      keep: [channels, default_channels, channel_alias, channel_priority, solver, offline, always_yes]
      secret_prefix: CONDA_TOKEN
  variables: [CONDA_DEFAULT_ENV, CONDA_CHANNELS, CONDA_OFFLINE]
unneeded: [~/.conda, ~/.conda/environments.txt]
permissions:
  exec:
    allow: [conda, mamba, micromamba]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/conda, $DATA/cache, $TMP]
  net:
    allow: ["GET conda.anaconda.org:443", "GET repo.anaconda.com:443"]
