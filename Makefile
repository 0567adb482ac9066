# FE_HOME     a Doris release's fe folder: run on real FEs too (see docs/testing.md)
# CCR_SYNCER  a ccr_syncer binary: run it beside dorisync
# DEBEZIUM    a folder of Debezium's jars: the same (see docs/performance.md)
FE_HOME    ?=
CCR_SYNCER ?=
DEBEZIUM   ?=

HISTORIES ?= 1000
WORKLOADS ?= 50
SEED      ?= 1
FUZZTIME  ?= 30s

LINT_VERSION := v2.12.2
LINT         := bin/golangci-lint-$(LINT_VERSION)

.PHONY: build dist servers browser test test-race test-old test-real torture torture-cdc planted fuzz verify-load bench bench-cdc lint lint-dashboard

build:
	CGO_ENABLED=0 go build -trimpath -o bin/dorisync ./cmd/dorisync

# ARCHS=amd64 builds one archive.
dist:
	packaging/dist $(ARCHS)

SERVERS = DORISYNC_NO_SKIP=1 DORISYNC_SERVERS="$${DORISYNC_SERVERS:-$$(.ci/install-servers --where)}"

servers:
	.ci/install-servers

browser:
	.ci/install-browser

test: servers browser
	$(SERVERS) DORISYNC_CCR_SYNCER="$(CCR_SYNCER)" go test -timeout 30m ./...

# Here and below, SCENARIOS=-short runs only the quick ones.
test-race: servers browser
	$(SERVERS) go test -race $(SCENARIOS) -timeout 1h ./...

test-old:
	DORISYNC_SOURCE_VERSION=2.1 DORISYNC_TARGET_VERSION=2.1 go test $(SCENARIOS) -timeout 30m -run TestScenarios ./internal/scenario
	DORISYNC_SOURCE_VERSION=3.0 go test $(SCENARIOS) -timeout 30m -run TestScenarios ./internal/scenario

test-real: servers
	$(if $(FE_HOME),,$(error set FE_HOME to the fe folder of a Doris release))
	$(SERVERS) DORISYNC_FE_HOME="$(FE_HOME)" go test -p 1 -count 1 -timeout 3h -v ./internal/sandbox/conformance ./internal/scenario ./internal/scenario/cdc

torture: servers
	$(SERVERS) go test -count 1 -timeout 0 -v -run TestTorture ./internal/scenario/torture -args -histories=$(HISTORIES) -seed=$(SEED)

torture-cdc: servers
	$(SERVERS) go test -count 1 -timeout 0 -v -run TestStreams/random ./internal/scenario/cdc -args -workloads=$(WORKLOADS) -seed=$(SEED) -rounds=40

planted: servers
	$(SERVERS) go test -count 1 -timeout 0 -v -run TestPlanted ./internal/scenario/torture -args -planted=150 -seed=$(SEED)

# Go fuzzes one test at a time.
fuzz:
	grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' internal | sort | while IFS=': ' read -r file _ name; do \
		echo "$$file: $$name"; go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "./$${file%/*}" || exit; \
	done

verify-load:
	go test -count 1 -timeout 0 -v -run TestVerifiesUnderLoad ./internal/scenario -args -verifies=100

bench:
	go run ./internal/bench $(if $(CCR_SYNCER),--ccr-syncer "$(CCR_SYNCER)") $(if $(FE_HOME),--fe-home "$(FE_HOME)")

bench-cdc: servers
	$(SERVERS) go run ./internal/bench --cdc $(if $(DEBEZIUM),--debezium "$(DEBEZIUM)")

lint: $(LINT) lint-dashboard
	go vet ./...
	$(LINT) run --timeout 20m ./...

# Only this needs Node.js.
lint-dashboard:
	cd internal/dashboard && npm ci --ignore-scripts --no-audit --no-fund && npm run lint

$(LINT):
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv bin/golangci-lint $@
