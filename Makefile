.PHONY: build test lint

build:
	go build -o bin/ ./cmd/...

# The programs that tests run are fetched first, so that a slow download counts against no test's deadline.
# The end-to-end tests mostly wait, so one more runs at once than there are cores.
# The simulation runs one goroutine at a time, so the race detector would only slow it down.
test:
	@scripts/kube-programs >/dev/null
	@scripts/prometheus-programs >/dev/null
	@scripts/chromium-programs >/dev/null
	@scripts/helm-programs >/dev/null
	@scripts/ansible-programs >/dev/null
	go test -race -timeout 60m -parallel $$(($$(nproc) + 1)) $$(go list ./... | grep -v /internal/test/sim$$)
	go test ./internal/test/sim
	go test -C scripts/mkimage ./...

# A few end-to-end tests on the oldest Kubernetes that cked supports. RUN=. runs them all.
.PHONY: test-oldest
test-oldest: export CKED_KUBE_VERSION = 1.30.3
test-oldest: RUN = NamedNodesAreDrainedWithin|SingleReplicaMovesWith|RebootIsFinishedByANewBoot|EachRoleMayDo|LentWithKubectlAlone|CannotStreamLists|LeaseThatIsDeleted|ChartServesNodeRequests
test-oldest:
	@scripts/kube-programs >/dev/null
	@scripts/helm-programs >/dev/null
	go test -timeout 60m -parallel $$(nproc) -run '$(RUN)' ./internal/test/e2e

lint:
	scripts/golangci-lint run ./...
	cd scripts/mkimage && ../golangci-lint run ./...

.PHONY: demo bench

# make demo ARGS=-keep leaves the cluster running, to explore it.
demo: build
	@go run ./internal/test/demo $(ARGS)

# make bench ARGS=-help lists the options; docs/benchmarks.md has the methods.
bench: build
	@go run ./internal/test/bench $(ARGS)

# TARGETS lists the platforms, as in "linux/amd64 linux/arm64". docs/helm.md has the image's other variables.
.PHONY: dist image test-dist
dist:
	scripts/dist

image:
	scripts/image

# Builds this machine's release, and retires nodes with what a user would install. It needs systemd-analyze.
host = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
test-dist:
	$(MAKE) dist TARGETS=$(host)
	@scripts/kube-programs >/dev/null
	go test -tags dist -count 1 -timeout 20m ./internal/test/dist

# The multi-host tests need Linux and root. CASE=leader_killed runs only the cases that match.
# They run the programs as they are released, on hosts and in the image.
.PHONY: mtest mtest-vm mtest-image
run-mtest = folders=$$(scripts/mtest-programs $(2)) && CKED_MTEST_PROGRAMS=$$(printf '%s\n' "$(CURDIR)/bin/$(host)" "$$folders") \
	go test -tags mtest -count 1 -timeout 30m -v -run '$(1)/($(CASE))' ./mtest

mtest: mtest-image
	$(call run-mtest,TestHosts)

mtest-vm: mtest-image
	$(call run-mtest,TestVirtualMachines,--vm)

mtest-image:
	IMAGE=mtest.invalid/cked:1 OUTPUT=bin/$(host)/mtest-image.tar TARGETS=$(host) PUSH= BASE= scripts/image
