# 'make help' lists the targets.

# Debian keeps bpftool and libbpf-tools outside a user's PATH.
export PATH := $(PATH):/usr/sbin:/sbin
export CGO_ENABLED := 0

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Tests are built as you, and run as root with your Go and its modules.
AS_ROOT := $(if $(SUDO),sudo env PATH='$(PATH)' GOMODCACHE='$(shell go env GOMODCACHE)' CI='$(CI)' HOTBEE_CORPUS='$(HOTBEE_CORPUS)')
MODULES := $(dir $(shell find . -name '.?*' -prune -o -name testdata -prune -o -name go.mod -print | sort))
EACH_MODULE = set -e; for module in $(MODULES); do (cd $$module && $(1)); done

LINTER_VERSION := v2.15.0
LINTER := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/hotbee-tools/golangci-lint-$(LINTER_VERSION)/golangci-lint

.PHONY: build demo test test-kernels lint cross bpf check-bpf docs bench dist check-install setup clean help

build: ## Build the static binary bin/hotbee
	go build -trimpath -ldflags "-X hotbee/internal/format/release.stamp=$$(scripts/version.sh)" -o bin/hotbee ./cmd/hotbee

demo: build ## Profile a built-in BPF program
	$(SUDO) bin/hotbee demo

test: ## Run the tests on this machine's kernel, as root
	@scripts/setup.sh test
	@$(if $(SUDO),sudo -v)
	$(call EACH_MODULE,go mod download && go test -count=1 -timeout 20m $(if $(SUDO),-exec "$(AS_ROOT)") ./...)

test-kernels: ## Run the guest tests on Linux 6.1 and 6.12, amd64 and arm64
	@scripts/setup.sh kernels
	go run ./scripts/guest test

lint: $(LINTER) ## Run go vet and golangci-lint
	$(call EACH_MODULE,go vet ./... && $(LINTER) run --config $(CURDIR)/.golangci.yml ./...)

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

cross: ## Check that everything builds for arm64, macOS and Windows
	GOOS=linux GOARCH=arm64 go vet ./...
	GOOS=darwin GOARCH=arm64 go build -trimpath ./...
	GOOS=windows GOARCH=amd64 go build -trimpath ./...

bpf: ## Rebuild the embedded BPF objects
	@scripts/setup.sh bpf
	scripts/bpf.sh write

check-bpf: ## Check that the embedded BPF objects match their source
	@scripts/setup.sh bpf
	scripts/bpf.sh check

docs: ## Write docs/commands.md from the commands' help
	go run ./scripts/docs reference docs/commands.md

BENCH := $(basename $(notdir $(wildcard scripts/bench/*.sh)))
bench: build ## Measure against perf and other peers; BENCH=NAME runs scripts/bench/NAME.sh alone
	@scripts/setup.sh test bench
	go run ./scripts/workloads bin/workloads
	set -e; for name in $(BENCH); do echo "== $$name"; \
		$(or $(AS_ROOT),env) HOTBEE=$(CURDIR)/bin/hotbee WORKLOADS=$(CURDIR)/bin/workloads bash scripts/bench/$$name.sh; done

dist: ## Build binaries for Linux, macOS and Windows, and Debian packages, in dist/
	scripts/dist.sh

check-install: dist ## Install the package, and a fresh clone with go install, and run the demo from each
	@scripts/setup.sh install
	scripts/check-install.sh

setup: ## Install every Debian package that the other targets use
	@scripts/setup.sh bpf test kernels install bench

clean: ## Remove what was built
	rm -rf bin dist

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s %s\n", $$1, $$2 }' Makefile
