package stream

import (
	"fmt"
	"math"
	"runtime/debug"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/windowing"
)

// This file folds records into totals before the shuffle, so that a hot key costs one tuple for many records.

// A folder holds totals that its task has yet to send.
type folder interface {
	// sendDue sends those that must go before a watermark does.
	sendDue(watermark int64)
}

// canHoldTotals reports whether c's task is told of each watermark and barrier, on the goroutine that runs its operators.
// A concurrent map's is not, and neither is an ordinary source's.
func (c *component) canHoldTotals() bool { return !c.head.isOrdinary && c.head.role != relayRole }

// What a task holds at most, for one operator. The totals should fit in the processor's cache.
const (
	maxPartials = 16 << 10
	// A pane is sent once its totals refer to maxPaneBytes, or one of them to maxPartialBytes.
	maxPaneBytes    = 1 << 20
	maxPartialBytes = 64 << 10
)

const (
	// restRecords is for how many records a task stops folding, when full tables have saved it less than a fifth of them.
	restRecords = 16 * maxPartials
	// cautionTime is for how long it stops after a failure that has cost a rollback.
	cautionTime = 10 * time.Minute
)

// A prefold is the sending end of a link that carries partials.
type prefold[K comparable, T, A any] struct {
	task   *task
	caller *caller
	in     *Keyed[K, T]
	addTo  func(total *A, record *T)
	sender *sender[partial[A]]
	// A panic in addTo may leave half a change in a total that is not atomic. A flat one is therefore changed in a copy.
	isAtomic, isFlat bool
	canGrow          bool

	// grid is nil if each record is sent alone.
	grid      *windowing.Grid
	isSession bool
	// None of the panes is empty, apart from current. That is the last record's, or nil.
	panes   paneList[K, heldPartial[A]]
	current *pane[K, heldPartial[A]]
	// partials counts those of all the panes.
	partials int
	// resting is how many more records are sent alone.
	resting int
	// isMidChange says that what is held is being changed in place, so that after a panic the record cannot be tried again.
	isMidChange bool
	caution     *foldCaution

	// These are scratch space, which spares allocations.
	key   K
	trial entry[K, heldPartial[A]]
	ruler schema.Ruler
}

// A heldPartial has yet to be sent.
type heldPartial[A any] struct {
	// at is the time of the first record.
	at int64
	partial[A]
}

// A foldCaution outlives its task's runs.
type foldCaution struct{ until time.Time }

func newPrefold[K comparable, T, A, V any](t *task, l *link, o *totals[K, T, A, V]) *prefold[K, T, A] {
	return &prefold[K, T, A]{
		task: t, caller: t.caller(l.to), in: o.in, addTo: o.fold.add, sender: newSender(t, l, o.partials),
		isAtomic: o.fold.isAtomic, isFlat: o.partials.IsFlat(), canGrow: !o.partials.IsFixed(),
	}
}

// alone returns an operator that sends a total for each record.
func (f *prefold[K, T, A]) alone() operator[T] { return eachRecord(f.caller, f.in.stream, f.sendAlone) }

// folding returns an operator that holds totals, for windows of that shape.
func (f *prefold[K, T, A]) folding(shape windowing.Shape) operator[T] {
	f.grid, f.isSession = shape.Grid(), shape.Kind == windowing.Session
	f.caution = program.Lasting((*program.Task)(f.task.public), func() *foldCaution { return new(foldCaution) })
	f.restIfCautious()
	f.task.folds = append(f.task.folds, f)
	return newOperator(f.caller, f.in.stream, f.addAll, passNothing[T])
}

func (f *prefold[K, T, A]) send(e *entry[K, heldPartial[A]]) error {
	return f.sender.send(f.in.keys.Append(f.task.encoded[:0], &e.key), e.value.at, &e.value.partial)
}

func (f *prefold[K, T, A]) sendAlone(record *T, at int64) error {
	f.startTrial(f.in.keyOf(*record), record, at)
	return f.send(&f.trial)
}

// startTrial makes f.trial the partial of one record.
func (f *prefold[K, T, A]) startTrial(key K, record *T, at int64) {
	f.trial.key, f.trial.value = key, heldPartial[A]{at: at, partial: partial[A]{Records: 1}}
	f.addTo(&f.trial.value.Total, record)
}

// addAll is the [work] of folding each record into its key's total. It is on the path of every record, so the usual case has few calls.
func (f *prefold[K, T, A]) addAll(records []T, times []int64) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = f.afterPanic(&panicError{cause, debug.Stack()}, &records[f.caller.place], times[f.caller.place])
		}
	}()
	for i := range records {
		f.caller.place = i
		record, at, p := &records[i], times[i], f.current
		if p == nil || at < p.from || at >= p.to || f.isSession && at < p.due {
			p = f.paneFor(at)
		}
		if p == nil {
			if err := f.sendAlone(record, at); err != nil {
				return err
			}
			continue
		}

		f.key = f.in.keyOf(*record)
		hash := f.in.keys.Hash(&f.key)
		found := p.find(f.key, hash)
		if found == nil {
			f.startTrial(f.key, record, at)
			f.partials++
			p.records++
			f.keepWithinLimits(p, &p.add(&f.trial, hash, f.in.keys).value)
			continue
		}

		h := &found.value
		switch {
		case f.isAtomic:
			f.addTo(&h.Total, record)
		case f.isFlat:
			f.trial.value.Total = h.Total
			f.addTo(&f.trial.value.Total, record)
			h.Total = f.trial.value.Total
		default:
			f.isMidChange = true
			f.addTo(&h.Total, record)
			f.isMidChange = false
		}
		h.Records++
		p.records++
		if f.isSession {
			last := max(h.at+h.SpanMillis, at)
			h.at = min(h.at, at)
			h.SpanMillis = last - h.at
		}
		if f.canGrow && isDueMeasuring(h.Records) {
			f.keepWithinLimits(p, h)
		}
	}
	return nil
}

