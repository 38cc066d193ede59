package stream

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"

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
	maxPanes    = 256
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
	// panes are in order of time, and none is empty, apart from current. That is the last record's, or nil.
	panes   []*heldPane[K, A]
	current *heldPane[K, A]
	// spare is an empty pane whose memory can be used again, or nil.
	spare *heldPane[K, A]
	// partials counts those of all the panes.
	partials int
	// resting is how many more records are sent alone.
	resting int
	// isMidChange says that a held total is being changed in place.
	isMidChange bool
	caution     *foldCaution

	// These are scratch space, which spares allocations.
	key   K
	trial heldPartial[K, A]
	ruler schema.Ruler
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
func (f *prefold[K, T, A]) alone() func(*T) { return retriable(f.caller, f.in.stream, f.sendAlone) }

// folding returns an operator that holds totals, for windows of that shape.
func (f *prefold[K, T, A]) folding(shape windowing.Shape) func(*T) {
	f.grid, f.isSession = shape.Grid(), shape.Kind == windowing.Session
	f.caution = program.Lasting((*program.Task)(f.task.public), func() *foldCaution { return new(foldCaution) })
	f.restIfCautious()
	f.caller.isBeyondRetry = f.loseRunIfMidChange
	f.task.folds = append(f.task.folds, f)
	return retriable(f.caller, f.in.stream, f.add)
}

func (f *prefold[K, T, A]) send(h *heldPartial[K, A]) error {
	return f.sender.send(f.in.keys.Append(f.task.encoded[:0], &h.key), h.at, &h.partial)
}

func (f *prefold[K, T, A]) sendAlone(record *T) {
	f.caller.begin(unsafe.Pointer(record))
	f.startTrial(f.in.keyOf(*record), record)
	f.caller.finish(f.send(&f.trial))
}

// startTrial makes f.trial the partial of one record.
func (f *prefold[K, T, A]) startTrial(key K, record *T) {
	f.trial = heldPartial[K, A]{key: key, at: f.task.timeOf(f.in.stream.node), partial: partial[A]{Records: 1}}
	f.addTo(&f.trial.Total, record)
}

// add folds a record into its key's total. It is on the path of every record, so the usual case has few calls.
func (f *prefold[K, T, A]) add(record *T) {
	at, p := f.task.at, f.current
	if p == nil || at < p.from || at >= p.to || f.isSession && at < p.due {
		if p = f.paneFor(at); p == nil {
			f.sendAlone(record)
			return
		}
	}

	f.caller.begin(unsafe.Pointer(record))
	f.key = f.in.keyOf(*record)
	hash := f.in.keys.Hash(&f.key)
	h := p.find(f.key, hash)
	switch {
	case h == nil:
		f.startTrial(f.key, record)
		f.caller.end()
		f.partials++
		p.records++
		f.keepWithinLimits(p, p.add(&f.trial, hash, f.in.keys))
		return
	case f.isAtomic:
		f.addTo(&h.Total, record)
	case f.isFlat:
		f.trial.Total = h.Total
		f.addTo(&f.trial.Total, record)
		h.Total = f.trial.Total
	default:
		f.isMidChange = true
		f.addTo(&h.Total, record)
		f.isMidChange = false
	}
	f.caller.end()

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

// isDueMeasuring spreads the cost of measuring a total over its records.
func isDueMeasuring(records int64) bool { return records&(records-1) == 0 || records%1024 == 0 }

// paneFor makes the pane of an event time the current one. It returns nil if such a record must be sent at once.
func (f *prefold[K, T, A]) paneFor(at int64) *heldPane[K, A] {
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
	byStart := func(p *heldPane[K, A], from int64) int { return cmp.Compare(p.from, from) }
	place, isHeld := slices.BinarySearchFunc(f.panes, from, byStart)
	if !isHeld && len(f.panes) == maxPanes {
		f.sendDue(math.MaxInt64)
		place = 0
	}
	if !isHeld {
		p := f.spare
		if p == nil {
			p = newHeldPane[K, A]()
		}
		p.from, p.to, p.due = from, to, due
		f.panes, f.spare = slices.Insert(f.panes, place, p), nil
	}
	f.current = f.panes[place]
	f.current.due = min(f.current.due, due)
	return f.current
}

func (f *prefold[K, T, A]) restIfCautious() {
	if f.resting == 0 && time.Now().Before(f.caution.until) {
		f.resting = restRecords
	}
}

// keepWithinLimits is called when a partial of a pane is new, or may have grown.
func (f *prefold[K, T, A]) keepWithinLimits(p *heldPane[K, A], h *heldPartial[K, A]) {
	bytes := 0
	if f.canGrow {
		bytes = f.sender.codec.Measure(&f.ruler, &h.partial)
		p.bytes += bytes
	}
	if bytes > maxPartialBytes || p.bytes > maxPaneBytes {
		f.sendPanes(func(other *heldPane[K, A]) bool { return other == p })
	}
	if f.partials < maxPartials {
		return
	}

	var records int64
	for _, held := range f.panes {
		records += held.records
	}
	isWorthless := records < maxPartials*5/4
	// Time moves on, so the other panes are less likely to get more records.
	keepsOwn := !isWorthless && len(p.held) < maxPartials*3/4
	f.sendPanes(func(other *heldPane[K, A]) bool { return other != p || !keepsOwn })
	if isWorthless {
		f.resting = restRecords
	}
}

func (f *prefold[K, T, A]) sendDue(watermark int64) {
	if len(f.panes) > 0 && f.panes[0].due <= watermark {
		f.sendPanes(func(p *heldPane[K, A]) bool { return p.due <= watermark })
	}
}

func (f *prefold[K, T, A]) sendPanes(isChosen func(*heldPane[K, A]) bool) {
	kept := f.panes[:0]
	for _, p := range f.panes {
		if !isChosen(p) {
			kept = append(kept, p)
			continue
		}
		if err := f.caller.try(func() error { return f.sendPartials(p) }); err != nil {
			f.loseRun(err)
		}
		f.partials -= len(p.held)
		p.empty()
		f.spare = p
	}
	clear(f.panes[len(kept):])
	f.panes, f.current = kept, nil
}

func (f *prefold[K, T, A]) sendPartials(p *heldPane[K, A]) error {
	for i := range p.held {
		if err := f.send(&p.held[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *prefold[K, T, A]) loseRunIfMidChange(err error) bool {
	if !f.isMidChange {
		return false
	}
	f.isMidChange = false
	f.caller.report(err, f.caller.showRecord())
	f.loseRun(err)
	return true
}

// loseRun is for a total that is damaged, or cannot be sent. Its records are gone, so only a rollback brings them back. They
// are then sent one by one, which lets the one that is at fault fail by itself.
func (f *prefold[K, T, A]) loseRun(cause error) {
	f.caution.until = time.Now().Add(cautionTime)
	n := f.caller.node
	(*program.Task)(f.task.public).Surroundings().LoseRun(fmt.Errorf("%s (%s) failed on a total of several records: %w", n.name, n.place, cause))
}
