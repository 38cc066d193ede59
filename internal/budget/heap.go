package budget

import (
	"os"
	"runtime/debug"

	"github.com/galestream/gale/internal/config"
)

// ballast is never touched, so it takes no memory, but the collector counts it as live. Batches are short-lived and
// the live heap is often tiny, so without it the collector would run every few megabytes. GOGC cannot say "at least
// this much": a high value would also multiply a large heap.
var ballast []byte

// programBytes is set aside for the pages of the program itself, which are resident but outside Go's limit.
const programBytes = 32 << 20

// WorkerBytes returns the memory that a topology's worker is meant to stay within.
func WorkerBytes(conf config.Config) int64 { return int64(config.WorkerMemoryMB.Get(conf) * (1 << 20)) }

// SizeHeap fits the garbage collector to a worker's memory, unless the environment has its own say. It is for a process
// that is one worker and nothing else, before its tasks start.
func SizeHeap(conf config.Config) {
	memory := WorkerBytes(conf)
	if os.Getenv("GOGC") == "" && ballast == nil {
		ballast = make([]byte, memory/24)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory - min(programBytes, memory/5) + int64(len(ballast)))
	}
}

// BallastBytes returns how much of the heap that the runtime reports is not real memory.
func BallastBytes() int { return len(ballast) }
