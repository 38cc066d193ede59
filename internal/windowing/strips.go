package windowing

import (
	"slices"

	"github.com/galestream/gale/internal/keyed"
)

// This file keeps windows that overlap and have only a few panes. All of a key's panes are one entry of the state, and a
// firing merges each of them. A merge costs far less than a look-up, so that is several times quicker than a queue.

// maxStripPanes is the most panes of such a window. It decides what is stored, so it must not change.
const maxStripPanes = 12

// A strip is stored under its key, for as long as it has a pane.
type strip[A any] struct {
	// Panes are those with records, in order.
	Panes []stripPane[A]
	// Ended is the end of the last window that has ended, or noWatermark.
	Ended int64
}

type stripPane[A any] struct {
	Number int64
	Total  A
}

// stripFor edits a key's strip. The caller must leave a pane in it, or delete it.
func (e *Engine[R, A]) stripFor(key keyed.Key) *strip[A] {
	s := e.strips.Edit(key)
	if len(s.Panes) == 0 {
		s.Ended = noWatermark
	}
	return s
}

// addOnTimeToStrip adds a record whose first window, which has that end, the task's time has not reached.
func (e *Engine[R, A]) addOnTimeToStrip(key keyed.Key, position, end int64, apply step[A]) (isLate bool, err error) {
	s := e.stripFor(key)
	if end <= s.Ended {
		return e.addBehindQueue(key, position, s.Ended, apply)
	}
	if e.addToStrip(s, e.grid.Pane(position), apply) {
		e.awaitEnd(key, end)
	}
	if e.shape.Early > 0 {
		e.noteChange(e.id(key, end))
	}
	return false, nil
}

// addToStrip reports whether the pane is new. It looks from the back, where most records belong.
func (e *Engine[R, A]) addToStrip(s *strip[A], number int64, apply step[A]) (isNew bool) {
	place := len(s.Panes)
	for place > 0 && s.Panes[place-1].Number >= number {
		place--
	}
	isNew = place == len(s.Panes) || s.Panes[place].Number != number
	if isNew {
		s.Panes = slices.Insert(s.Panes, place, stripPane[A]{Number: number})
	}
	_ = apply(&s.Panes[place].Total, isNew) // a fold that merges cannot fail
	return isNew
}

func (e *Engine[R, A]) endWindowOfStrip(key keyed.Key, end int64) error {
	s := e.stripFor(key)
	if end <= s.Ended {
		return nil
	}
	var total A
	hasAny := false
	if e.mustNotMerge {
		e.markGivenUp(key, end)
	} else {
		total, hasAny = e.mergeStrip(s, end)
	}

	s.Ended = end
	next := end + e.grid.slide
	nextFrom, nextTo := e.grid.panes(next)
	expired := 0
	for expired < len(s.Panes) && s.Panes[expired].Number < nextFrom {
		expired++
	}
	s.Panes = slices.Delete(s.Panes, 0, expired)
	if len(s.Panes) == 0 {
		e.strips.Delete(key)
	} else if s.Panes[0].Number < nextTo { // a later pane has set a timer of its own
		e.awaitEnd(key, next)
	}
	if !hasAny {
		return nil
	}
	return e.fireOnTime(key, end, total)
}

// mergeStrip returns the total of a window, and whether it has any record. It edits nothing.
func (e *Engine[R, A]) mergeStrip(s *strip[A], end int64) (total A, hasAny bool) {
	from, to := e.grid.panes(end)
	for i := 0; i < len(s.Panes) && s.Panes[i].Number < to; i++ {
		if s.Panes[i].Number >= from {
			e.mergeInto(&e.merged, hasAny, s.Panes[i].Total)
			hasAny = true
		}
	}
	total, e.merged = e.merged, total
	return total, hasAny
}
