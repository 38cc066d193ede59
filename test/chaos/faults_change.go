package main

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"
)

// rebalance goes from three workers to four, or back, and half the time changes the configuration too.
func rebalance(t *trial) { t.expectChange(t.beginRebalance()) }

func (t *trial) beginRebalance() (workers int) {
	workers = 3
	if len(t.before.workers) == workers {
		workers++
	}
	args := []string{topologyName, "-n", fmt.Sprint(workers), "-e", fmt.Sprint("hold=", workers)}
	if t.random.IntN(2) == 0 {
		args = append(args, "-t", fmt.Sprintf(`{"topology.max.spout.pending": %d}`, 10_000+t.random.IntN(10_000)))
	}
	t.begin(fmt.Sprintf("the topology, to %d workers,", workers))
	t.check(t.storm("rebalance", args...))
	return workers
}

func replace(t *trial) {
	t.edition++
	t.begin("the topology")
	t.check(t.replaceTopology())
	t.expectChange(3)
}

// replaceBadly offers an edition whose sink cannot start. The old one must come back, and the command must say why.
func replaceBadly(t *trial) {
	t.begin("the topology")
	t.edition++
	refusal := t.replaceTopology("--broken")
	t.edition--
	t.expect(refusal != nil && strings.Contains(refusal.Error(), "broken on purpose"), "a broken replacement gave: %v", refusal)
	t.expectNewWorkers(len(t.before.workers))
	if !t.Stateful { // or else the spout has read on during the trial, in which nothing is committed
		t.expectNoReplay()
	}
}

func (t *trial) replaceTopology(args ...string) error {
	return t.storm("jar", append(t.workload(), append(args, "--replace")...)...)
}

// killWorkerInRebalance expects the drain not to wait for what the worker held.
func killWorkerInRebalance(t *trial) {
	victim := t.workerToKill()
	workers := t.beginRebalance()
	if err := victim.Signal(syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) { // the rebalance may have ended it
		t.check(err)
	}
	t.expectNewWorkers(workers)
	t.expectNoTimeout()
}

func interruptRebalance(t *trial) {
	workers := t.beginRebalance()
	t.crashLeaderSoon()
	t.expectChange(workers)
}

func interruptReplace(t *trial) {
	t.edition++
	t.begin("the topology")
	var command sync.WaitGroup
	defer command.Wait()
	command.Go(func() { _ = t.replaceTopology() }) // it fails if it loses its nimbus, and the change goes on
	t.await("the replacement to begin", func() error {
		topology, _, _ := t.topology()
		begun := topology.Topology.Change != nil || topology.Assignment.Revision > t.before.topology.Assignment.Revision
		return unless(begun, "nimbus has stored nothing")
	})
	t.crashLeaderSoon()
	t.expectChange(3)
}

// crashLeaderSoon kills the leader within about the time that a change takes, and starts it again at once.
func (t *trial) crashLeaderSoon() {
	t.holdUpTo(time.Second)
	t.strike(syscall.SIGKILL, t.before.leader)()
}

// expectChange expects the present edition to run on new workers, with no tuple failed or emitted twice.
func (t *trial) expectChange(workers int) {
	t.expectNewWorkers(workers)
	t.expectNoReplay()
}

func (t *trial) expectNewWorkers(workers int) {
	t.await("the change to end", t.checkReassigned)
	t.settle()
	t.expect(len(t.calm.workers) == workers, "there are %d workers, and not %d", len(t.calm.workers), workers)
	t.expect(t.checker.Edition() == t.edition, "edition %d runs, and not %d", t.checker.Edition(), t.edition)
	t.expectReplaced(t.before, t.before.workers...)
}
