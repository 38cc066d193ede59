//go:build linux

package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestASupervisorAnswersItsProbeAndCanTakeItsWorkersWithIt(t *testing.T) {
	o := startCluster(t, 1)
	node := o.Supervisors[0]
	onNode := func(args ...string) *exec.Cmd {
		return exec.Command(o.build("cmd/storm"), append(args, "--config", filepath.Join(node.Dir, "storm.yaml"))...)
	}
	o.succeeds(o.probe("steady"))
	o.awaitAcks("steady", 1)
	o.equal("the probe's answer", o.succeeds(onNode("health", "supervisor")), "ok\n")

	// One that is refused the folder must leave the other's workers alone.
	workers := pidsOf(o.workers())
	o.mentions(o.fails(onNode("supervisor", "--stop-workers")), "another supervisor is using")
	o.check(node.Stop(t.Context(), syscall.SIGTERM))
	o.equal("workers", pidsOf(o.workers()), workers)
	o.mentions(o.fails(onNode("health", "supervisor", "--live")), "does not answer")

	successor := testenv.StartCommand(t, onNode("supervisor", "--stop-workers"))
	successor.Await("supervisor started")
	successor.Signal(syscall.SIGTERM)
	successor.Expect(0)
	o.equal("workers", len(o.workers()), 0)
	o.equal("clean stops", strings.Count(o.logs(), "worker stopped"), 1)
}
