name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@v6
        with:
          node-version: 20 # the oldest that the example adapter supports
          package-manager-cache: false
      - uses: mamba-org/setup-micromamba@v3 # for Lean and Node 22, from conda-forge
      - run: .ci/run
      - name: Upload failing inputs
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failing-inputs
          path: |
            **/testdata/fuzz/
            **/testdata/rapid/
          if-no-files-found: ignore

  govulncheck:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache-dependency-path: "**/go.sum"
      - run: go install golang.org/x/vuln/cmd/govulncheck@latest
      - run: GOWORK=off govulncheck ./...
      - run: GOWORK=off govulncheck -C grant ./...
