name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: Checks and tests, Node ${{ matrix.node }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      # The runner's image has Chromium, so this needs no root.
      - run: .ci/run

  sqlserver:
    name: SQL Server, snapshot reads ${{ matrix.snapshots }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        snapshots: ["OFF", "ON"]
    env:
      READ_COMMITTED_SNAPSHOT: ${{ matrix.snapshots }}
      SPILLWAY_TEST_SQLSERVER: Server=127.0.0.1,1433;Database=SpillwayTest;User ID=sa;Password=Scratch-only-1;TrustServerCertificate=true
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: docker compose -f infra/compose.yaml up --wait
      - run: npm ci
      - run: npm run test:sqlserver
      - if: failure()
        run: docker compose -f infra/compose.yaml logs --tail 200
