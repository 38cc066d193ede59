package windowing

import (
	"bytes"
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// This file deals with the end of the input for windows by the clock. The job may go on before such a window's time is
// over, and its new records belong in that window. So the end only reports a window: it fires it, and leaves it in the
// state with its timer. The window fires again, as a correction with its whole total, only if it gets more records.

// A report says what the end of the input has fired of one key. Sessions need none, since each knows that itself.
type report struct {
	// Through is the end of the last window that was fired.
	Through int64
	// Unchanged is the position up to which the windows that end have had no record since.
	Unchanged int64
}

func (s Shape) hasReports() bool { return s.isByClock() && s.Kind != Session }

// reportOpenWindows has the open windows reported before the topology ends, by giving each a timer that the end rings.
func (e *Engine[R, A]) reportOpenWindows() {
	e.hasInputEnded = true
	for id := range e.clockEnds.Keys(e.task) {
		id = id.WithBytes(bytes.Clone(id.Bytes()))
		at, _ := e.clockEnds.When(id)
		e.ends.Set(id, at)
	}
}

// outdateReport notes that a key's windows which end after a position get a record.
func (e *Engine[R, A]) outdateReport(key keyed.Key, position int64) {
	if e.shape.Kind == Session {
		if e.hasInputEnded {
			e.ends.Set(key, time.UnixMilli(position))
		}
		return
	}
	last, isReported := e.reports.Get(key)
	if isReported && position < last.Unchanged {
		e.reports.Set(key, report{Through: last.Through, Unchanged: position})
	}
	if e.hasInputEnded {
		e.awaitReport(key, e.grid.FirstEnd(position))
	}
}

func (e *Engine[R, A]) awaitReport(key keyed.Key, end int64) {
	e.ends.Set(e.id(key, end), time.UnixMilli(end))
}

// unlessReported wraps fire, so that a window which was reported is passed over or becomes a correction.
func (e *Engine[R, A]) unlessReported(fire FireFunc[A]) FireFunc[A] {
	return func(key keyed.Key, w Window, total A) error {
		if !e.mayBeReported || w.Timing != OnTime {
			return fire(key, w, total)
		}
		last, isReported := e.reports.Get(key)
		if isReported && w.End <= last.Unchanged {
			return nil
		}
		if isReported && w.End <= last.Through {
			w.Timing = Correction
		}
		return fire(key, w, total)
	}
}

// forgetReport is for a key whose reported windows are all over.
func (e *Engine[R, A]) forgetReport(key keyed.Key) {
	e.reports.Delete(key)
	e.mayBeReported = e.closed.IsSetForAny(e.task)
}

// ringReport takes a timer that [Engine.reportOpenWindows] has set, or one that follows from it.
func (e *Engine[R, A]) ringReport(id keyed.Key) error {
	if e.shape.Kind == Session {
		return e.reportSessions(id)
	}
	key, end := splitID(id)
	last, isReported := e.reports.Get(key)
	if isReported && end <= last.Unchanged {
		e.awaitReport(key, e.grid.FirstEnd(last.Unchanged)) // later windows may have changed, and have no timer yet
		return nil
	}
	if e.mustNotMerge && e.shape.overlaps() {
		e.awaitReport(key, end+e.grid.slide)
		return nil
	}
	if e.hasPanes() && !e.hasStrips {
		return e.reportQueue(key, end)
	}
	total, hasAny := e.peek(key, end)
	if !hasAny {
		return nil
	}
	if e.shape.overlaps() {
		e.awaitReport(key, end+e.grid.slide)
	}
	return e.reportWindow(key, end, total)
}

func (e *Engine[R, A]) reportWindow(key keyed.Key, end int64, total A) error {
	if e.shape.Early > 0 {
		e.early.Cancel(e.id(key, end))
	}
	err := e.fire(key, e.grid.window(end, OnTime), total)
	last, _ := e.reports.Get(key)
	through := max(last.Through, end)
	e.reports.Set(key, report{Through: through, Unchanged: end})
	e.closed.Set(key, time.UnixMilli(through+1)) // after the window's own timer
	e.mayBeReported = true
	return err
}

// reportQueue reports the window with that end, and all the later ones that share a pane with it. It reads each pane once,
// since merging each window's panes anew would take time by the square of their number.
func (e *Engine[R, A]) reportQueue(key keyed.Key, end int64) error {
	firstFrom, firstTo := e.grid.panes(end)
	tails := e.tailsOfPanes(key, firstFrom, firstTo)
	var added entry[A] // the total of the panes from firstTo until just before next
	next := firstTo
	hasReported := false
	for from, to := firstFrom, firstTo; from < firstTo; from, to = e.grid.panes(end) {
		for ; next < to; next++ {
			pane, _ := e.panes.Get(e.id(key, next))
			added = e.joined(added, pane)
		}
		whole := e.joined(tails[from-firstFrom], added)
		if whole.IsUsed {
			hasReported = true
			if err := e.reportWindow(key, end, whole.Total); err != nil {
				return err
			}
		}
		end += e.grid.slide
	}
	if hasReported {
		e.awaitReport(key, end)
	}
	return nil
}

// tailsOfPanes returns, for each pane from one number until just before another, the total of it and the later ones.
func (e *Engine[R, A]) tailsOfPanes(key keyed.Key, from, to int64) []entry[A] {
	q, _ := e.queues.Get(key)
	tails := make([]entry[A], to-from)
	var tail, newer entry[A]
	for number := to - 1; number >= from; number-- {
		pane, isStored := e.panes.Get(e.id(key, number))
		if isStored {
			tail = e.joined(pane, newer)
		}
		if !q.IsUsed || number >= q.Pivot { // a pane of the older part already includes the rest of that part
			newer = tail
		}
		tails[number-from] = tail
	}
	return tails
}

// joined returns a total of two, either of which may be unused. It shares nothing with them.
func (e *Engine[R, A]) joined(earlier, later entry[A]) (both entry[A]) {
	for _, part := range []entry[A]{earlier, later} {
		if part.IsUsed {
			e.mergeInto(&both.Total, both.IsUsed, part.Total)
			both.IsUsed = true
		}
	}
	return both
}

func (e *Engine[R, A]) reportSessions(key keyed.Key) error {
	sessions := e.editSessions(key)
	for i := range sessions {
		if err := e.endSession(key, &sessions[i], false); err != nil {
			return err
		}
	}
	return nil
}
