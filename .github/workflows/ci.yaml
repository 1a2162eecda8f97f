name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.suite.command }} on Node.js ${{ matrix.node }}
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ matrix.suite.limit }}
    strategy:
      fail-fast: false
      matrix:
        node: ['20.19', '24']
        # They take about 25 minutes and about an hour.
        suite:
          - { command: .ci/run, limit: 90 }
          - { command: npm run test:slow, limit: 180 }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # Some tests build earlier releases from their commits.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The tests fetch Kubernetes and Helm with micromamba, and the other programs with apt.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: sudo apt-get update
      # The tests make namespaces and run a kubelet, which takes root. sudo would reset PATH.
      - run: sudo env "PATH=$PATH" CI=true ${{ matrix.suite.command }}
