VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/ferryhook/ferry/internal/version.Number=$(VERSION)
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
LINTER_VERSION := 2.16.0
LINTER := bin/golangci-lint-v$(LINTER_VERSION)
SEED ?= 1

.PHONY: help build run test test-odd lint chaos bench openapi dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-8s %s\n", $$1, $$2}' Makefile

build: ## Build bin/ferry
	go build -o bin/ferry ./cmd/ferry

run: build ## Start Ferry on a private Postgres, and watch it deliver three events
	@exec bin/ferry dev --demo

# The tests mostly wait for Postgres and timers, so more run at once than there are cores. The browser's would otherwise run last, alone.
test: ## Run every test; GOFLAGS=-race adds the race detector
	go test -parallel 6 -timeout 30m ./web ./...
	go -C signing/interop test ./...
	go -C api/svix/interop test ./...

test-odd: ## Run the tests on databases whose settings are far from the defaults
	FERRY_TEST_ODD=1 go test -parallel 6 -timeout 30m ./...

lint: $(LINTER) ## Type-check, vet and lint all code
	go build ./...
	go vet ./...
	$(LINTER) run ./...
	cd signing/interop && go vet ./... && ../../$(LINTER) run ./...
	cd api/svix/interop && go vet ./... && ../../../$(LINTER) run ./...

$(LINTER):
	GOFLAGS= GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINTER_VERSION)
	mv bin/golangci-lint $@

chaos: ## Kill, freeze and crash things under load, and check that nothing is lost; SEED=n, ARGS=-short
	go run ./chaos -seed $(SEED) $(ARGS)

bench: ## Measure speed; ARGS=-h lists the options
	go run ./bench $(ARGS)

openapi: ## Write docs/openapi.json from the routes
	go test ./api -run OpenAPIFile -update

dist: ## Build static archives with checksums in dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=ferry-$(VERSION)-$$platform; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -ldflags '$(LDFLAGS)' -o dist/$$name/ferry ./cmd/ferry; \
		cp LICENSE README.md CHANGELOG.md dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS
