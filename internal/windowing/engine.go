package windowing

import (
	"math"
	"strings"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/value"
)

// noWatermark is before every position, with room to subtract from it.
const noWatermark = math.MinInt64 / 2

// A FireFunc is given a key's window with its contents, which it may keep and change. The key is good only during the call.
// Its error is returned by the call that fired the window. State has then been edited, so the run must end: see [Guard].
type FireFunc[A any] func(key keyed.Key, w Window, contents A) error

// An Engine is one instance's windows. Its methods are for the task's goroutine, and a [FireFunc] must not call them.
//
// A key's bytes are any that tell it from the others, and must decide its hash. The engine copies them.
type Engine[R, A any] struct {
	*Totals[R, A]
	task *keyed.Task
	grid *Grid
	fire FireFunc[A]
	// expire, unless nil, is told of each window that will never fire again.
	expire func(key keyed.Key, w Window, total A)

	// heard is the bolt's watermark, and watermark that of the record in hand's key. Both stay noWatermark unless the
	// windows go by event time.
	heard, watermark int64
	// expired is the position up to which that key's windows take no more records.
	expired int64
	// A key's watermark is later while an earlier end of the input may have closed its windows. See ending.go.
	mayBeClosed bool
	// It is also later while heard is before restoredHighest: a retry then holds the task back, and the key may have
	// come from a task that had got further.
	restoredHighest int64
	restoredAt      func(hash uint64) (micros int64)
	// clock is the latest time that was read or has rung, so that the clock never seems to go back.
	clock int64
	// These are for windows by the clock. See reports.go.
	hasInputEnded, mayBeReported bool
	// mustNotMerge is set while a timer is given up, for which the user's Merge may be to blame. See givenup.go.
	mustNotMerge bool
	// endTimer is ends or clockEnds.
	endTimer keyed.Timer
	// position is that of the record in hand, and span how much further a partial total's records reach.
	position, span int64

	// These are scratch space. A total on the stack would move to the heap when the fold is given its address.
	idBytes, encoded []byte
	trial            entry[A]
	merged           A
}

// A step folds the record in hand, or a partial total, into a total. IsNew says that this is still zero.
// It can fail only if the fold has TryAdd.
type step[A any] func(total *A, isNew bool) error

// Open starts an instance on a task that keeps d's states. See [TaskOf].
func (d *Totals[R, A]) Open(task *keyed.Task, fire FireFunc[A]) *Engine[R, A] {
	e := &Engine[R, A]{Totals: d, task: task, grid: d.shape.Grid(), fire: fire, heard: noWatermark, endTimer: d.ends}
	e.setWatermark(noWatermark)
	e.mayBeClosed = d.shape.hasClosings() && task.RestoredNumber() > 0
	highest, at := task.RestoredWatermarks()
	e.restoredHighest, e.restoredAt = positionOf(highest), at
	if d.shape.isByClock() {
		e.endTimer = d.clockEnds
	}
	if d.shape.hasReports() {
		e.fire = e.unlessReported(fire)
		e.mayBeReported = task.RestoredNumber() > 0 && d.closed.IsSetForAny(task)
	}
	task.WhenGivenUp(e.giveUp)
	return e
}

// Add puts a record into its windows. At is its event time in Unix milliseconds, and is not read by other windows. A
// record is late, and changes nothing, if none of its windows still takes records.
//
// Add fires the windows that the record corrects, or completes by count. It allocates only for a new pane or window.
func (e *Engine[R, A]) Add(key keyed.Key, at int64, record R) (isLate bool, err error) {
	e.span = 0
	if e.fold.TryAdd != nil {
		return e.place(key, at, func(total *A, _ bool) (err error) {
			*total, err = e.fold.TryAdd(*total, record)
			return err
		})
	}
	return e.place(key, at, func(total *A, _ bool) error {
		e.fold.Add(total, record)
		return nil
	})
}

// AddPartial is [Engine.Add] for the total of some records of one key and one [Grid.Pane], as a sender has folded them. At
// is the time of any of them. In a session it is the first, and the last is span later. The fold needs Merge. In a window by
// count, the total counts as one record.
//
// The results are those that the records would give one by one, as long as the total is sent before the sender's watermark
// reaches the [Grid.FirstEnd] of at, or in a session passes at.
func (e *Engine[R, A]) AddPartial(key keyed.Key, at, span int64, partial A) (isLate bool, err error) {
	e.span = span
	return e.place(key, at, func(total *A, isNew bool) error {
		e.mergeInto(total, !isNew, partial)
		return nil
	})
}

// IsAhead reports whether none of the windows of an event time has ended, for any key, and whether all can be stored.
func (e *Engine[R, A]) IsAhead(at int64) bool {
	return !e.mayBeClosed && e.grid.FirstEnd(at) > max(e.heard, e.restoredHighest) && earliestPane <= at && at < latestPane
}

func (e *Engine[R, A]) place(key keyed.Key, at int64, apply step[A]) (isLate bool, err error) {
	switch {
	case e.shape.Kind == Counted:
		return false, e.count(key, apply)
	case !e.shape.ByEventTime:
		e.clock = max(e.clock, time.Now().UnixMilli())
		at = e.clock
		if e.mayBeReported || e.hasInputEnded {
			e.outdateReport(key, at)
		}
	case e.heard < e.restoredHighest || e.mayBeClosed:
		e.findWatermarkOf(key)
	}
	return e.placeAt(key, at, apply)
}

func (e *Engine[R, A]) setWatermark(position int64) {
	e.watermark, e.expired = position, position-e.shape.Lateness
}

// findWatermarkOf is for a key whose windows may have got further than the task's watermark.
func (e *Engine[R, A]) findWatermarkOf(key keyed.Key) {
	reached := e.heard
	if e.heard < e.restoredHighest {
		reached = max(reached, positionOf(e.restoredAt(key.Hash)))
	}
	e.setWatermark(reached)
	if e.mayBeClosed {
		e.applyClosing(key)
	}
}

// positionOf converts a watermark that was stored.
func positionOf(micros int64) int64 {
	if micros <= 0 {
		return noWatermark
	}
	return flow.Watermark{Micros: micros}.Time().UnixMilli()
}

func (e *Engine[R, A]) placeAt(key keyed.Key, position int64, apply step[A]) (isLate bool, err error) {
	e.position = position
	switch {
	case e.shape.Kind == Session:
		return e.addToSession(key, position, apply)
	case e.hasPanes():
		return e.addToPane(key, position, apply)
	default:
		return e.addDirectly(key, position, apply)
	}
}

// count places a record by the number of its key's earlier ones, and fires the window that it completes.
func (e *Engine[R, A]) count(key keyed.Key, apply step[A]) error {
	position, _ := e.counts.Get(key)
	if _, err := e.placeAt(key, position, apply); err != nil {
		return err
	}
	end := position + 1
	if end == e.shape.Length && !e.shape.overlaps() {
		e.counts.Delete(key) // nothing of the key is left, so it can start from 0 again
	} else {
		e.counts.Set(key, end)
	}
	if end%e.shape.Slide != 0 {
		return nil
	}
	return e.endWindow(key, end)
}

// Ring deals with a timer that has come due, and reports whether it was one of these windows'.
func (e *Engine[R, A]) Ring(timer *flow.Timer) (isOwn bool, err error) {
	purpose, isOwn := strings.CutPrefix(timer.Name, e.prefix)
	if !isOwn {
		return false, nil
	}
	isEarly := purpose == earlyName
	if isEarly && e.shape.Early == 0 {
		return true, nil // an earlier program set it
	}
	key, at := keyed.NewKey(e.task, timer.Hash, timer.Key), timer.At.UnixMilli()
	switch {
	case purpose == closedName && e.shape.ByEventTime:
		return true, nil // the watermark has caught up with the key
	case purpose == closedName:
		e.forgetReport(key)
		return true, nil
	case purpose == clockEndsName:
		e.clock = max(e.clock, at)
	case !isEarly && e.shape.isByClock():
		return true, e.ringReport(key)
	}
	if e.shape.Kind == Session {
		return true, e.ringSessions(key, at, isEarly, e.isCutShort(timer))
	}
	return true, e.ringWindow(key, at, isEarly, e.isCutShort(timer))
}

func (e *Engine[R, A]) ringSessions(key keyed.Key, at int64, isEarly, isCutShort bool) error {
	switch {
	case isEarly:
		return e.fireSessionsEarly(key)
	case isCutShort && e.shape.Lateness > 0:
		return e.keepSessions(key, at)
	case isCutShort:
		e.noteClosing(key, at)
	}
	return e.endSessions(key, at)
}

