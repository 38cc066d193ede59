INPUT = examples/data/sample.txt
OUT =
PEERS = storm,flink
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: help build dist test test-race test-race-real-clock test-race-fake-clock compile-race test-clients test-pipelines test-watching test-autoscale test-install test-releases samples lint run bench bench-scale bench-state soak chaos scale clean

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-15s %s\n", $$1, $$2 }' Makefile

build: ## Build the static executables bin/storm and bin/examples
	CGO_ENABLED=0 go build -ldflags='-s -w' -o bin/ ./cmd/storm ./examples

dist: ## Build the tarballs, the .deb packages and the OCI image in dist/
	deploy/dist dist $(PLATFORMS)

# Many tests build and run programs, whose changes the test cache cannot see. Most wait more than they compute, so
# more packages and tests run at once than there are processors, the longest package first.
test: ## Run the tests; Go is all that they need
	go test -count=1 -timeout=20m -p 4 -parallel 8 ./test ./...

# The tests of cmd/storm, of connect itself and below test/ run Gale as separate processes, which the detector would not see. The benchmark and
# the examples only use the packages. The scheduler, the scaling policy, the windows' engine and Parquet start no goroutine.
RACED = go list ./... | grep -vE '/gale/(test|bench|examples)(/|$$)|(starter|/cmd/storm|/connect|/scheduler|/autoscale|/windowing|/parquet)$$'
# Go's detector crashes if two threads fire timers of a fake clock at the same moment, so these packages get one processor.
# It finds races by the order of events, and needs no second one.
FAKE_CLOCK = '/gale/(connect/file|galetest|internal/(calls|flow|handshake|keyed|vault)|supervisor/internal/(logs|stormdist)|thriftapi/drpcapi|topology|worker)(/|$$)'
# -short runs fewer seeds and no tests of volume. By default each package would sleep for a second as it ends. The programs
# that tests build need no cgo, and so share the packages that are compiled for everything else.
RACE = CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -count=1 -timeout=20m -race -short -exec 'env CGO_ENABLED=0'

test-race: test-race-real-clock test-race-fake-clock ## Run the packages' own tests under the race detector; needs a C compiler

test-race-real-clock:
	$(RACE) -p 2 -parallel 6 $$($(RACED) | grep -vE $(FAKE_CLOCK))

test-race-fake-clock:
	$(RACE) -cpu 1 $$($(RACED) | grep -E $(FAKE_CLOCK))

# This only fills the build cache, which is half of a first test-race.
compile-race:
	CGO_ENABLED=1 go list -race -test -export $$($(RACED)) >/dev/null

test-clients: ## Test with Storm's Java client, streamparse, pystorm and storm.js; needs a JDK, Maven, Python and Node.js
	go test -count=1 -tags clients ./test/clients ./test/multilang

test-pipelines: ## Test the connectors and S3 on real servers; needs a JDK, Maven, PostgreSQL, MariaDB, redis-server and SeaweedFS
	go test -count=1 -timeout=30m -p 1 -tags pipelines -skip Killed ./test/pipelines ./test/payments ./test/stores
	go test -count=1 -tags pipelines -run Real ./connect/redis
	go test -count=1 -tags pipelines -run S3 ./supervisor
	GALE_TEST_KAFKA=real go test -count=1 -run TestBroker ./connect/kafka

test-watching: ## Test the UI and the metrics; needs chromium-headless-shell and prometheus
	go test -count=1 -tags watching -run 'Browser|Prometheus|Alerts' ./test

test-autoscale: ## Watch real clusters size their topologies, for about a minute; needs python3
	go test -count=1 -tags autoscale -run Autoscale ./test

test-install: ## Run the package on make-believe machines, and the image in containers; needs root, systemd, iproute2, runc and ZooKeeper
	go test -count=1 -tags install ./test/install

test-releases: ## Upgrade a cluster of each earlier release in place; needs git and the repository's history
	go test -count=1 -tags releases -run ARelease ./test

SAMPLE = $(CURDIR)/testdata/$(shell sed -n 's/^\tVersion = "\(.*\)"/\1/p' internal/release/release.go)

samples: ## Write this version's samples of the stored formats, and resume from them; only before it is released
	rm -rf $(SAMPLE)
	GALE_WRITE_SAMPLE=$(SAMPLE) go test -count=1 -run 'TestEachReleases|TestWriteThisReleases' ./zkstate ./supervisor/internal/keeper ./test
	go test -count=1 -run 'EachRelease' ./zkstate ./supervisor/internal/keeper ./test

# The linter's cache remembers where a file was. Shared by two clones, it defeats the rules that go by path.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run golangci-lint, ruff and mypy, and compare the Go API with its record
	golangci-lint run
	api/check
	ruff check --no-cache .
	mypy --cache-dir=/dev/null --disallow-untyped-defs --ignore-missing-imports examples/python

# The paths reach the shell as variables, so neither make nor the shell reads anything into them.
unexport INPUT OUT
run: export RUN_INPUT := $(value INPUT)
run: export RUN_OUT := $(value OUT)
run: build ## Count words on a temporary cluster: make run [INPUT=FILE] [OUT=FILE]
	@CGO_ENABLED=0 go build -o bin/ ./examples/demo
	@exec bin/demo --storm bin/storm --bundle bin/examples --input="$$RUN_INPUT" $${RUN_OUT:+--out="$$RUN_OUT"}

bench: ## Measure Gale beside Storm and Flink, which need Java and Maven; make bench PEERS= measures Gale alone
	go run ./bench --peers=$(PEERS)

bench-scale: ## Measure how cost grows with tasks, workers, sizes, keys and delay
	go run ./bench --scale

bench-state: ## Measure checkpoints, recovery and large state against their targets; needs 30 GB of disk
	go run ./bench --state

soak: ## Run jobs for 30 minutes, and fail if memory, disk, goroutines, files or znodes grow
	go run ./bench --soak 30m

chaos: ## Break real clusters once in each way, and account for every message; needs root, ZooKeeper, Maven and redis-server
	go run ./test/chaos --short
	go run ./test/chaos --short --stateful
	go test -count=1 -tags chaos -v ./test/chaos/calls
	go test -count=1 -tags chaos -v -run WhatAKilledTopologyServed ./test
	go test -count=1 -tags pipelines -v -run Killed ./test/pipelines

scale: ## Place 100,000 tasks on 2,000 simulated supervisors, and watch a real nimbus and ZooKeeper under them for five minutes
	go test -run '^$$' -bench Place100000 -benchtime 3x ./nimbus/internal/scheduler
	go run ./test/scale

clean: ## Remove what was built
	rm -rf bin dist
