# Checked by actionlint, and never run on a forge.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets: [lint test, test-older]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component rustfmt,clippy
          rustup default "$version"
      - name: Allow user namespaces, for the test of the in-cluster connection
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.targets }}
