package worker

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/zkstate"
)

// ballast is never touched, so it takes no memory, but the collector counts it as live. Batches are short-lived and
// the live heap is often tiny, so without it the collector would run every few megabytes. GOGC cannot say "at least
// this much": a high value would also multiply a large heap.
var ballast []byte

// sizeHeap fits the collector to the worker's memory setting, unless the environment has its own say.
func sizeHeap(conf config.Config) {
	memory := int64(config.WorkerMemoryMB.Get(conf) * (1 << 20))
	if os.Getenv("GOGC") == "" && ballast == nil {
		ballast = make([]byte, memory/24)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory + int64(len(ballast)))
	}
}

// cores is what the machine, or its cgroup, gives this process.
var cores = runtime.GOMAXPROCS(0)

// shareCores takes this worker's share of its machine, so that the topology's workers do not spin against one another.
func shareCores(workers []zkstate.Worker, host string) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	neighbours := 0
	for _, w := range workers {
		if w.Host == host || network.IsLoopback(w.Host) {
			neighbours++
		}
	}
	share := (cores + neighbours - 1) / neighbours
	if neighbours <= cores {
		share = max(share, 2) // with one, Go polls the links only every 10 ms while any task has work
	}
	runtime.GOMAXPROCS(share)
}
