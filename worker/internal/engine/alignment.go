package engine

import (
	"fmt"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/stats"
)

// This file takes a checkpointed bolt through a barrier.

const (
	// leastPatience is the shortest time for which a barrier keeps input from a bolt that holds tuples.
	leastPatience = 2 * time.Second
	// holdingWarning names the task's warning that it has outlasted that patience.
	holdingWarning = "gale.holding"
)

// An alignment is a barrier on its way through a bolt's task.
type alignment struct {
	checkpoint int64
	// paused are the senders whose barrier has come. Their later events wait.
	paused []int
	// isAligned says that all have come. Then the barrier passes once the batches up to serial are done.
	isAligned bool
	serial    int64
	// eventTime is the task's at that moment. It may take later watermarks before the barrier passes.
	eventTime int64
	// isTold says that a bolt which buffers has heard of the checkpoint.
	isTold bool
	// heldSince is when nothing was left but for the bolt to ack, or 0.
	heldSince time.Duration
}

// keepsInputOut reports whether the task may take only ticks, since a result could mix tuples from both sides of the barrier.
func (a *alignment) keepsInputOut() bool { return a.isAligned && len(a.paused) > 0 }

func (f *checkpointedFeed) takeBarrier(e flow.Event) {
	a := &f.alignment
	f.releaseLeaders()
	f.input.Pause(e.From)
	a.checkpoint, a.paused = e.Checkpoint, append(a.paused, e.From)
	if len(a.paused) < f.component.Senders {
		return
	}
	a.isAligned, a.serial, a.eventTime = true, f.progress.Taken, f.eventTime
	f.setWaiting("has tuples from before the barrier that are not acked")
	if !f.component.Remembers && !f.component.FeedsState {
		f.resumeSenders() // no state can see what it mixes
	}
}

func (f *checkpointedFeed) resumeSenders() {
	for _, sender := range f.alignment.paused {
		f.input.Resume(sender)
	}
	f.alignment.paused = nil
}

func (f *checkpointedFeed) mustTellOfBarrier() bool {
	return f.buffering != nil && f.alignment.isAligned && !f.alignment.isTold
}

// barrierStep tells a bolt that buffers to emit what it has.
func (f *checkpointedFeed) barrierStep() *step {
	f.alignment.isTold = true
	return &step{checkpoint: f.alignment.checkpoint}
}

// tendBarrier passes an aligned barrier if it can. Otherwise it sees to it that a bolt which needs more input to let go
// of its tuples gets some in the end.
func (f *checkpointedFeed) tendBarrier() {
	a := &f.alignment
	if !a.isAligned || f.mustTellOfBarrier() {
		return
	}
	if f.progress.Done >= a.serial {
		f.passBarrier()
		return
	}
	if !a.keepsInputOut() || !f.progress.IsHolding {
		return
	}
	now := f.layout.Now()
	if a.heldSince == 0 {
		a.heldSince = now
	}
	if now >= f.patienceEnds() {
		f.lastHold.Store(int64(now - a.heldSince))
		f.handle.SetWarning(holdingWarning, fmt.Sprintf("%s %s, so after a rollback some may count twice (at least once); "+
			"keep them in state instead", f.component.ID, stats.HoldsAcrossCheckpoints))
		f.resumeSenders()
	}
}

// patienceEnds allows for two ticks, and for the second to be executed.
func (f *checkpointedFeed) patienceEnds() time.Duration {
	return f.alignment.heldSince + max(leastPatience, f.tickInterval*5/2)
}

func (f *checkpointedFeed) passBarrier() {
	a := &f.alignment
	if a.heldSince == 0 {
		f.lastHold.Store(0)
	} else if a.keepsInputOut() {
		f.lastHold.Store(int64(f.layout.Now() - a.heldSince))
	}
	f.sealRows(a.checkpoint)
	f.state.Freeze(a.checkpoint, a.eventTime, f.storedRetries(a))
	f.copyReadsFor(max(f.copyingBarriers-1, 0))
	f.flow.Output.Announce(flow.Event{Kind: flow.KindBarrier, Checkpoint: a.checkpoint})
	f.passed.Store(a.checkpoint)
	f.noteBarrierForTimers()
	f.setWaiting("")
	f.hasChanged, f.hasStateWork = false, true
	if f.retries.find(func(r *retry) bool { return r.serial > a.serial }) != nil {
		f.noteChange()
	}
	f.resumeSenders()
	*a = alignment{}
}
