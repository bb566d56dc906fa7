name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the plugin's version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version .claude-plugin/plugin.json)"
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: rustup toolchain install 1.94.0 --profile minimal && rustup default 1.94.0
      - run: cargo xtask dist
      # An artifact loses its files' modes, and the zip keeps them.
      - uses: actions/upload-artifact@v6
        with:
          name: package
          path: target/dist/*.zip*

  # Every binary is cross-built, so each platform starts a real jail before anything is published.
  try:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: package
          path: target/dist
      - name: Let an ordinary user make namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: |
          unzip -q target/dist/*.zip -d target/dist/skilljail
          .github/try-package target/dist/skilljail

  publish:
    needs: [ci, try]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: package
          path: target/dist
      - name: Publish the tree to the dist branch
        run: |
          unzip -q target/dist/*.zip -d target/dist/skilljail
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          .github/publish-dist target/dist/skilljail
      - name: Publish the zip
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*.zip*
