package flow

import (
	"time"

	"github.com/galestream/gale/internal/flow/track"
)

// defaultUncovered is how many of a spout's tuples may await a checkpoint, unless topology.max.spout.pending says.
const defaultUncovered = 1 << 21

// A coverage takes the place of a spout's trees in a checkpointed topology. It keeps the ids of the tuples that no
// committed checkpoint covers. It is under Task.mu.
type coverage struct {
	// sealed came before the barrier of checkpoint sealedBy, and open after it. The first timed of open have their times.
	sealed, open []uncovered
	sealedBy     int64
	timed        int
	// lost were open when their run ended.
	lost []uncovered
	// These count the spout's emits, with an id or without, up to its last barrier and up to the last commit or rollback.
	emitsSealed, emitsCovered int64
	// hasChanged says that [Changed] has been told since the last barrier.
	hasChanged bool
}

type uncovered struct {
	id     any
	sent   time.Duration
	stream uint16
}

func (c *coverage) pending() int { return len(c.sealed) + len(c.open) + len(c.lost) }

// awaitCheckpoint keeps the id of a tuple that has been emitted. It asks for a checkpoint at half the pending limit, so
// that the spout has room to go on meanwhile.
func (k *Tracker) awaitCheckpoint(stream uint16, id any) {
	c := k.coverage
	c.open = append(c.open, uncovered{id: id, stream: stream})
	k.noteChange()
	if len(c.open) == k.halfPending() {
		k.task.wiring.Notify(CheckpointWanted)
	}
	if c.pending() >= k.maxPending {
		k.task.alert()
	}
}

func (k *Tracker) halfPending() int { return (k.maxPending + 1) / 2 }

func (k *Tracker) noteChange() {
	if !k.coverage.hasChanged {
		k.coverage.hasChanged = true
		k.task.wiring.Notify(Changed)
	}
}

// timeOpen gives the time to the ids that have none, which saves reading the clock for each.
func (c *coverage) timeOpen(now time.Duration) {
	for ; c.timed < len(c.open); c.timed++ {
		c.open[c.timed].sent = now
	}
}

// Barrier puts a checkpoint's barrier behind all that a spout has emitted. It does not wait for the spout's code.
func (t *Task) Barrier(checkpoint int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.Tracker.coverage
	c.timeOpen(t.layout.Now())
	t.Output.announce(Event{Kind: KindBarrier, Checkpoint: checkpoint})
	c.sealed, c.open, c.timed = append(c.sealed, c.open...), nil, 0
	c.sealedBy, c.emitsSealed, c.hasChanged = checkpoint, t.Output.emitted(), false
}

// Committed acks the tuples that a spout emitted before that checkpoint's barrier.
func (t *Task) Committed(checkpoint int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.Tracker.coverage
	if c.sealedBy != checkpoint {
		return
	}
	now := t.layout.Now()
	for _, u := range c.sealed {
		t.Tracker.trees.AddAck(u.stream, u.id, now-u.sent)
	}
	c.sealed, c.emitsCovered = nil, max(c.emitsCovered, c.emitsSealed)
	t.alertAndSignal()
}

// HasUnsealed reports whether a spout has emitted anything since its last barrier.
func (t *Task) HasUnsealed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Output.emitted() > t.Tracker.coverage.emitsSealed
}

// suspendCoverage gives up the open tuples of a run that has ended. The sealed ones may yet prove to be committed.
func (k *Tracker) suspendCoverage() {
	c := k.coverage
	c.lost, c.open, c.timed = append(c.lost, c.open...), nil, 0
	c.emitsSealed = k.task.Output.emitted()
}

// resumeCoverage fails what the last run left uncovered. Tuples that were emitted between the runs belong to the new one.
func (k *Tracker) resumeCoverage() {
	c := k.coverage
	lost := &track.Failure{Reason: track.WorkerLost}
	for _, u := range append(c.sealed, c.lost...) {
		k.trees.AddOutcome(u.stream, u.id, lost)
	}
	c.sealed, c.lost, c.sealedBy = nil, nil, 0
	c.emitsCovered, c.hasChanged = c.emitsSealed, false
	if len(c.open) > 0 {
		k.noteChange()
	}
	if len(c.open) >= k.halfPending() {
		k.task.wiring.Notify(CheckpointWanted)
	}
}

// forget drops the ids, since the instance that would hear of them has ended.
func (c *coverage) forget() { c.sealed, c.open, c.lost, c.timed = nil, nil, nil, 0 }
