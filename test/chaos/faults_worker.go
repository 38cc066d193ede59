package main

import (
	"syscall"
	"time"
)

// crashLoopWindow is how long after a crash a supervisor takes another for a loop, and delays the restart.
const crashLoopWindow = 11 * time.Second

// workerToKill chooses a worker, and waits until its death would be a crash of its own.
func (t *trial) workerToKill() worker {
	victim := choose(t, t.before.workers, 1)[0]
	t.hold(time.Until(t.killedAt[victim.slot()].Add(crashLoopWindow)))
	return victim
}

func (t *trial) expectRestartInPlace(victim worker) {
	t.awaitFlow()
	t.killedAt[victim.slot()] = time.Now()
	t.settle()
	t.expectSameAssignment(t.before)
	t.expectReplaced(t.before, victim)
	t.expectPromptReplay()
}

func killWorker(t *trial) {
	victim := t.workerToKill()
	t.begin(victim.slot())
	t.check(victim.Signal(syscall.SIGKILL))
	t.expectRestartInPlace(victim)
}

// stopWorker never lets the worker go on: Gale must end it.
func stopWorker(t *trial) {
	victim := choose(t, t.before.workers, 1)[0]
	t.begin(victim.slot())
	t.check(victim.Signal(syscall.SIGSTOP))
	t.settle()
	t.expectReplaced(t.before, victim)
}

// stallWorker freezes a worker for well under any timeout.
func stallWorker(t *trial) {
	victim := choose(t, t.before.workers, 1)[0]
	t.begin(victim.slot())
	t.check(victim.Signal(syscall.SIGSTOP))
	t.hold(t.timeouts().session / 4)
	t.check(victim.Signal(syscall.SIGCONT))
	t.expectUndisturbed()
}
