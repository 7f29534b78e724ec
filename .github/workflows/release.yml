name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names the version
        run: grep -q "^version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install stable --profile minimal --target "$TARGET"
      - name: Build for glibc 2.28, which is older than the runner's
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          source "$RUNNER_TEMP/zig/bin/activate"
          pip install cargo-zigbuild ziglang
          cargo +stable zigbuild --release --locked --target "$TARGET.2.28"
      - name: Build
        if: runner.os != 'Linux'
        run: cargo +stable build --release --locked --target "$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/${{ matrix.target }}/release/claude-agent-exporter${{ matrix.suffix }}

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      # A registry is left out until its secret is set.
      HAS_NPM: ${{ secrets.NPM_TOKEN != '' }}
      HAS_CRATES: ${{ secrets.CARGO_REGISTRY_TOKEN != '' }}
      HAS_TAP: ${{ secrets.HOMEBREW_TAP_TOKEN != '' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/programs
      - name: Try each package from local files
        run: |
          chmod +x target/programs/*/*
          EXPORTER_BIN=$PWD/target/programs/x86_64-unknown-linux-gnu/claude-agent-exporter .ci/packages
      - name: Pack
        run: PATH=$PATH:$HOME/.cache/claude-agent-exporter-ci/packaging/bin packaging/pack target/programs "$REPOSITORY" target/out
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- target/out/*
      - name: Publish to npm
        if: env.HAS_NPM == 'true'
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          npm publish ./target/out/claude-agent-exporter-npm-package.tar.gz
      - name: Publish the crate, from which cargo-binstall learns where the archives are
        if: env.HAS_CRATES == 'true'
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: |
          sed -i "s|^\[package\]|&\nrepository = \"$REPOSITORY\"|" Cargo.toml
          cargo publish --locked --allow-dirty
      - name: Publish the formula to the owner's tap
        if: env.HAS_TAP == 'true'
        env:
          GH_TOKEN: ${{ secrets.HOMEBREW_TAP_TOKEN }}
        run: |
          file=repos/$GITHUB_REPOSITORY_OWNER/homebrew-tap/contents/Formula/claude-agent-exporter.rb
          previous=$(gh api "$file" --jq .sha) || previous=
          gh api --method PUT "$file" -f message="claude-agent-exporter $GITHUB_REF_NAME" \
            -f content="$(base64 -w0 target/out/claude-agent-exporter.rb)" ${previous:+-f sha="$previous"}
