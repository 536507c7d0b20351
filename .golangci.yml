version: "2"

run:
  timeout: 20m
  build-tags: [mtest]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules:
        - cancelled
        - cancelling
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way, toward the root package.
      rules:
        root:
          files: ["${config-path}/*.go", "!$test"]
          deny:
            - pkg: github.com/cked/cked/
              desc: the root package imports no other package of the module
        below-server:
          files: ["${config-path}/op/**", "${config-path}/sabakan/**", "!$test"]
          deny:
            - pkg: github.com/cked/cked/server
              desc: the server imports op and sabakan, not the reverse
        strategy:
          files: ["${config-path}/server/strategy/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: decisions are pure and read only the snapshot}
            - {pkg: go.etcd.io, desc: decisions are pure and read only the snapshot}
            - {pkg: net/http, desc: decisions are pure and read only the snapshot}
            - {pkg: log, desc: decisions return blockers instead of logging}
            - {pkg: k8s.io/klog, desc: decisions return blockers instead of logging}
        well:
          files: ["$all", "!${config-path}/cmd/cked/**"]
          deny:
            - pkg: github.com/cybozu-go/well
              desc: importing well captures SIGINT and SIGTERM, so only cmd/cked may
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A test names the node or budget that it means, even if all tests mean the same.
      - {path: _test\.go, linters: [unparam], text: always receives}

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
