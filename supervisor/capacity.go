package supervisor

import (
	"log/slog"
	"maps"
	"math"
	"os"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/automaxprocs/maxprocs"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
)

// capacity is what the supervisor offers: what its configuration says, and otherwise what the machine has.
func capacity(conf config.Config, log *slog.Logger) resource.Map {
	offered := resource.Map{resource.CPU: math.Round(100 * cores(log)), resource.Memory: memoryMB()}
	maps.Copy(offered, resource.Declared(conf))
	return offered
}

const maxProcsVariable = "GOMAXPROCS"

// cores is the processors that this process may use, or its cgroup's quota if that is less. It changes the environment
// for a moment, so it must be called before any child is started.
func cores(log *slog.Logger) float64 {
	count := float64(runtime.NumCPU())
	// The library reads no quota while this is set, though it limits only the supervisor's own threads.
	if threads, isSet := os.LookupEnv(maxProcsVariable); isSet {
		_ = os.Unsetenv(maxProcsVariable) // neither call can fail for this name
		defer func() { _ = os.Setenv(maxProcsVariable, threads) }()
	}
	// The runtime rounds a quota up to two cores or more. The library tells the exact one only to its rounding function.
	_, err := maxprocs.Set(maxprocs.RoundQuotaFunc(func(quota float64) int {
		count = min(count, quota)
		return runtime.GOMAXPROCS(0)
	}))
	if err != nil {
		log.Info("cannot read a limit on CPU from the cgroup, so all the cores are offered", "error", err)
	}
	return count
}

// memoryMB is the machine's memory, or its cgroup's limit if that is less.
func memoryMB() float64 {
	bytes, _ := memlimit.FromSystem() // only a system on which Gale does not run has no answer
	if limit, err := memlimit.FromCgroup(); err == nil {
		bytes = min(bytes, limit)
	}
	return float64(bytes >> 20)
}
