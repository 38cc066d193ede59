package worker

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/zkstate"
)

// withProcessors adds the worker's use of its machine to the figures of its lowest task.
func withProcessors(figures map[int]stats.Task) map[int]stats.Task {
	if len(figures) == 0 {
		return figures
	}
	lowest := slices.Min(slices.Collect(maps.Keys(figures)))
	task := figures[lowest]
	task.Processors = readProcessors()
	figures[lowest] = task
	return figures
}

// readProcessors returns nil on a system without Linux's /proc.
func readProcessors() *stats.Processors {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	machine, err := system.Stat()
	if err != nil {
		return nil
	}
	idleSecs := machine.CPUTotal.Idle + machine.CPUTotal.Iowait
	return &stats.Processors{Cores: cores, UsedMillis: usedMillis(system, os.Getpid()), IdleMillis: int64(1000 * idleSecs)}
}

// millisPerTick is the unit of a process's times in /proc.
const millisPerTick = 10

// usedMillis is the processor time of a process and all its descendants, or 0 if it has just ended.
func usedMillis(system procfs.FS, pid int) int64 {
	process, err := system.Proc(pid)
	if err != nil {
		return 0
	}
	times, err := process.Stat()
	if err != nil {
		return 0
	}
	ticks := int64(times.UTime) + int64(times.STime) + int64(times.CUTime) + int64(times.CSTime)
	used := ticks * millisPerTick
	for _, child := range childrenOf(pid) {
		used += usedMillis(system, child)
	}
	return used
}

// childrenOf asks each of a process's threads, since a child belongs to the one that started it.
func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // the pattern is well-formed
	for _, list := range lists {
		text, _ := os.ReadFile(list) // a thread that has ended has none
		for field := range strings.FieldsSeq(string(text)) {
			child, err := strconv.Atoi(field)
			if err == nil {
				children = append(children, child)
			}
		}
	}
	return children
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
