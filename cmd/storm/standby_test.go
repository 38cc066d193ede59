//go:build linux

package main

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

func TestCommandsRideOutAChangeOfLeader(t *testing.T) {
	t.Parallel()
	c := workspace.StartForTest(t, cluster.Options{Standbys: 2, Config: config.Config{config.ZooKeeperSessionTimeout.Name: 6000}})
	storm := func(subcommand string, arguments ...string) *testenv.Command {
		return testenv.StartCommand(t, c.Storm(t.Context(), subcommand, arguments...))
	}
	// Each command is given once, as soon as the signal has been sent.
	for i, step := range []struct {
		leader *cluster.Node
		signal syscall.Signal
		name   string
	}{{c.Nimbus, syscall.SIGTERM, "first"}, {c.Standbys[0], syscall.SIGSTOP, "second"}} {
		began := time.Now()
		must(t, step.leader.Signal(step.signal))
		storm("jar", program, "journal", step.name, "--journal", c.Dir, "-c", "topology.min.replication.count="+strconv.Itoa(2-i)).
			Expect(0, "Finished submitting topology: "+step.name)
		t.Logf("a submit was accepted %s after the leader was %s", time.Since(began), step.signal)
	}
	storm("list").Expect(0, "first ", "second ")
}
