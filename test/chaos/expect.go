package main

import (
	"slices"

	"github.com/galestream/gale/test/internal/ledger"
)

// Expectations compare an earlier view with the present calm.

// expectUndisturbed settles, and expects that the topology never noticed the fault.
func (t *trial) expectUndisturbed() {
	t.expectSameWorkers()
	t.expectSameRun(t.before)
	t.expectNoReplay()
}

// expectSameWorkers settles, and expects that nothing has moved and that only the victims have restarted.
func (t *trial) expectSameWorkers(victims ...worker) {
	t.settle()
	t.expectSameAssignment(t.before)
	t.expectReplaced(t.before, victims...)
}

func (t *trial) expectNoReplay() {
	t.expectNoFailure(t.before)
	replayed := t.since(t.before.mark).Replayed
	t.expect(replayed == 0, "%d messages were replayed", replayed)
}

func (t *trial) expectSameAssignment(earlier view) {
	was, is := earlier.topology.Assignment.Generation, t.calm.topology.Assignment.Generation
	t.expect(was == is, "the topology was reassigned, from %v in generation %d to %v in %d", earlier.workers, was, t.calm.workers, is)
}

// expectReplaced expects that the victims have gone, and that every other worker is still the same process.
func (t *trial) expectReplaced(earlier view, victims ...worker) {
	for _, w := range earlier.workers {
		isVictim := view{workers: victims}.has(w)
		t.expect(!isVictim || !t.calm.has(w), "the worker %s was not replaced", w)
		t.expect(isVictim || t.calm.has(w), "the healthy worker %s was replaced: there are now %v", w, t.calm.workers)
	}
}

// expectNoFailure expects that no spout has been told of one, unless it is in an excused worker.
func (t *trial) expectNoFailure(earlier view, excused ...worker) {
	failures := slices.DeleteFunc(t.since(earlier.mark).Failures, func(r ledger.Record) bool {
		return slices.ContainsFunc(excused, func(w worker) bool { return w.PID == int(r.PID) })
	})
	t.expect(len(failures) == 0, "%d tuples failed", len(failures))
}

// expectPromptReplay expects that messages were lost in flight, and that none had to time out to be replayed.
func (t *trial) expectPromptReplay() {
	t.expect(t.hasHit(), "nothing was replayed or rolled back, so the fault missed")
	t.expectNoTimeout()
}

// hasHit reports whether the fault has cost the topology anything. A rollback just after a commit replays nothing.
func (t *trial) hasHit() bool { return t.since(t.mark).Replayed > 0 || t.calm.run > t.before.run }

func (t *trial) expectNoTimeout() {
	timedOut := slices.DeleteFunc(t.since(t.mark).Failures, func(r ledger.Record) bool { return r.Event != ledger.TimedOut })
	t.expect(len(timedOut) == 0, "%d tuples were left to time out", len(timedOut))
}

func (t *trial) expectLeader(h *host) {
	t.expect(t.calm.leader == h, "%s leads, and not %s", t.calm.leader.name, h.name)
}
