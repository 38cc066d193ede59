package main

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/galestream/gale/internal/testenv/cluster"
)

// renewMachines drains every machine in turn, cuts its power as soon as storm drain allows, and brings it back with an
// empty disk. No disk that held the state at first is left, and still no message may be lost or even replayed.
func renewMachines(t *trial) {
	t.begin("every machine")
	for _, h := range choose(t, t.machines, len(t.machines)) {
		t.check(t.storm("drain", h.address))
		t.expectNoWorkerAssignedTo(h)
		revive := t.strike(syscall.SIGKILL, h)
		leaving, err := cluster.Workers(h.dir)
		t.check(err)
		for _, w := range leaving {
			if err := w.Signal(syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
				t.check(err)
			}
		}
		t.await("the disk to be erased", func() error { return os.RemoveAll(h.path("storm-local")) })
		t.awaitFlow()
		revive()
		t.await("the daemons", t.checkDaemons)
		t.expectNoWorkerAssignedTo(h)
		t.check(t.storm("undrain", h.address))
	}
	t.expectChange(len(t.before.workers))
}

func (t *trial) expectNoWorkerAssignedTo(h *host) {
	err := t.state.Sync(t.ctx)
	r, readErr := t.registry()
	t.check(cmp.Or(err, readErr))
	for _, w := range r.ByName(topologyName).Assignment.Workers {
		t.expect(w.Host != h.address, "%s is drained, but has a worker on port %d", h.name, w.Port)
	}
}

// protectDisk makes a busy machine's log folder read-only, as a kernel does with a disk that has errors. The machine
// must give up its workers without a replay, and return to service once the disk is mended.
func protectDisk(t *trial) {
	victim := choose(t, t.before.busyMachines(), 1)[0]
	logs := victim.path("logs")
	// A daemon has mounts of its own, which ip netns exec made.
	onVictim := []string{"nsenter", "--mount", "--target", strconv.Itoa(victim.daemon.Pid)}
	t.begin(victim.name)
	t.check(execute(t.ctx, "", append(onVictim, "mount", "--bind", "-o", "ro", logs, logs)...))
	t.await("the workers to leave", t.checkReassigned)
	t.expectNoWorkerAssignedTo(victim)
	t.awaitService("cannot be written: read-only file system", true)
	t.check(execute(t.ctx, "", append(onVictim, "umount", "--lazy", logs)...))
	t.awaitService("unhealthy", false)
	t.expectChange(len(t.before.workers))
}

// awaitService waits until storm nodes shows a text, or no longer does.
func (t *trial) awaitService(text string, isShown bool) {
	t.await("storm nodes to show the machine's health", func() error {
		listed, err := t.stormOutput("nodes")
		return cmp.Or(err, unless(strings.Contains(listed, text) == isShown, "it says: %s", listed))
	})
}
