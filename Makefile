# WITH gets the tools that are missing, and runs the command after -- with them.
WITH := internal/tools/with
MODULES := . $(patsubst %/go.mod,%,$(wildcard internal/*/go.mod))
HOOK := scripts/hook
BENCH ?= .
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VULNDB ?= https://vuln.go.dev
TZDIR ?= /usr/share/zoneinfo

.PHONY: help build dist run postgres test lint vulncheck zones test-n8n bench bench-hook soak

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/weir and bin/weir-load
	go build -o bin/ ./cmd/...

dist: ## Build release archives for PLATFORMS in dist/
	internal/tools/dist $(PLATFORMS)

run: postgres build ## Start Weir with no set-up; ARGS go to `weir dev`
	@exec bin/weir dev $(ARGS)

postgres: ## Get Postgres's programs if they are missing
	@$(WITH) postgres

test: ## Run every test, with the race detector, on real servers
	@$(WITH) cc postgres redis node promtool chromium
	$(WITH) -- npm --prefix $(HOOK) test
	for module in $(MODULES); do WEIR_TEST_STRICT=1 $(WITH) -- go -C $$module test -race -timeout 30m ./... || exit; done

lint: $(HOOK)/node_modules/.package-lock.json vulncheck ## Check the Go, JavaScript and shell code
	for module in $(MODULES); do (cd $$module && "$(CURDIR)/$(WITH)" golangci -- golangci-lint run) || exit; done
	$(WITH) node -- npm --prefix $(HOOK) run lint
	$(WITH) shellcheck -- shellcheck --external-sources .ci/run internal/tools/*

vulncheck: ## Look for known vulnerabilities, if the database at VULNDB can be reached
	@if curl -fs --max-time 10 -o /dev/null "$(VULNDB)/index/db.json"; then $(WITH) govulncheck -- govulncheck -db "$(VULNDB)" ./...; \
	else echo "Skipped govulncheck: curl cannot reach $(VULNDB)"; fi

$(HOOK)/node_modules/.package-lock.json: $(HOOK)/package-lock.json
	$(WITH) node -- npm --prefix $(HOOK) ci --ignore-scripts --no-audit --no-fund

zones: ## Refresh the embedded time zone rules from the tzdata package in TZDIR
	go run ./internal/zones/pack "$(TZDIR)" internal/zones/zoneinfo.zip

test-n8n: ## Test against real n8n; the first run installs two versions, about 5 GB
	WEIR_TEST_STRICT=1 $(WITH) postgres redis node24 n8n -- go test -tags n8n -count=1 -timeout 60m -v ./internal/n8ntest/...

bench: ## Run the benchmarks that match BENCH
	$(WITH) postgres redis -- go -C internal/bench test -run '^$$' -bench "$(BENCH)" -benchtime 1x -timeout 60m
	if echo BenchmarkHook | grep -Eq "$(BENCH)"; then $(MAKE) bench-hook; fi

bench-hook: ## Time the hook inside real n8n, which it installs as test-n8n does
	$(WITH) postgres redis node24 n8n -- go test -tags n8n -run '^$$' -bench Hook -benchtime 1000x -timeout 60m ./internal/n8ntest

soak: ## Run the long fault tests, then the short ones on Redis 8 and Valkey
	WEIR_TEST_STRICT=1 $(WITH) postgres redis -- go test -tags soak -count=1 -timeout 60m ./internal/faulttest/...
	for server in redis8 valkey; do WEIR_TEST_STRICT=1 $(WITH) $$server -- go test -count=1 ./internal/faulttest/... || exit; done
