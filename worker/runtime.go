package worker

import (
	"os"
	"runtime"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/zkstate"
)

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
