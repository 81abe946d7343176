version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    lll:
      line-length: 140
      tab-width: 4
    depguard:
      rules:
        # The bottom of the table.
        idempotency:
          list-mode: lax
          files:
            - "${base-path}/idempotency/*.go"
            - "${base-path}/internal/fastjson/*.go"
            - "!$test"
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # The vocabulary knows no SQL.
        dcb:
          list-mode: lax
          files:
            - "${base-path}/dcb/*.go"
            - "!$test"
          allow:
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/internal/fastjson$
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # Plain data and interfaces.
        contracts:
          list-mode: lax
          files:
            - "${base-path}/leader/*.go"
            - "${base-path}/ops/*.go"
            - "!$test"
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # Backends know no processors.
        backends:
          list-mode: lax
          files:
            - "${base-path}/internal/eventlog/**"
            - "${base-path}/dcb/sqlite/**"
            - "${base-path}/leader/cluster/**"
            - "!$test"
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/leader$
            - github.com/duly-go/duly/ops$
            - github.com/duly-go/duly/internal/eventlog$
            - github.com/duly-go/duly/internal/eventlog/filelease$
            - github.com/duly-go/duly/internal/eventlog/maintenance$
            - github.com/duly-go/duly/internal/eventlog/poll$
            - github.com/duly-go/duly/leader/cluster/internal/
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
        # The export format serves every backend.
        export-format:
          list-mode: lax
          files: ["${base-path}/internal/eventfile/**"]
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/ops$
            - github.com/duly-go/duly/internal/eventfile$
          deny:
            - pkg: github.com/duly-go/duly
              desc: the export format knows no backend
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # The command reaches a store as any program can.
        command:
          list-mode: lax
          files: ["${base-path}/cmd/duly/**"]
          deny:
            - pkg: github.com/duly-go/duly/internal/eventlog
              desc: use the interfaces of package ops and the backends' packages
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # The supervisor knows no particular loop, and the root package only wires.
        supervisor:
          list-mode: lax
          files:
            - "${base-path}/internal/command/**"
            - "${base-path}/internal/feed/**"
            - "${base-path}/internal/processor/**"
            - "${base-path}/*.go"
            - "!$test"
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/leader$
            - github.com/duly-go/duly/ops$
            - github.com/duly-go/duly/internal/command$
            - github.com/duly-go/duly/internal/feed$
            - github.com/duly-go/duly/internal/processor$
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # Read models know nothing of what reads them.
        read-models:
          list-mode: lax
          files:
            - "${base-path}/readmodel/**"
            - "${base-path}/internal/projector/**"
            - "${base-path}/internal/snapshot/**"
            - "!$test"
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/leader$
            - github.com/duly-go/duly/ops$
            - github.com/duly-go/duly/internal/command$
            - github.com/duly-go/duly/internal/feed$
            - github.com/duly-go/duly/internal/processor$
            - github.com/duly-go/duly/internal/fastjson$
            - github.com/duly-go/duly/internal/projector$
            - github.com/duly-go/duly/internal/snapshot$
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # A feature links no backend.
        loops:
          list-mode: lax
          files:
            - "${base-path}/automation/**"
            - "${base-path}/internal/itemloop/**"
            - "${base-path}/policy/**"
            - "!$test"
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/leader$
            - github.com/duly-go/duly/ops$
            - github.com/duly-go/duly/internal/command$
            - github.com/duly-go/duly/internal/feed$
            - github.com/duly-go/duly/internal/processor$
            - github.com/duly-go/duly/internal/fastjson$
            - github.com/duly-go/duly/internal/projector$
            - github.com/duly-go/duly/internal/snapshot$
            - github.com/duly-go/duly/internal/itemloop$
            - github.com/duly-go/duly/readmodel$
            - github.com/duly-go/duly/automation$
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # These reach a backend through the app alone.
        operations:
          list-mode: lax
          files:
            - "${base-path}/ops/console/**"
            - "${base-path}/ops/dulyotel/**"
            - "${base-path}/internal/consoleapi/**"
            - "!$test"
          allow:
            - github.com/duly-go/duly/dcb$
            - github.com/duly-go/duly/idempotency$
            - github.com/duly-go/duly/leader$
            - github.com/duly-go/duly/ops$
            - github.com/duly-go/duly/internal/command$
            - github.com/duly-go/duly/internal/feed$
            - github.com/duly-go/duly/internal/processor$
            - github.com/duly-go/duly$
            - github.com/duly-go/duly/internal/consoleapi$
          deny:
            - pkg: github.com/duly-go/duly
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/hashicorp
              desc: only a backend links it
            - pkg: github.com/mattn/go-sqlite3
              desc: only a backend links it
        # Examples use what users can, and nothing imports them.
        examples:
          list-mode: lax
          files: ["${base-path}/examples/**", "!$test"]
          deny:
            - pkg: github.com/duly-go/duly/internal
              desc: examples use the public API
        testing:
          list-mode: lax
          files: ["${base-path}/testing/**", "!$test"]
          deny:
            - pkg: github.com/duly-go/duly/examples
              desc: imports point down the table in docs/architecture.md
            - pkg: github.com/duly-go/duly/leader/cluster
              desc: users' tests need not link raft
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
        source: '\. "github.com/duly-go/duly/internal/testsupport/apptest"'
        linters: [revive, staticcheck]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  relative-path-mode: cfg
  allow-serial-runners: true
