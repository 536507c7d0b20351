version: "2"

run:
  timeout: 20m
  build-tags: [mtest, dist]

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
            - {pkg: github.com/cked/cked/internal/storage, desc: decisions are pure and read only the snapshot}
            - {pkg: github.com/cked/cked/internal/kube, desc: decisions are pure and read only the snapshot}
            - {pkg: github.com/cked/cked/internal/external, desc: decisions are pure and read only the snapshot}
            - {pkg: github.com/cked/cked/internal/cli, desc: decisions are pure and read only the snapshot}
        loop:
          files: ["${config-path}/server/loop/**", "!$test"]
          list-mode: strict
          allow: [context, errors, reflect, time, github.com/cked/cked$, github.com/cked/cked/internal/model/, github.com/cked/cked/server/strategy]
        model:
          files: ["${config-path}/internal/model/**", "!$test"]
          list-mode: lax
          allow: [github.com/cked/cked$, github.com/cked/cked/api/, github.com/cked/cked/internal/model/, github.com/cked/cked/internal/text/]
          deny:
            - {pkg: github.com/cked/cked/, desc: "the model imports only itself, text and the root package"}
        rules:
          files: ["${config-path}/internal/rules/**", "!$test"]
          list-mode: lax
          allow: [github.com/cked/cked$, github.com/cked/cked/api/, github.com/cked/cked/internal/model/, github.com/cked/cked/internal/rules/, github.com/cked/cked/internal/text/]
          deny:
            - {pkg: github.com/cked/cked/, desc: "rules import only each other, the model, text and the root package"}
        no-io:
          files: ["${config-path}/internal/model/**", "${config-path}/internal/rules/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: the model and the rules do no I/O}
            - {pkg: go.etcd.io, desc: the model and the rules do no I/O}
            - {pkg: google.golang.org/grpc, desc: the model and the rules do no I/O}
            - {pkg: net$, desc: the model and the rules do no I/O}
            - {pkg: net/http, desc: the model and the rules do no I/O}
            - {pkg: os, desc: the model and the rules do no I/O}
            - {pkg: syscall, desc: the model and the rules do no I/O}
            - {pkg: log, desc: the model and the rules do no I/O}
        clients:
          files: ["${config-path}/internal/storage/**", "${config-path}/internal/kube/**", "${config-path}/internal/external/**", "!$test"]
          deny:
            - {pkg: github.com/cked/cked/internal/cli, desc: "the CLI and the server import the clients, not the reverse"}
            - {pkg: github.com/cked/cked/server, desc: "the CLI and the server import the clients, not the reverse"}
        test-support:
          files: ["$all", "!$test", "!${config-path}/internal/test/**", "!${config-path}/mtest/**"]
          deny:
            - {pkg: github.com/cked/cked/internal/test/, desc: only tests may import test support}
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
