package engine

import (
	"sync/atomic"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/program"
)

// This file serves a sink, which delivers rows after the commit.

// A courierShare is what a sink's task has.
type courierShare struct {
	// courier is the current instance, or nil for any other kind of component. It belongs to the task's goroutine.
	courier program.Courier
	// hasRows keeps a drain waiting, and deliveries shows it progress.
	hasRows    atomic.Bool
	deliveries atomic.Int64
	// sealed is the task's standing at its last barrier, or nil.
	sealed atomic.Pointer[manifest.Standing]
	// refusedRow is what the courier last gave as [program.CourierLoad.RefusedRow], or nil.
	refusedRow atomic.Pointer[string]
}

// resetCourier is for a new run. Until the task has read its state, any undelivered row of its component may be its own.
func (c *courierShare) resetCourier(restored manifest.Standing) {
	c.sealed.Store(nil)
	c.refusedRow.Store(nil)
	c.hasRows.Store(restored.UndeliveredRows > 0)
}

// rouseCouriers has the sinks look at the news.
func (e *Engine) rouseCouriers() {
	for _, t := range e.tasks {
		if t.hasRows.Load() {
			t.flow.Rouse()
		}
	}
}

func (f *checkpointedFeed) courierNews() program.CourierNews {
	// The commit is read first, since its standings are then sure to be seen too.
	committed := max(f.run.committed.Load(), f.run.Restored)
	standings := *f.run.standings.Load()
	return program.CourierNews{
		Committed: committed, OldestEra: standings[f.component.ID].OldestEra,
		MustFlush: !f.engine.active.Load() || f.told == endOfTime,
	}
}

func (f *checkpointedFeed) tendCourier() {
	if f.courier == nil {
		return
	}
	before := f.load
	f.load = f.courier.Tend(f.courierNews())
	f.deliveries.Add(f.load.Deliveries - before.Deliveries)
	if f.load.RefusedRow != before.RefusedRow {
		f.refusedRow.Store(new(f.load.RefusedRow))
	}
	hadRows := f.hasRows.Swap(f.load.HasRows)
	if f.load.HasRows && !hadRows {
		f.flow.Rouse() // for news that came while the task was not known to need it
	}
	if f.load.NeedsCheckpoint && !f.hasAsked {
		f.hasAsked = true
		f.run.Events.Wanted()
	}
}

func (f *checkpointedFeed) sealRows(checkpoint int64) {
	if f.courier != nil {
		f.sealed.Store(new(f.courier.Seal(checkpoint, f.courierNews())))
		f.hasAsked = false
	}
}

// courierPushesBack reports whether a sink's input must wait. A full one that waits for a commit still takes what lies
// before that checkpoint's barrier.
func (f *checkpointedFeed) courierPushesBack() bool {
	if !f.load.IsFull {
		return false
	}
	barrierIsOnItsWay := f.run.barrier.Load() > f.passed.Load()
	return f.load.IsDelivering || !barrierIsOnItsWay
}
