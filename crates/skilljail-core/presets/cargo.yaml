about: download crates from index.crates.io and static.crates.io, and build and run them
detects: [Cargo.toml]
signs: [index.crates.io, static.crates.io]
installs: [target, Cargo.lock]
path: [$DATA/cargo/bin]
permissions:
  exec:
    allow: [cargo, rustfmt]  # `cargo new` formats what it writes.
    project: true  # Build scripts, macros and tests.
  fs:
    write:
      - $DATA/cargo  # The registry's cache, and what `cargo install` builds.
      - $TMP  # The linker's files.
  net:
    # Not crates.io itself, which is where crates are published.
    allow: ["GET index.crates.io:443", "GET static.crates.io:443"]
