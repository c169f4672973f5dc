name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: 0

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - name: Let the programs under test make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # Some passes take root. The others run as an ordinary user, whom the script makes.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - run: scripts/test

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0 # Cargo clones this checkout
      - uses: ./.github/actions/toolchain
      - name: Check the .deb under Ubuntu's restriction, which its AppArmor profile lifts
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=1
          scripts/check-packages deb
      - name: Check the other ways to install
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          scripts/check-packages tarball path git
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist
          if-no-files-found: error
