version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gocyclo
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocyclo:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # The loops' tests read as scenarios by importing their fixture with a dot.
      - path: _test\.go
        source: '\. "github.com/duly-go/duly/internal/apptest"'
        linters: [revive, staticcheck]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-serial-runners: true