func (e *Engine[R, A]) ringWindow(id keyed.Key, at int64, isEarly, isCutShort bool) error {
	key, end := splitID(id)
	switch {
	case isEarly:
		return e.fireEarly(key, end)
	case at > end && isCutShort:
		e.kept.Set(id, time.UnixMilli(at))
		return nil
	case at > end:
		e.forgetWindow(key, end)
		return nil
	case isCutShort:
		e.noteClosing(key, end)
	}
	return e.endWindow(key, end)
}

// Advance takes the bolt's watermark. The timers up to it have rung, or will before the next record.
func (e *Engine[R, A]) Advance(watermark time.Time) {
	if e.shape.ByEventTime {
		e.heard = max(e.heard, watermark.UnixMilli())
		e.setWatermark(e.heard)
		e.mayBeClosed = e.mayBeClosed && e.closed.IsSetForAny(e.task)
	} else if e.shape.isByClock() && !watermark.Before(endOfInput) {
		e.reportOpenWindows()
	}
}

// endWindow fires a window that has ended just now. It is not for sessions.
func (e *Engine[R, A]) endWindow(key keyed.Key, end int64) error {
	if e.shape.Early > 0 {
		e.early.Cancel(e.id(key, end))
	}
	if e.hasStrips {
		return e.endWindowOfStrip(key, end)
	}
	if e.hasPanes() {
		return e.endWindowOfPanes(key, end)
	}
	return e.endDirectWindow(key, end)
}

// peek returns a copy of an open window's total, and whether it has any record.
func (e *Engine[R, A]) peek(key keyed.Key, end int64) (total A, hasAny bool) {
	switch {
	case e.mustNotMerge:
	case e.hasStrips:
		s, _ := e.strips.Get(key)
		total, hasAny = e.mergeStrip(&s, end)
	case e.hasPanes():
		q, _ := e.queues.Get(key)
		total, hasAny = e.mergePanes(key, q, end)
	default:
		stored, _ := e.windows.Get(e.id(key, end))
		total, hasAny = e.clone(stored.Total), stored.IsUsed
	}
	return total, hasAny
}

func (e *Engine[R, A]) fireEarly(key keyed.Key, end int64) error {
	total, hasAny := e.peek(key, end)
	if !hasAny {
		return nil
	}
	return e.fire(key, e.grid.window(end, Early), total)
}

// noteChange sees to it that an early timer rings, if the shape has early results.
func (e *Engine[R, A]) noteChange(id keyed.Key) {
	if e.shape.Early == 0 {
		return
	}
	if _, isSet := e.early.When(id); !isSet {
		e.early.Set(id, time.Now().Add(time.Duration(e.shape.Early)*time.Millisecond))
	}
}

// awaitEnd sets the timer of a window's end. A window by count needs none.
func (e *Engine[R, A]) awaitEnd(key keyed.Key, end int64) {
	if e.shape.Kind != Counted {
		e.endTimer.Set(e.id(key, end), time.UnixMilli(end))
	}
}

// id returns the key of one of a key's windows or panes. It is good until the next call.
func (e *Engine[R, A]) id(key keyed.Key, number int64) keyed.Key {
	e.idBytes = value.AppendInt(append(e.idBytes[:0], key.Bytes()...), number)
	return key.WithBytes(e.idBytes)
}

// splitID reverses [Engine.id].
func splitID(id keyed.Key) (key keyed.Key, number int64) {
	all := id.Bytes()
	size := len(all) - value.IntSize
	return id.WithBytes(all[:size]), value.Value(all[size:]).Int()
}

// mergeInto folds a copy of other into a total. If that has no record yet it becomes the copy, so that the zero A need
// not be neutral to Merge.
func (e *Engine[R, A]) mergeInto(total *A, hasAny bool, other A) {
	if hasAny {
		e.fold.Merge(total, e.clone(other))
	} else {
		*total = e.clone(other)
	}
}

// clone returns a total that shares nothing with the original.
func (e *Engine[R, A]) clone(total A) A {
	if e.codec.IsFlat() {
		return total
	}
	return e.recode(total)
}

// recode is apart from clone, so that a flat total stays off the heap. It panics as the state does for what cannot be stored.
func (e *Engine[R, A]) recode(total A) (copied A) {
	var err error
	e.encoded, err = e.codec.Append(e.encoded[:0], &total)
	if err == nil {
		err = e.codec.Decode(e.encoded, &copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}