// isDueMeasuring spreads the cost of measuring a total over its records.
func isDueMeasuring(records int64) bool { return records&(records-1) == 0 || records%1024 == 0 }

// paneFor makes the pane of an event time the current one. It returns nil if such a record must be sent at once.
func (f *prefold[K, T, A]) paneFor(at int64) *pane[K, heldPartial[A]] {
	due := f.grid.FirstEnd(at)
	if f.isSession {
		due = at + 1 // the record may lengthen any session that ends after it
	}
	// Holding a record that the watermark may have passed could make it miss a window.
	if f.task.isIdle || due <= f.task.watermark {
		return nil
	}
	if f.resting > 0 {
		f.resting--
		f.restIfCautious()
		return nil
	}

	from, to := f.grid.PaneBounds(at)
	f.current = f.panes.open(from, to, due)
	if f.current == nil {
		f.sendDue(math.MaxInt64)
		f.current = f.panes.open(from, to, due)
	}
	f.current.due = min(f.current.due, due)
	return f.current
}

func (f *prefold[K, T, A]) restIfCautious() {
	if f.resting == 0 && time.Now().Before(f.caution.until) {
		f.resting = restRecords
	}
}

// keepWithinLimits is called when a partial of a pane is new, or may have grown.
func (f *prefold[K, T, A]) keepWithinLimits(p *pane[K, heldPartial[A]], h *heldPartial[A]) {
	bytes := 0
	if f.canGrow {
		f.isMidChange = true // measuring may call the total's own methods
		bytes = f.sender.codec.Measure(&f.ruler, &h.partial)
		f.isMidChange = false
		p.bytes += bytes
	}
	if bytes > maxPartialBytes || p.bytes > maxPaneBytes {
		f.sendPanes(func(other *pane[K, heldPartial[A]]) bool { return other == p })
	}
	if f.partials < maxPartials {
		return
	}

	var records int64
	for _, held := range f.panes.all {
		records += held.records
	}
	isWorthless := records < maxPartials*5/4
	// Time moves on, so the other panes are less likely to get more records.
	keepsOwn := !isWorthless && len(p.entries) < maxPartials*3/4
	f.sendPanes(func(other *pane[K, heldPartial[A]]) bool { return other != p || !keepsOwn })
	if isWorthless {
		f.resting = restRecords
	}
}

func (f *prefold[K, T, A]) sendDue(watermark int64) {
	if len(f.panes.all) > 0 && f.panes.all[0].due <= watermark {
		f.sendPanes(func(p *pane[K, heldPartial[A]]) bool { return p.due <= watermark })
	}
}

func (f *prefold[K, T, A]) sendPanes(isChosen func(*pane[K, heldPartial[A]]) bool) {
	f.panes.removeIf(func(p *pane[K, heldPartial[A]]) bool {
		if !isChosen(p) {
			return false
		}
		if err := f.caller.try(func() error { return f.sendPartials(p) }); err != nil {
			f.loseRun(err)
		}
		f.partials -= len(p.entries)
		return true
	})
	f.current = nil
}

func (f *prefold[K, T, A]) sendPartials(p *pane[K, heldPartial[A]]) error {
	for i := range p.entries {
		if err := f.send(&p.entries[i]); err != nil {
			return err
		}
	}
	return nil
}

// afterPanic returns the error of a record that has panicked while it was folded.
//
// The fault may lie with the total. Reduce takes a total's first record unseen, and a bad one then fails each record
// that follows it. So a record that can be folded without that total is tried again, and sent alone. The key's task has the
// window's earlier records, and judges both against those.
func (f *prefold[K, T, A]) afterPanic(crash *panicError, record *T, at int64) error {
	if f.isMidChange {
		f.isMidChange = false
		f.caller.report(crash, f.in.stream.show(record))
		f.loseRun(crash)
		return nil // the rollback brings the records back
	}
	if f.failsByItself(record, at) {
		return crash
	}
	f.sendDue(math.MaxInt64)
	f.resting = restRecords
	return fmt.Errorf("it could not join a subtotal, and is sent alone: %w", crash)
}

// failsByItself reports whether a record panics even in a total that has nothing but copies of it.
func (f *prefold[K, T, A]) failsByItself(record *T, at int64) bool {
	err := f.caller.try(func() error {
		f.startTrial(f.in.keyOf(*record), record, at)
		f.addTo(&f.trial.value.Total, record)
		return nil
	})
	return err != nil
}

// loseRun is for a total that is damaged, or cannot be sent. Its records are gone, so only a rollback brings them back. They
// are then sent one by one, which lets the one that is at fault fail by itself.
func (f *prefold[K, T, A]) loseRun(cause error) {
	f.caution.until = time.Now().Add(cautionTime)
	n := f.caller.node
	(*program.Task)(f.task.public).Surroundings().LoseRun(fmt.Errorf("%s (%s) failed on a total of several records: %w", n.name, n.place, cause))
}
