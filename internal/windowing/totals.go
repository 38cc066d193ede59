package windowing

import (
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/schema"
)

// How the names of three timers end.
const (
	earlyName     = "early"
	clockEndsName = "clock-ends"
	closedName    = "closed"
)

// A Fold makes a total of type A from records of type R. A total starts as the zero A.
type Fold[R, A any] struct {
	// Add folds a record into a total.
	Add func(total *A, record R)
	// TryAdd takes the place of Add for a fold that can fail, and cannot go with Merge. A failure in the record's first
	// window edits no state.
	TryAdd func(total A, record R) (A, error)
	// Merge, unless nil, folds another total into a total. Each has at least one record, and Merge may keep or change
	// other. Its result must not depend on how records are divided among totals, or on their order.
	Merge func(total *A, other A)
}

// Totals declares windows that keep a total. It holds no data, and all tasks share it.
type Totals[R, A any] struct {
	shape Shape
	fold  Fold[R, A]
	// codec is nil if A cannot be stored, which the states' declarations then report.
	codec  *schema.Codec[A]
	states []keyed.Declarer
	// prefix starts the name of each state.
	prefix string

	// ends ring when a window ends, and again when it stops taking late records. Windows by the clock use clockEnds,
	// and ends only to be reported at the end of the input.
	ends, clockEnds, early keyed.Timer
	// closed and kept are set by the end of the input. For each key, closed has the end of the last window that it has
	// fired, and kept takes the place of ends for a window that awaits late records.
	closed, kept   keyed.Timer
	reports        keyed.Value[report]
	counts         keyed.Value[int64]
	windows, panes keyed.Value[entry[A]]
	queues         keyed.Value[queue[A]]
	sessions       keyed.Value[sessionList[A]]
	// strips take the place of panes and queues, if hasStrips.
	strips    keyed.Value[strip[A]]
	hasStrips bool
}

// An entry is the total of a window or of a pane. It is stored under its key, followed by the window's end or the pane's number.
type entry[A any] struct {
	Total A
	// IsUsed is false only for an entry that has just been made, and for the mark of a window that was given up.
	IsUsed bool
	// IsQueued says that a pane has been taken into its key's [queue].
	IsQueued bool
}

// NewTotals declares windows of a shape that has no [Shape.Problems]. Their states' names start with name.
func NewTotals[R, A any](name string, shape Shape, fold Fold[R, A]) *Totals[R, A] {
	prefix := name + "." + shape.String() + "."
	d := &Totals[R, A]{shape: shape, fold: fold, prefix: prefix}
	d.codec, _ = schema.For[A]()

	// The early timer is always kept, so that new code may start or stop asking for early results.
	d.early = keep(d, keyed.NewTimer(prefix+earlyName, keyed.ByClock))
	if shape.Kind == Counted {
		d.counts = keep(d, keyed.NewValue[int64](prefix+"counts"))
	} else {
		d.ends = keep(d, keyed.NewTimer(prefix+"ends", keyed.ByEventTime))
	}
	if shape.hasClosings() {
		d.closed = keep(d, keyed.NewLastingTimer(prefix+closedName))
	}
	if shape.hasReports() {
		d.closed = keep(d, keyed.NewTimer(prefix+closedName, keyed.ByClock))
		d.reports = keep(d, keyed.NewValue[report](prefix+"reports"))
	}
	if shape.Lateness > 0 {
		d.kept = keep(d, keyed.NewLastingTimer(prefix+"kept"))
	}
	if shape.isByClock() {
		d.clockEnds = keep(d, keyed.NewTimer(prefix+clockEndsName, keyed.ByClock))
	}
	switch {
	case shape.Kind == Session:
		d.sessions = keep(d, keyed.NewValue[sessionList[A]](prefix+"sessions"))
	case d.hasPanes() && shape.panesInWindow() <= maxStripPanes:
		d.strips, d.hasStrips = keep(d, keyed.NewValue[strip[A]](prefix+"strips")), true
		d.windows = keep(d, keyed.NewValue[entry[A]](prefix+"ended"))
	case d.hasPanes():
		d.panes = keep(d, keyed.NewValue[entry[A]](prefix+"panes"))
		d.queues = keep(d, keyed.NewValue[queue[A]](prefix+"queues"))
		d.windows = keep(d, keyed.NewValue[entry[A]](prefix+"ended"))
	default:
		d.windows = keep(d, keyed.NewValue[entry[A]](prefix+"totals"))
	}
	return d
}

func keep[R, A any, S keyed.Declarer](d *Totals[R, A], state S) S {
	d.states = append(d.states, state)
	return state
}

// WithFold returns the same windows with one task's own functions. Fold must have a Merge if and only if d's has.
func (d *Totals[R, A]) WithFold(fold Fold[R, A]) *Totals[R, A] {
	own := *d
	own.fold = fold
	return &own
}

func (d *Totals[R, A]) hasPanes() bool { return d.shape.overlaps() && d.fold.Merge != nil }

// States returns what the bolt must keep. Each is a topology.State.
func (d *Totals[R, A]) States() []keyed.Declarer { return d.states }
