package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/supervisor/internal/slot"
)

// exitAllowance follows the grace, all of which a worker may use before it logs what held it up and exits.
const exitAllowance = 500 * time.Millisecond

// checkSettings returns conf as workers get it: normalized, and with paths that mean the same in any folder.
func checkSettings(conf config.Config) (config.Config, error) {
	conf, err := config.Normalize(conf)
	problems := []error{err, network.Check(conf)}
	if ports := config.SlotPorts.Get(conf); len(slices.Compact(slices.Sorted(slices.Values(ports)))) < len(ports) {
		problems = append(problems, fmt.Errorf("%s is %v, but must name each port once", config.SlotPorts.Name, ports))
	}
	if beat, timeout := config.WorkerHeartbeatInterval.Get(conf), config.WorkerTimeout.Get(conf); beat >= timeout {
		problems = append(problems, fmt.Errorf("%s (%s) must be longer than %s (%s), or every worker would be taken for hung",
			config.WorkerTimeout.Name, timeout, config.WorkerHeartbeatInterval.Name, beat))
	}
	for _, key := range []config.Key[string]{config.LocalDir, config.LogDir, config.TLSDir, config.ZooKeeperKeyStore, config.ZooKeeperTrustStore} {
		if path := key.Get(conf); path != "" || config.Default(key.Name) != nil {
			conf[key.Name], err = filepath.Abs(path)
			problems = append(problems, err)
		}
	}
	return conf, errors.Join(problems...)
}

func timingOf(conf config.Config) slot.Timing {
	return slot.Timing{
		Probe:   min(config.MonitorInterval.Get(conf), config.WorkerTimeout.Get(conf)/4),
		Start:   config.WorkerStartTimeout.Get(conf),
		Silence: config.WorkerTimeout.Get(conf),
		Grace:   config.ShutdownGrace.Get(conf) + exitAllowance,
	}
}

func artifactsDir(conf config.Config) string {
	dir := config.ArtifactsDir.Get(conf)
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(config.LogDir.Get(conf), dir)
}

// checkWritable finds at the start what would otherwise fail every worker. It writes nothing, since a disk may be full.
func checkWritable(logs string) error {
	err := os.MkdirAll(logs, 0o755)
	if err == nil {
		err = unix.Access(logs, unix.W_OK)
	}
	if err != nil && !errors.Is(err, unix.ENOSPC) {
		return config.Unwritable(config.LogDir, fmt.Errorf("cannot write to %s: %w", logs, err))
	}
	return nil
}
