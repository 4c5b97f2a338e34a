# Checked by actionlint, and never run on a forge.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  settings:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version, and that the image has a name
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          : "${IMAGE:?set the repository variable IMAGE}"

  test:
    needs: settings
    uses: ./.github/workflows/ci.yaml

  upgrade:
    needs: settings
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The last release is built from the history.
          fetch-depth: 0
      - name: Install Rust
        run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
      - run: make test-upgrade

  dist:
    needs: [test, upgrade]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/

  publish:
    needs: dist
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      # The repository's variable IMAGE is the image's name with its registry, and no tag.
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Push one image for both architectures
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          buildah login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_TOKEN"
          for arch in amd64 arm64; do
            install -D -m 755 "built/$arch/berth-$version-linux-$arch" "stage/$arch/out/berth"
            buildah build --platform "linux/$arch" --build-context "build=stage/$arch" --manifest berth .
          done
          buildah manifest push --all berth "docker://$IMAGE:$version"
      - name: Publish the release
        run: |
          version=${GITHUB_REF_NAME#v}
          mkdir dist
          cp built/*/berth-*-linux-* "built/amd64/berth-$version.tgz" dist/
          (cd dist && sha256sum -- berth-* >SHA256SUMS)
          awk -v version="$version" '/^## / { is_it = ($2 == version); next } is_it' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md dist/*
