export CGO_ENABLED := 0

.PHONY: demo build deps test lint chaos fuzz bench kernels dist dist-test

demo: build
	@scripts/deps.sh demo
	@scripts/demo.sh bin/frisk

build:
	go build -o bin/frisk ./cmd/frisk

# ARCH=amd64 builds one of the two, and VERSION=1.2.3 names the release.
dist:
	scripts/dist.sh $(ARCH)

dist-test:
	scripts/deps.sh dist-test
	scripts/dist-test.sh

deps:
	scripts/deps.sh test

# The race detector needs cgo. The command itself is always built without.
# Many tests build programs, which the test cache would not see change.
test: deps
	CGO_ENABLED=1 go test -race -count=1 -timeout 30m ./...

lint: deps
	scripts/lint.sh

# Debian's nats-server can lose a stream when its nodes are killed again and again.
chaos: deps
	GOBIN=$(CURDIR)/.tools/cluster go install github.com/nats-io/nats-server/v2@v2.12.15
	go test ./internal/core/scan -run '^TestChaos$$' -v -timeout 2h -chaos.long
	go test ./cmd/frisk -run '^TestClusterChaos$$' -v -timeout 2h -chaos.long -chaos.server $(CURDIR)/.tools/cluster/nats-server

# Emulated, so it is slow and no part of CI. ARCH=arm64 picks one of the two.
kernels:
	scripts/deps.sh kernels
	scripts/kernels.sh $(ARCH)

FUZZTIME ?= 30s
# Shrinking a large input would otherwise take most of the time.
FUZZ = -fuzztime $(FUZZTIME) -fuzzminimizetime 20x
fuzz:
	go test ./internal/wire -run '^$$' -fuzz '^FuzzReader$$' $(FUZZ)
	go test ./internal/wire -run '^$$' -fuzz '^FuzzDecode$$' $(FUZZ)
	go test ./internal/wire -run '^$$' -fuzz '^FuzzSkim$$' $(FUZZ)
	go test ./internal/core/manifest -run '^$$' -fuzz '^FuzzManifest$$' $(FUZZ)
	go test ./internal/boxed/feeds -run '^$$' -fuzz '^FuzzFeed$$' $(FUZZ)
	go test ./internal/core/filelist -run '^$$' -fuzz '^FuzzParse$$' $(FUZZ)
	go test ./internal/boxed/archive -run '^$$' -fuzz '^FuzzArchive$$' $(FUZZ)
	go test ./internal/boxed/document -run '^$$' -fuzz '^FuzzDocument$$' $(FUZZ)
	go test ./internal/boxed/shellflow -run '^$$' -fuzz '^FuzzAnalyze$$' $(FUZZ)
	go test ./internal/boxed/packages -run '^$$' -fuzz '^FuzzPackages$$' $(FUZZ)

bench:
	scripts/deps.sh bench
	cd bench && go run . $(BENCH)
