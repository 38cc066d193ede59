package windowing

import (
	"strings"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/value"
)

// This file deals with a timer that has gone to FailuresTo, because the user's code kept failing when it rang. Only that
// timer's window may be lost. A key's next timer is set when one rings, so this one must still do all that needs no user code.

// MergesWhenRung reports whether a timer may call the fold's Merge, as it does to add up a sliding window's panes.
func (e *Engine[R, A]) MergesWhenRung() bool { return e.hasPanes() }

// KeyOfTimer returns the bytes of the key that a timer of windows is for. It is not for sessions.
func KeyOfTimer(timer *flow.Timer) []byte {
	if strings.HasSuffix(timer.Name, closedName) {
		return timer.Key
	}
	return timer.Key[:len(timer.Key)-value.IntSize]
}

// giveUp rings a timer with no result.
func (e *Engine[R, A]) giveUp(firing keyed.Firing, clock keyed.Clock) {
	fire := e.fire
	e.fire = func(keyed.Key, Window, A) error { return nil }
	e.mustNotMerge = e.expire == nil // stored records are merged by this package's own function, and must still expire
	timer := flow.Timer{Firing: flow.Firing(firing), IsByClock: clock == keyed.ByClock, IsByEnd: clock == keyed.ByEnd}
	_, _ = e.Ring(&timer) // only a firing can fail
	e.fire, e.mustNotMerge = fire, false
}

// skipWindowOfQueue ends a window without a merge. The key's next window takes in the panes that this one would have.
func (e *Engine[R, A]) skipWindowOfQueue(key keyed.Key, q *queue[A], end int64) {
	next := end + e.grid.slide
	nextFrom, _ := e.grid.panes(next)
	for ; q.Through < nextFrom; q.Through++ {
		e.panes.Delete(e.id(key, q.Through))
	}
	q.Ended = end
	e.awaitEnd(key, next)
	e.markGivenUp(key, end)
}

// markGivenUp keeps late records from correcting a window whose total was never made. The mark is an entry that is not used.
func (e *Engine[R, A]) markGivenUp(key keyed.Key, end int64) {
	if e.shape.Lateness > 0 {
		e.windows.Set(e.id(key, end), entry[A]{})
		e.awaitExpiry(key, end)
	}
}

func (e *Engine[R, A]) isGivenUp(key keyed.Key, end int64) bool {
	stored, isStored := e.windows.Get(e.id(key, end))
	return isStored && !stored.IsUsed
}
