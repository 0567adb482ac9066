name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # .ci/install-servers takes MariaDB and PostgreSQL from Debian, and MySQL through micromamba.
    container:
      image: golang:1.26-bookworm
      options: --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  packages:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from the tags
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - run: make dist
      - name: Run the demo from the archive
        run: |
          tar -C "$RUNNER_TEMP" -xzf dist/*-linux-amd64.tar.gz
          cd "$RUNNER_TEMP"/dorisync-*-linux-amd64
          bin/dorisync demo --duration 5s
      - name: Run the demo from the image
        run: |
          docker build -t dorisync .
          docker run --rm dorisync demo --duration 5s
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, packages]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
