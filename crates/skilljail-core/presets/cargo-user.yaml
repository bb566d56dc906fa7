about: read the crates that your cargo has downloaded
toolchain:
  commands: [cargo]
  detects_if_set_up: [Cargo.toml]
  caches:
    - from: [$CARGO_HOME/registry, ~/.cargo/registry]
      at: $DATA/cargo/registry
    - from: [$CARGO_HOME/git, ~/.cargo/git]
      at: $DATA/cargo/git
  variables: [CARGO_NET_OFFLINE, CARGO_INCREMENTAL, CARGO_BUILD_JOBS]
permissions:
  fs:
    write: [$DATA/cargo]
