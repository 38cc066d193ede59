package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

// loseSupervisor takes a supervisor away until its session has expired. It must then adopt its workers.
func loseSupervisor(t *trial, signal syscall.Signal) {
	victim := choose(t, t.before.busyMachines(), 1)[0]
	t.begin(victim.name)
	revive := t.strike(signal, victim)
	t.awaitExpiry(victim)
	t.awaitFlow()
	revive()
	t.expectUndisturbed()
}

func loseLeader(t *trial, signal syscall.Signal) {
	t.begin(t.before.leader.name)
	t.expectTakeover(t.strike(signal, t.before.leader))
}

func partitionLeader(t *trial) {
	t.begin(t.before.leader.name)
	t.expectTakeover(t.unplug(t.before.leader))
}

// expectTakeover expects the standby to accept a submit, and to keep the lead when the old leader is back.
func (t *trial) expectTakeover(revive func()) {
	successor := t.standby()
	t.await("the standby to lead", func() error {
		r, err := t.registry()
		if err != nil {
			return err
		}
		return unless(r.leader() == successor.address, "the leader is %q", r.leader())
	})
	t.awaitSubmit()
	t.measured = time.Since(t.began)
	t.removeSubmitted()
	t.awaitFlow()
	revive()
	t.expectUndisturbed()
	t.expectLeader(successor)
}

func (t *trial) standby() *host { return t.nimbuses[1-slices.Index(t.nimbuses, t.before.leader)] }

// loseStandby expects the leader to take a submit while the standby is silently gone, and after its session has expired.
func loseStandby(t *trial, signal syscall.Signal) {
	victim := t.standby()
	t.begin(victim.name)
	revive := t.strike(signal, victim)
	t.check(t.submit())
	t.awaitExpiry(victim)
	t.check(t.submit())
	t.removeSubmitted()
	t.awaitFlow()
	revive()
	t.expectUndisturbed()
	t.expectLeader(t.before.leader)
}

// killDaemons leaves nothing of Gale but the workers.
func killDaemons(t *trial) {
	t.begin("every nimbus and supervisor")
	t.expectOutageUnnoticed(t.strike(syscall.SIGKILL, t.galeHosts()...))
}

// expectOutageUnnoticed expects messages to flow through a long outage, and nothing to move after it.
func (t *trial) expectOutageUnnoticed(end func()) {
	t.outlastTimeouts()
	t.awaitArrivals()
	end()
	t.expectUndisturbed()
}

// submit submits a topology that does nothing, under a new name.
func (t *trial) submit() error {
	return t.storm("jar", t.Bundle, "idle", fmt.Sprint("idle", time.Now().UnixMilli()))
}

// awaitSubmit tries again after a refusal, as a user would.
func (t *trial) awaitSubmit() { t.await("nimbus to accept a submit", t.submit) }

// removeSubmitted kills what submit has started.
func (t *trial) removeSubmitted() {
	t.await("the idle topologies to be removed", func() error {
		if err := t.state.Sync(t.ctx); err != nil {
			return err
		}
		r, err := t.registry()
		if err != nil {
			return err
		}
		for _, submitted := range r.Topologies {
			if name := submitted.Topology.Name; name != topologyName {
				return fmt.Errorf("%s is listed; killing it gave: %v", name, t.storm("kill", name, "-w", "0")) //nolint:errorlint // it may be nil
			}
		}
		return nil
	})
}
