about: read the crates that your cargo has downloaded, and its registries less their tokens
toolchain:
  commands: [cargo]
  detects_if_set_up: [Cargo.toml]
  caches:
    - from: [$CARGO_HOME/registry, ~/.cargo/registry]
      holds: [index]
      at: $DATA/cargo/registry
    - from: [$CARGO_HOME/git, ~/.cargo/git]
      holds: [db]
      at: $DATA/cargo/git
  settings:
    - from: [~/.cargo/config.toml]
      copy: cargo.toml
      at: /.cargo/config.toml  # cargo looks in every directory above the project.
      keep: ["source.*/replace-with", "source.*/registry", "registries.*/index", net/offline, net/retry, build/jobs]
      secret_prefix: CARGO_TOKEN
  variables: [CARGO_NET_OFFLINE, CARGO_INCREMENTAL, CARGO_BUILD_JOBS]
permissions:
  fs:
    write: [$DATA/cargo]
