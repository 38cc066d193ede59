//go:build linux

package test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/test/internal/note"
)

func TestTrafficFollowsAHostNameThatFailsAppearsAndMoves(t *testing.T) {
	const name = "w2.example.test"
	o := startCluster(t, 1, 1)
	named, other := o.Supervisors[0], o.Supervisors[1]
	hosts := t.TempDir()
	resolveTo := func(address string) { o.check(renameio.WriteFile(filepath.Join(hosts, name), []byte(address), 0o600)) }
	moveTo := func(address string) {
		o.check(named.Stop(t.Context(), syscall.SIGTERM))
		for _, worker := range o.workersOn(named) {
			o.check(worker.Signal(syscall.SIGKILL))
		}
		o.check(named.Configure(config.Config{config.LocalHostname.Name: name, config.BindAddress.Name: address, config.Insecure.Name: true, config.LogviewerPort.Name: 0}))
		o.check(named.Start())
		o.check(o.AwaitDaemons(t.Context()))
	}
	awaitTraffic := func() {
		o.Helper()
		sender, skipped := o.workersOn(other)[0].PID, len(o.notes())
		o.eventually("tuples to reach "+name, func() bool {
			return len(slices.DeleteFunc(o.notes()[skipped:], func(n note.Note) bool { return n.SenderPID != sender || n.PID == sender })) > 40
		})
	}

	moveTo("127.0.0.3")
	o.succeeds(o.probe("steady", "--spouts", "2", "-c", "topology.workers=2", "-c", `topology.environment={"PROBE_HOSTS": "`+hosts+`"}`))
	o.mentions(o.awaitError("steady", "no such host").Text, name)
	before, dialler := o.placement("steady"), pidsOf(o.workersOn(other))
	resolveTo("127.0.0.3")
	awaitTraffic()

	o.check(os.Remove(filepath.Join(hosts, name)))
	awaitTraffic()
	o.expectUndisturbed("steady", before)

	resolveTo("127.0.0.3")
	moveTo("127.0.0.4")
	o.mentions(o.awaitError("steady", "connection refused").Text, name, "127.0.0.3")
	resolveTo("127.0.0.4")
	awaitTraffic()
	o.equal("assignment", o.assignment("steady"), before.Assignment)
	o.equal("the dialling worker", pidsOf(o.workersOn(other)), dialler)
}
