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
	workers := t.before.workersOn(victim)
	t.begin(victim.name)
	rejoin := t.unplug(victim)
	revive := t.strike(signal, victim)
	t.signalWorkers(signal, workers...)
	t.expectMove(victim, func() {
		rejoin()
		if signal == syscall.SIGSTOP {
			t.signalWorkers(syscall.SIGCONT, workers...)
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
	moved.mark, moved.run = t.now(), t.currentRun()

	bringBack()
	t.settle()
	old := t.before.workersOn(lost)
	t.expectReplaced(t.before, old...)
	t.expectReplaced(moved)
	t.expectSameAssignment(moved)
	t.expectSameRun(moved)
	t.expectNoFailure(moved, old...)
}

// rebootMachine brings a machine back before anything has timed out, so its worker must start where it was.
func rebootMachine(t *trial) {
	victim := t.workerToKill()
	victims := t.before.workersOn(victim.host)
	t.begin(victim.host.name)
	rejoin := t.unplug(victim.host)
	revive := t.strike(syscall.SIGKILL, victim.host)
	t.signalWorkers(syscall.SIGKILL, victims...)
	t.hold(t.timeouts().session / 10)
	rejoin()
	revive()
	t.expectRestartInPlace(victims...)
}

// severWorkers applies verdict between two machines with workers. Both still reach everything else.
func (t *trial) severWorkers(verdict string) (rejoin func()) {
	pair := choose(t, t.before.busyMachines(), 2)
	t.begin(pair[0].name + " and " + pair[1].name)
	return t.separate(pair[:1], pair[1:], verdict)
}

// partitionWorkers is timed from the end of the partition, since no recovery can come sooner.
func partitionWorkers(t *trial) {
	rejoin := t.severWorkers(drop)
	t.outlastTimeouts()
	t.begin(t.victim)
	rejoin()
	t.expectSameWorkers()
}

// cutLink cuts again if it lost nothing, as happens when a bare TCP acknowledgement draws the reset.
func cutLink(t *trial) {
	for range 5 {
		rejoin := t.severWorkers(reset)
		t.hold(250 * time.Millisecond)
		rejoin()
		t.expectSameWorkers()
		if t.hasHit() {
			break
		}
	}
	t.expectPromptReplay()
}

// fillSupervisor expects a worker to run on with a full disk. It is then killed, cannot start there, and must move.
func fillSupervisor(t *trial) {
	victim := t.workerToKill()
	if t.Stateful { // after a rescale, a worker may have no state to write
		victim = choose(t, t.copyings(), 1)[0].from
		t.outlastCrashLoop(victim)
	}
	t.begin(victim.slot())
	free, err := victim.host.fillDisk(t.ctx)
	t.check(err)
	t.hold(t.timeouts().session / 4)
	if t.Stateful {
		t.expectCommitsHeldUp()
	} else {
		t.expectUndisturbed()
	}

	t.begin(victim.slot())
	t.signalWorkers(syscall.SIGKILL, victim)
	t.await("the tasks to move", t.checkReassigned)
	if t.Stateful && len(t.before.workersOn(victim.host)) > 1 {
		t.check(free()) // or the worker that stays there would hold up every commit
	}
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
