name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest images, since a program needs the glibc that it was built on.
          - { runner: ubuntu-22.04, platform: x86_64-linux }
          - { runner: ubuntu-22.04-arm, platform: aarch64-linux }
          - { runner: macos-15-intel, platform: x86_64-macos }
          - { runner: macos-15, platform: aarch64-macos }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build the wheel and the archive
        env:
          PLATFORM: ${{ matrix.platform }}
          RUSTUP_TOOLCHAIN: "1.95"
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install "$(grep ^maturin .ci/requirements.txt)"
          .ci/pack "$RUNNER_TEMP/tools" dist "$PLATFORM" --strip
      - name: Try it
        run: |
          test "$("$RUNNER_TEMP/tools/bin/draftlock" --version)" = "draftlock ${GITHUB_REF_NAME#v}"
          .ci/installed "$RUNNER_TEMP/tools/bin/draftlock"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum draftlock-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes draftlock-* SHA256SUMS
