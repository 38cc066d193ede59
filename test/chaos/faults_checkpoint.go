package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/test/internal/ledger"
)

// Each of these faults freezes a process at one step of a checkpoint, and makes sure of the step before it kills.

// announced reports whether the spout's latest announcement in a file is of the given checkpoint.
func (t *trial) announced(file string, checkpoint int64) bool {
	text, err := os.ReadFile(filepath.Join(t.dir, file))
	t.check(err)
	return string(text) == fmt.Sprint(checkpoint)
}

func (t *trial) killFrozen(victims ...worker) {
	t.begin(victims[0].slot())
	t.signalWorkers(syscall.SIGKILL, victims...)
}

// killAtBarrier freezes a worker as the spout is about to send a barrier, which so leaves the other workers' tasks half
// aligned. It then kills that worker or the coordinator.
func killAtBarrier(t *trial) {
	frozen := choose(t, slices.DeleteFunc(slices.Clone(t.before.workers), worker.isCoordinator), 1)[0]
	victim := choose(t, []worker{frozen, t.before.coordinator()}, 1)[0]
	t.outlastCrashLoop(victim)
	t.freeze(frozen.PID, "a barrier that cannot pass", func() bool {
		t.hold(ledger.Burst) // for the barrier to get as far as it can
		return t.announced(ledger.BarrierFile, t.stateRecord().Committed.Number+1)
	}, unix.IN_MODIFY, filepath.Join(t.dir, ledger.BarrierFile))
	t.killFrozen(victim)
	if victim.PID != frozen.PID {
		t.signalWorkers(syscall.SIGCONT, frozen)
	}
	t.expectRollback(victim)
}

// A copying is a worker, and the other machine that took one of its files.
type copying struct {
	from worker
	to   *host
}

// copyings has an item for each file of the last checkpoint that the present run has written.
func (t *trial) copyings() (all []copying) {
	m := t.lastManifest()
	for _, f := range m.Files {
		run, writer, _, _ := manifest.ParseFileName(f.Name)
		if run == m.Run && len(f.Holders) == 2 {
			all = append(all, copying{t.before.workerOf(writer), t.hostAt(f.Holders[1])})
		}
	}
	return all
}

// killInWrite kills a worker that has just made a file of tables, or has written to it and not yet closed it.
func killInWrite(t *trial) {
	victim := choose(t, t.copyings(), 1)[0].from
	event := choose(t, []uint32{unix.IN_CREATE, unix.IN_MODIFY}, 1)[0]
	t.outlastCrashLoop(victim)
	t.freeze(victim.PID, "tables to be written", func() bool { return isWriting(victim.PID, "*.tables") }, event, t.stateDir(victim.host))
	t.killFrozen(victim)
	t.expectRollback(victim)
}

// killInCopy kills a supervisor that has begun to store a copy, and with it the workers that send it theirs.
func killInCopy(t *trial) {
	t.outlastCrashLoop(t.before.workers...)
	copyings := t.copyings()
	receiver := choose(t, copyings, 1)[0].to
	var senders view
	for _, c := range copyings {
		if c.to == receiver && !senders.has(c.from) {
			senders.workers = append(senders.workers, c.from)
		}
	}
	pid := receiver.daemon.Pid
	t.freeze(pid, "a copy to arrive", func() bool { return isWriting(pid, vault.ArrivingPrefix+"*") }, unix.IN_CREATE, t.stateDir(receiver))
	t.killFrozen(senders.workers...)
	t.strike(syscall.SIGKILL, receiver)()
	t.expectRollback(senders.workers...)
}

// freezeBeforeCommit stops the coordinator when a manifest is on two disks, and ZooKeeper does not name it yet.
func (t *trial) freezeBeforeCommit() {
	var elsewhere []string
	for _, h := range t.holdersOf("") {
		if h != t.before.coordinator().host {
			elsewhere = append(elsewhere, t.stateDir(h))
		}
	}
	t.freeze(t.before.coordinator().PID, "a manifest that is not committed", func() bool {
		record := t.stateRecord()
		return len(t.holdersOf(manifest.Name(record.Run, record.Committed.Number+1))) == 2
	}, unix.IN_MOVED_TO, elsewhere...)
}

func killBeforeCommit(t *trial) {
	victim := t.before.coordinator()
	t.outlastCrashLoop(victim)
	t.freezeBeforeCommit()
	t.killFrozen(victim)
	t.expectRollback(victim)
}

// freezeAfterCommit stops a worker as the spout hears of a commit, before the next checkpoint has begun.
func (t *trial) freezeAfterCommit(w worker) {
	t.freeze(w.PID, "a commit", func() bool {
		committed := t.stateRecord().Committed.Number
		return t.announced(ledger.CommitFile, committed) && t.announced(ledger.BarrierFile, committed)
	}, unix.IN_CLOSE_WRITE, filepath.Join(t.dir, ledger.CommitFile))
}

func killAfterCommit(t *trial) {
	victim := t.workerToKill()
	t.freezeAfterCommit(victim)
	t.killFrozen(victim)
	t.expectRollback(victim)
}

// expectRollback expects that the victims restart where they were, and that a new run begins.
func (t *trial) expectRollback(victims ...worker) {
	t.expectRestartInPlace(victims...)
	t.expectPromptReplay()
}
