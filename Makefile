.PHONY: build test lint

build:
	go build -o bin/ ./cmd/...

# The programs that tests run are fetched first, so that a slow download counts against no test's deadline.
# The end-to-end tests mostly wait, so one more runs at once than there are cores.
test:
	@scripts/kube-programs >/dev/null
	@scripts/prometheus-programs >/dev/null
	@scripts/chromium-programs >/dev/null
	go test -race -timeout 60m -parallel $$(($$(nproc) + 1)) ./...

lint:
	scripts/golangci-lint run ./...

.PHONY: demo bench

# make demo ARGS=-keep leaves the cluster running, to explore it.
demo: build
	@go run ./internal/test/demo $(ARGS)

# make bench ARGS=-help lists the options; docs/benchmarks.md has the methods.
bench: build
	@go run ./internal/test/bench $(ARGS)

.PHONY: dist
dist:
	scripts/dist

# The multi-host tests need Linux and root. CASE=leader_killed runs only the cases that match.
.PHONY: mtest mtest-vm
run-mtest = folders=$$(scripts/mtest-programs $(2)) && CKED_MTEST_PROGRAMS=$$(printf '%s\n' "$(CURDIR)/bin" "$$folders") \
	go test -tags mtest -count 1 -timeout 30m -v -run '$(1)/$(CASE)' ./mtest

mtest: build
	$(call run-mtest,TestHosts)

mtest-vm: build
	$(call run-mtest,TestVirtualMachines,--vm)
