package windowing

import (
	"fmt"
	"math"
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// This file keeps windows that overlap, if their totals can merge. A record is folded into one pane, and a firing takes
// about three merges, however many panes a window has. Windows of only a few panes go on to strips.go.
//
// A key's panes join a queue when their first window ends, and leave it after their last. The queue has two parts. In the
// older, each pane's total includes those of all the later panes of that part. The newer has one running total. So a window's
// total is that of its oldest pane, merged with the running one. When the older part is used up, the newer becomes it.

// A queue is stored under its key, for as long as it has a pane. Panes without records are not stored.
type queue[A any] struct {
	IsUsed bool
	// Oldest and Newest are the first and the last stored pane. Oldest is above Newest if there is none.
	Oldest, Newest int64
	// The older part is the panes before Pivot, and the newer part those from there until just before Through.
	Pivot, Through int64
	// Newer is the total of the newer part, if HasNewer.
	Newer    A
	HasNewer bool
	// Ended is the end of the last window that has ended.
	Ended int64
}

// Timers ring in order only between these times, and a queue depends on that.
var earliestPane, latestPane = time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// A TimeError says that a record's time is outside the years that sliding windows cover. No state has been edited.
type TimeError struct{ At time.Time }

func (e *TimeError) Error() string {
	return fmt.Sprintf("the event time %v is not in the years 1700 to 2199, which sliding windows cover", e.At)
}

func (e *Engine[R, A]) addToPane(key keyed.Key, position int64, apply step[A]) (isLate bool, err error) {
	first := e.grid.FirstEnd(position)
	if first <= e.watermark && e.grid.LastEnd(position) <= e.expired {
		return true, nil
	}
	if position < earliestPane || position >= latestPane {
		return false, &TimeError{time.UnixMilli(position).UTC()}
	}
	if first <= e.watermark {
		return e.addStraggler(key, position, e.watermark, apply)
	}

	if e.hasStrips {
		return e.addOnTimeToStrip(key, position, first, apply)
	}

	number := e.grid.Pane(position)
	pane := e.panes.Edit(e.id(key, number))
	if !pane.IsUsed || pane.IsQueued {
		q, _ := e.queues.Get(key)
		if q.IsUsed && first <= q.Ended {
			if !pane.IsUsed {
				e.panes.Delete(e.id(key, number))
			}
			return e.addBehindQueue(key, position, q.Ended, apply)
		}
		e.awaitEnd(key, first)
	}
	applyToPane(pane, apply)
	if e.shape.Early > 0 {
		e.noteChange(e.id(key, first))
	}
	return false, nil
}

func applyToPane[A any](pane *entry[A], apply step[A]) {
	_ = apply(&pane.Total, !pane.IsUsed) // a fold that merges cannot fail
	pane.IsUsed = true
}

// addBehindQueue adds a record of a key whose windows have got further than this task's time. The key has then come from
// a task whose clock or watermark was ahead.
func (e *Engine[R, A]) addBehindQueue(key keyed.Key, position, ended int64, apply step[A]) (isLate bool, err error) {
	if !e.shape.ByEventTime {
		return e.placeAt(key, ended, apply)
	}
	return e.addStraggler(key, position, ended, apply)
}

// addStraggler adds a record whose first window has ended, as all have up to the position reached.
func (e *Engine[R, A]) addStraggler(key keyed.Key, position, reached int64, apply step[A]) (isLate bool, err error) {
	reached = max(reached, e.lastEnded(key))
	first, firstOpen, last := e.grid.FirstEnd(position), e.grid.FirstEnd(reached), e.grid.LastEnd(position)
	if firstOpen <= last {
		if e.hasStrips {
			e.addToStrip(e.stripFor(key), e.grid.Pane(position), apply)
		} else {
			e.addToQueue(key, e.queueFor(key, firstOpen), e.grid.Pane(position), apply)
		}
		e.awaitEnd(key, firstOpen)
		e.noteChange(e.id(key, firstOpen))
	} else if first > e.watermark || e.shape.Lateness == 0 {
		return true, nil
	}
	return false, e.correct(key, first, last, apply)
}

// lastEnded returns the end of a key's last window that has ended, or noWatermark if that is not known.
func (e *Engine[R, A]) lastEnded(key keyed.Key) int64 {
	if e.hasStrips {
		if s, isStored := e.strips.Get(key); isStored {
			return s.Ended
		}
	} else if q, _ := e.queues.Get(key); q.IsUsed {
		return q.Ended
	}
	return noWatermark
}

// queueFor edits a key's queue, where end is that of the next window to end.
func (e *Engine[R, A]) queueFor(key keyed.Key, end int64) *queue[A] {
	q := e.queues.Edit(key)
	if !q.IsUsed {
		ended := end - e.grid.slide
		from, _ := e.grid.panes(end)
		*q = queue[A]{IsUsed: true, Oldest: math.MaxInt64, Newest: math.MinInt64, Pivot: from, Through: e.grid.Pane(ended), Ended: ended}
	}
	return q
}

// addToQueue adds a record to a pane that belongs in the queue, and to every total that includes that pane.
func (e *Engine[R, A]) addToQueue(key keyed.Key, q *queue[A], number int64, apply step[A]) {
	pane := e.panes.Edit(e.id(key, number))
	if number >= q.Through { // the window that would have taken it in was given up, so the next one will
		applyToPane(pane, apply)
		return
	}
	if number >= q.Pivot {
		_ = apply(&q.Newer, !q.HasNewer)
		q.HasNewer = true
	} else {
		if !pane.IsUsed {
			later := e.firstPane(key, max(number+1, q.Oldest), min(q.Pivot, q.Newest+1))
			pane.Total, pane.IsUsed = e.clone(later.Total), later.IsUsed
		}
		for earlier := q.Oldest; earlier < number; earlier++ {
			if _, isStored := e.panes.Get(e.id(key, earlier)); isStored {
				applyToPane(e.panes.Edit(e.id(key, earlier)), apply)
			}
		}
	}
	applyToPane(pane, apply)
	pane.IsQueued = true
	q.Oldest, q.Newest = min(q.Oldest, number), max(q.Newest, number)
}

// firstPane returns the first stored pane from one number until just before another, or a zero entry.
func (e *Engine[R, A]) firstPane(key keyed.Key, from, to int64) entry[A] {
	for number := from; number < to; number++ {
		if pane, isStored := e.panes.Get(e.id(key, number)); isStored {
			return pane
		}
	}
	return entry[A]{}
}

func (e *Engine[R, A]) endWindowOfPanes(key keyed.Key, end int64) error {
	q := e.queueFor(key, end)
	if end <= q.Ended {
		return nil
	}
	if e.mustNotMerge {
		e.skipWindowOfQueue(key, q, end)
		return nil
	}
	from, to := e.grid.panes(end)
	e.dequeue(key, q, from) // there is something to take only if the window before was given up
	e.enqueue(key, q, max(from, q.Through), to)
	total, hasAny := e.mergePanes(key, *q, end)

	q.Ended = end
	next := end + e.grid.slide
	nextFrom, _ := e.grid.panes(next)
	e.dequeue(key, q, nextFrom)
	if q.Oldest > q.Newest {
		e.queues.Delete(key)
	} else {
		e.awaitEnd(key, next)
	}
	if !hasAny {
		return nil
	}
	return e.fireOnTime(key, end, total)
}

// enqueue takes the panes from one number until just before another into the newer part.
func (e *Engine[R, A]) enqueue(key keyed.Key, q *queue[A], from, to int64) {
	for number := from; number < to; number++ {
		id := e.id(key, number)
		pane, isStored := e.panes.Get(id)
		if !isStored {
			continue
		}
		pane.IsQueued = true
		e.panes.Set(id, pane)
		e.mergeInto(&q.Newer, q.HasNewer, pane.Total)
		q.HasNewer, q.Oldest, q.Newest = true, min(q.Oldest, number), number
	}
	q.Through = to
}

// dequeue deletes the panes before a number.
func (e *Engine[R, A]) dequeue(key keyed.Key, q *queue[A], keepFrom int64) {
	for q.Oldest < keepFrom {
		if q.Oldest >= q.Pivot {
			e.turnOver(key, q, keepFrom)
		}
		e.panes.Delete(e.id(key, q.Oldest))
		q.Oldest++
		for q.Oldest < q.Newest && !e.hasPane(key, q.Oldest) {
			q.Oldest++
		}
		if q.Oldest > q.Newest {
			q.Oldest, q.Newest = math.MaxInt64, math.MinInt64
		}
	}
}

func (e *Engine[R, A]) hasPane(key keyed.Key, number int64) bool {
	_, isStored := e.panes.Get(e.id(key, number))
	return isStored
}

// turnOver makes the newer part the older one. Panes before keepFrom are about to be deleted, and are left as they are.
func (e *Engine[R, A]) turnOver(key keyed.Key, q *queue[A], keepFrom int64) {
	var later entry[A]
	for number := q.Newest; number >= keepFrom; number-- {
		id := e.id(key, number)
		pane, isStored := e.panes.Get(id)
		if !isStored {
			continue
		}
		if later.IsUsed {
			e.trial = pane
			e.mergeInto(&e.trial.Total, true, later.Total)
			pane = e.trial
			e.panes.Set(id, pane)
		}
		later = pane
	}
	var zero A
	q.Pivot, q.Newer, q.HasNewer = q.Through, zero, false
}

// mergePanes returns the total of a window that has not fired yet, and whether it has any record. It edits nothing.
func (e *Engine[R, A]) mergePanes(key keyed.Key, q queue[A], end int64) (total A, hasAny bool) {
	include := func(other A) {
		e.mergeInto(&e.merged, hasAny, other)
		hasAny = true
	}
	from, to := e.grid.panes(end)
	if hasAllOfNewer := from <= max(q.Pivot, q.Oldest); q.IsUsed && hasAllOfNewer {
		if older := e.firstPane(key, max(from, q.Oldest), min(q.Pivot, q.Newest+1)); older.IsUsed {
			include(older.Total)
		}
		if q.HasNewer {
			include(q.Newer)
		}
		from = max(from, q.Through)
	}
	for number := from; number < to; number++ {
		if pane, isStored := e.panes.Get(e.id(key, number)); isStored {
			include(pane.Total)
		}
	}
	total, e.merged = e.merged, total
	return total, hasAny
}
