.PHONY: build test lint

build:
	go build -o bin/ ./cmd/...

# The Kubernetes programs are fetched first, so that a slow download counts against no test's deadline.
test:
	@scripts/kube-programs >/dev/null
	go test -race -timeout 60m ./...

lint:
	scripts/golangci-lint run ./...
