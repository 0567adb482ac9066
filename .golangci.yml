version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down: cli, api, fleet and legacy, ccr and cdc, recycler, store, secret, job, doris.
    depguard:
      rules:
        api:
          files: ["**/internal/api/**", "!$test"]
          list-mode: lax
          deny:
            - &up {pkg: github.com/dorisync/dorisync/internal, desc: "imports point down, see docs/architecture.md"}
          allow:
            - &clock github.com/dorisync/dorisync/internal/clock
            - github.com/dorisync/dorisync/internal/dashboard
            - github.com/dorisync/dorisync/internal/fleet
            - &recycler github.com/dorisync/dorisync/internal/recycler
            - github.com/dorisync/dorisync/internal/document
            - &job github.com/dorisync/dorisync/internal/job
            - &metrics github.com/dorisync/dorisync/internal/metrics
            - &secret github.com/dorisync/dorisync/internal/secret
        dashboard:
          files: ["**/internal/dashboard/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [*job, *clock]
        fleet:
          files: ["**/internal/fleet/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow:
            - github.com/dorisync/dorisync/internal/ccr
            - github.com/dorisync/dorisync/internal/cdc
            - github.com/dorisync/dorisync/internal/cutover
            - *recycler
            - &verify github.com/dorisync/dorisync/internal/verify
            - &store github.com/dorisync/dorisync/internal/store
            - *secret
            - *job
            - *clock
        recycler:
          files: ["**/internal/recycler/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [*store, *job, *clock]
        verify:
          files: ["**/internal/verify/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [*store, *job, *clock]
        ccr:
          files: ["**/internal/ccr/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow:
            - github.com/dorisync/dorisync/internal/ccr/
            - *verify
            - *store
            - *secret
            - *job
            - *metrics
            - *clock
            - &doris github.com/dorisync/dorisync/internal/doris
        cutover:
          files: ["**/internal/cutover/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [github.com/dorisync/dorisync/internal/ccr, *store, *job, *doris, *clock]
        cdc:
          files: ["**/internal/cdc/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [github.com/dorisync/dorisync/internal/cdc/, *verify, *store, *secret, *job, *metrics, *doris, *clock]
        legacy:
          files: ["**/internal/legacy/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [github.com/dorisync/dorisync/internal/ccr, *store, *job, *doris, *clock]
        store:
          files: ["**/internal/store/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [*secret, *job, *metrics, *clock]
        secret:
          files: ["**/internal/secret/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [*job, *doris, *clock]
        bottom:
          files: ["**/internal/job/**", "**/internal/doris/**", "**/internal/document/**", "**/internal/metrics/**", "**/internal/pidfile/**", "**/internal/clock/**", "!$test"]
          list-mode: lax
          deny: [*up]
          allow: [*doris, *metrics, *clock]
        sandbox:
          files: ["**/internal/sandbox/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/dorisync/dorisync/internal, desc: "the sandbox shares only wire, sqllex and clock with the product"}
          allow:
            - github.com/dorisync/dorisync/internal/sandbox
            - github.com/dorisync/dorisync/internal/doris/wire
            - github.com/dorisync/dorisync/internal/doris/sqllex
            - *clock
        cli:
          files: ["**/internal/cli/**", "!**/cli/demo*.go", "!**/cli/sandbox*.go", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/dorisync/dorisync/internal/sandbox, desc: "only the demo and sandbox commands use the sandbox"}
  exclusions:
    presets: [std-error-handling]
    rules:
      # These hold tables of functions, which share one signature.
      - {linters: [unparam], text: is always nil, path: 'internal/(sandbox/fe/query/functions|scenario/fleet)\.go'}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
