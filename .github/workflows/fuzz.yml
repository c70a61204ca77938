# Fuzzes every target each night, carrying on from the corpus of the night before.
# To use it in another repository, change the step "Build grantwire", and drop the
# two steps for Lean.
name: fuzz

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:
    inputs:
      budget:
        description: Time to share among the targets, at most 5h
        default: 2h

permissions:
  contents: read

# Two runs at once would each save a corpus that lacks the other's inputs.
concurrency: fuzz

defaults:
  run:
    shell: bash # with pipefail, so that tee hides no failure

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false # it would bring back a stale corpus with the build cache

      - name: Build grantwire
        run: go build -o "$RUNNER_TEMP/grantwire" ./cmd/grantwire

      - name: Locate the corpus
        id: corpus
        run: echo "path=$(go env GOCACHE)/fuzz" >>"$GITHUB_OUTPUT"
      - uses: actions/cache/restore@v5
        with:
          path: ${{ steps.corpus.outputs.path }}
          # A cache cannot be updated, so each run saves its own and restores the latest.
          key: fuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: fuzz-corpus-

      - name: Fuzz
        env:
          BUDGET: ${{ inputs.budget || '2h' }}
        run: |
          "$RUNNER_TEMP/grantwire" fuzz work --budget "$BUDGET" | tee fuzz-report.txt

      - uses: actions/cache/save@v5
        if: always() && steps.corpus.outcome == 'success'
        with:
          path: ${{ steps.corpus.outputs.path }}
          key: fuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Run the properties on a fresh seed
        if: ${{ !cancelled() }}
        env:
          CI: "false" # lets the tests that need PostgreSQL or npm skip
          GRANTWIRE_TEST_LONG: "true"
          RAPID_SEED: ${{ github.run_id }}
          RAPID_CHECKS: 2000
        run: go test -count=1 -timeout 40m work | tee test-report.txt

      - uses: mamba-org/setup-micromamba@v3
        if: ${{ !cancelled() }}
      - name: Plant faults in the Go code and in the Lean specification
        if: ${{ !cancelled() }}
        run: |
          lean=$(.ci/lean)
          PATH=$lean:$PATH go test -count=1 -timeout 30m ./proofs -run Planted -planted

      # In a public repository, anyone who is signed in can read these.
      - name: Upload failing inputs
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: failing-inputs
          path: |
            *-report.txt
            **/testdata/fuzz/
            **/testdata/rapid/
          retention-days: 30
