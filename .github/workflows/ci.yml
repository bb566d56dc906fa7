name: CI

on:
  push:
    branches: [main]
  pull_request:
  # A release waits for all of it.
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The tests install Debian's packages, and make namespaces of their own.
    container:
      image: rust:1.95-trixie
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The compatibility checks build the released commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Let an ordinary user make namespaces
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - name: Prepare the container
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends python3-venv
      - run: .ci/run
      # The optimised build takes too long for .ci/run.
      - run: scripts/test-release-profile

  # Real kernels under QEMU. These take too long for .ci/run.
  kernels:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        guest: [amd64-6.1, amd64-6.12, arm64-6.12]
    # The same Debian as the guests, so that x86-64 needs no cross build. `--privileged` gives it /dev/kvm.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Prepare the container
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends python3-venv
      - run: scripts/test-kernels "$GUEST"
        env:
          GUEST: ${{ matrix.guest }}

  # This needs RustSec's database, so it is not part of .ci/run, which needs only package registries.
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: scripts/lint-dependencies advisories

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.94.0 --profile minimal && rustup default 1.94.0
      - run: cargo test -p skilljail --test conformance --locked
