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
	t.outlastCrashLoop(victim)
	return victim
}

func (t *trial) outlastCrashLoop(workers ...worker) {
	for _, w := range workers {
		t.hold(time.Until(t.killedAt[w.slot()].Add(crashLoopWindow)))
	}
}

func (t *trial) signalWorkers(signal syscall.Signal, workers ...worker) {
	for _, w := range workers {
		t.check(w.Signal(signal))
	}
}

func (t *trial) expectRestartInPlace(victims ...worker) {
	t.awaitFlow()
	for _, w := range victims {
		t.killedAt[w.slot()] = time.Now()
	}
	t.expectSameWorkers(victims...)
}

func killWorker(t *trial) {
	victim := t.workerToKill()
	t.begin(victim.slot())
	t.signalWorkers(syscall.SIGKILL, victim)
	t.expectRestartInPlace(victim)
	t.expectPromptReplay()
}

// stopWorker never lets the worker go on: Gale must end it.
func stopWorker(t *trial) {
	victim := choose(t, t.before.workers, 1)[0]
	t.begin(victim.slot())
	t.signalWorkers(syscall.SIGSTOP, victim)
	t.settle()
	t.expectReplaced(t.before, victim)
}

// stallWorker freezes a worker for well under any timeout.
func stallWorker(t *trial) {
	victim := choose(t, t.before.workers, 1)[0]
	t.begin(victim.slot())
	t.signalWorkers(syscall.SIGSTOP, victim)
	t.hold(t.timeouts().session / 4)
	t.signalWorkers(syscall.SIGCONT, victim)
	t.expectUndisturbed()
}
