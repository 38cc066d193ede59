package main

import (
	"cmp"
	"errors"
	"os"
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
