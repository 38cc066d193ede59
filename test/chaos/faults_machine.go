package main

import (
	"cmp"
	"strings"
	"syscall"
	"time"
)

// loseMachine is a power cut with SIGKILL, and a paused virtual machine with SIGSTOP. It is unplugged first, so that its
// kernel tells the others nothing.
func loseMachine(t *trial, signal syscall.Signal) {
	victim := choose(t, t.before.busyMachines(), 1)[0]
	signalWorkers := func(signal syscall.Signal) {
		for _, w := range t.before.workersOn(victim) {
			t.check(w.Signal(signal))
		}
	}
	t.begin(victim.name)
	rejoin := t.unplug(victim)
	revive := t.strike(signal, victim)
	signalWorkers(signal)
	t.expectMove(victim, func() {
		rejoin()
		if signal == syscall.SIGSTOP {
			signalWorkers(syscall.SIGCONT)
		}
		revive()
	})
}

// partitionMachine leaves a machine running alone, so that for a while there are two copies of its tasks.
func partitionMachine(t *trial) {
	victim := choose(t, t.before.busyMachines(), 1)[0]
	t.begin(victim.name)
	t.expectMove(victim, t.unplug(victim))
}

// orphanMachine cuts a machine off from ZooKeeper alone. Its workers, once replaced, can still reach the others.
func orphanMachine(t *trial) {
	victim := choose(t, t.before.busyMachines(), 1)[0]
	t.begin(victim.name)
	t.expectMove(victim, t.separate([]*host{victim}, t.zooKeepers, drop))
}

// expectMove expects a lost machine's tasks to run elsewhere. When it returns, its old workers must stop, and the
// others must not notice.
func (t *trial) expectMove(lost *host, bringBack func()) {
	var moved view
	t.await("the tasks to move", t.checkReassigned)
	t.await("the new workers", func() (err error) {
		moved, _, err = t.look()
		return cmp.Or(err, unless(len(moved.workersOn(lost)) == 0, "some are on %s", lost.name))
	})
	movedAt := time.Now()
	t.await("heartbeats", func() error { return t.checkHeartbeats(movedAt) })
	t.awaitFlow()
	moved.mark = t.now()

	bringBack()
	t.settle()
	old := t.before.workersOn(lost)
	t.expectReplaced(t.before, old...)
	t.expectReplaced(moved)
	t.expectSameAssignment(moved)
	t.expectNoFailure(moved, old...)
}

// severWorkers applies verdict for a while between two machines with workers. Both still reach everything else.
func (t *trial) severWorkers(verdict string, lasting time.Duration) {
	pair := choose(t, t.before.busyMachines(), 2)
	t.begin(pair[0].name + " and " + pair[1].name)
	rejoin := t.separate(pair[:1], pair[1:], verdict)
	t.hold(lasting)
	rejoin()
	t.settle()
	t.expectSameAssignment(t.before)
	t.expectReplaced(t.before)
}

func partitionWorkers(t *trial) { t.severWorkers(drop, t.timeouts().session/2) }

func cutLink(t *trial) {
	t.severWorkers(reset, 250*time.Millisecond)
	t.expectPromptReplay()
}

// fillSupervisor expects a worker to run on with a full disk. It is then killed, cannot start there, and must move.
func fillSupervisor(t *trial) {
	victim := t.workerToKill()
	t.begin(victim.slot())
	free, err := victim.host.fillDisk(t.ctx)
	t.check(err)
	t.hold(t.timeouts().session / 4)
	t.expectUndisturbed()

	t.begin(victim.slot())
	t.check(victim.Signal(syscall.SIGKILL))
	t.await("the tasks to move", t.checkReassigned)
	t.settle()
	t.check(free())
	t.expectReplaced(t.before, victim)
	t.expectPromptReplay()
}

// fillNimbus expects a leader with a full disk to say why it refuses a submit, and to take one when there is room.
func fillNimbus(t *trial) {
	t.begin(t.before.leader.name)
	free, err := t.before.leader.fillDisk(t.ctx)
	t.check(err)
	refusal := t.submit()
	t.expect(refusal != nil && strings.Contains(refusal.Error(), syscall.ENOSPC.Error()), "a submit to a full disk gave: %v", refusal)
	t.awaitFlow()
	t.check(free())
	t.check(t.submit())
	t.removeSubmitted()
	t.expectUndisturbed()
	t.expectLeader(t.before.leader)
}
