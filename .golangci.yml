version: "2"

run:
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - depguard
    - errorlint
    - gosec
    - nolintlint
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    gosec:
      excludes:
        - G104 # errcheck's job
        - G304 # opening a path that the user names is what these programs are for
        - G703 # the same, found by taint analysis
    depguard:
      rules:
        # Each core package stands alone, so a reviewer can read it alone. The
        # rule also covers the internal packages that they share.
        core:
          list-mode: strict
          files:
            - "**/controlproto/*.go"
            - "**/envelope/*.go"
            - "**/seal/*.go"
            - "**/internal/hook/*.go"
            - "**/internal/osfile/*.go"
            - "**/internal/wire/*.go"
            - "!$test"
          allow:
            - $gostd
            - filippo.io/edwards25519
            - golang.org/x/
            - github.com/grantwire/grantwire/internal/hook$
            - github.com/grantwire/grantwire/internal/osfile$
            - github.com/grantwire/grantwire/internal/wire$
          deny:
            - pkg: net/http
              desc: HTTP belongs in a subpackage
            - pkg: database/sql
              desc: SQL belongs in a subpackage
        kit:
          list-mode: strict
          files:
            - "**/fuzz/freetext/*.go"
            - "!$test"
          allow:
            - $gostd
            - pgregory.net/rapid
            - github.com/google/go-cmp
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
