version: "2"

run:
  tests: true
  build-tags: [policies]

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
        # Imports point down the list in docs/architecture.md.
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          allow: [github.com/grantwire/grantwire/internal/]
          deny: # the root package, which only embeds the corpus, is allowed
            - pkg: github.com/grantwire/grantwire/
        strict:
          list-mode: strict
          files: ["**/strict/*.go", "**/internal/hook/*.go", "**/internal/osfile/*.go", "**/internal/wire/*.go", "!$test"]
          allow: [$gostd, golang.org/x/, github.com/grantwire/grantwire/internal/wire$]
          deny: &heavy
            - pkg: net/http
              desc: HTTP belongs in a subpackage
            - pkg: database/sql
              desc: SQL belongs in a subpackage
        formats:
          list-mode: strict
          files: ["**/controlproto/*.go", "**/envelope/*.go", "**/seal/*.go", "!$test"]
          allow:
            - $gostd
            - filippo.io/edwards25519
            - github.com/cloudflare/circl/
            - golang.org/x/
            - github.com/grantwire/grantwire/strict$
            - github.com/grantwire/grantwire/internal/hook$
            - github.com/grantwire/grantwire/internal/osfile$
            - github.com/grantwire/grantwire/internal/wire$
          deny: *heavy
        approval:
          list-mode: strict
          files: ["**/approval/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/
            - github.com/go-json-experiment/json$
            - github.com/go-json-experiment/json/jsontext$
            - github.com/grantwire/grantwire/approval/lifecycle$
            - github.com/grantwire/grantwire/envelope$
            - github.com/grantwire/grantwire/strict$
            - github.com/grantwire/grantwire/internal/unambiguous$
            - github.com/grantwire/grantwire/internal/wire$
          deny: *heavy
        libraries:
          list-mode: lax
          files: ["**/keyfile/**", "**/approval/**", "**/envelope/**", "**/ratelog/**", "**/sqlsafe/**", "**/weburl/**", "!$test"]
          deny:
            - pkg: github.com/grantwire/grantwire/fuzz
            - pkg: github.com/grantwire/grantwire/dev
        kit:
          list-mode: strict
          files: ["**/fuzz/freetext/*.go", "!$test"]
          allow: [$gostd, pgregory.net/rapid, github.com/google/go-cmp, github.com/grantwire/grantwire/internal/search$, github.com/grantwire/grantwire/internal/inert$]
        policy:
          list-mode: lax
          files: ["**/grant/policy/*.go", "!$test"]
          deny:
            - pkg: github.com/grantwire/grantwire/grant
            - pkg: github.com/modelcontextprotocol
            - pkg: net/http
        enforcement:
          list-mode: lax
          files: ["**/grant/mcpguard/*.go", "**/grant/approvals/*.go", "!**/mcpguard/guard.go", "!**/mcpguard/http*.go", "!$test"]
          deny:
            - pkg: net/http
              desc: what is enforced knows nothing of its transport
        book:
          list-mode: lax
          files: ["**/grant/*.go", "!$test"]
          allow: [github.com/grantwire/grantwire/grant/policy$]
          deny:
            - pkg: github.com/grantwire/grantwire/grant/
            - pkg: github.com/modelcontextprotocol
            - pkg: net/http
        grant-libraries:
          list-mode: lax
          files: ["**/grant/**", "!**/grant/cmd/**", "!**/grant/internal/teamtest/**", "!$test"]
          deny:
            - pkg: github.com/grantwire/grantwire/internal
              desc: the two modules can be at different versions
            - pkg: github.com/grantwire/grantwire/dev
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
