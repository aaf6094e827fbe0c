# Builds the three packages, and keeps them with the run. This file has never run on GitHub.
name: Packages

on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {system: windows, targets: windows}
          - {system: linux, targets: tarball wheel}
    name: ${{ matrix.system }}
    runs-on: ubuntu-24.04
    container: debian:12 # some of the libraries are built from its sources
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make ${{ matrix.targets }}
      - uses: actions/upload-artifact@v4
        with:
          name: sfumo-${{ matrix.system }}
          path: dist/
          compression-level: 0
          if-no-files-found: error
