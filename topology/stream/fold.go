package stream

import (
	"math"

	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology/stream/internal/pack"
)

// This file folds records into totals before the shuffle, so that a hot key costs one tuple for many records.

// A partial is the total of some records of one key, which are all in the same windows.
type partial[A any] struct {
	Total   A
	Records int64
}

// A folder holds totals that its task has yet to send.
type folder interface {
	flush()
	// firstEnd returns the end of the first window that awaits one of them.
	firstEnd() int64
}

// canHoldTotals reports whether c's task is told of each watermark and barrier, on the goroutine that runs its operators.
// A concurrent map's is not, and neither is an ordinary source's.
func (c *component) canHoldTotals() bool { return !c.head.isOrdinary && c.head.role != relayRole }

const (
	// maxPartials is how many totals a task holds for one operator. They should fit in the processor's cache.
	maxPartials = 16 << 10
	// restRecords is for how many records a task stops folding, when a full table has saved it less than a fifth of them.
	restRecords = 16 * maxPartials
)

// A prefold is the sending end of a link that carries partials.
type prefold[K comparable, T, A any] struct {
	task   *task
	caller *caller
	in     *Keyed[K, T]
	addTo  func(total *A, record T)
	sender *sender[partial[A]]
	// grid is nil if each record is sent alone.
	grid *windowing.Grid

	// places has the place in held of each key's pane.
	places map[paneOf[K]]int
	held   []heldPartial[K, A]
	// records counts those in held, and earliestEnd is the first end of their windows.
	records, earliestEnd int64
	// resting is how many more records are sent alone.
	resting int
	// trial is scratch space, in which a total is changed before it counts.
	trial heldPartial[K, A]
}

type paneOf[K comparable] struct {
	key  K
	pane int64
}

type heldPartial[K comparable, A any] struct {
	key K
	at  int64
	partial[A]
}

func newPrefold[K comparable, T, A any](t *task, l *link, in *Keyed[K, T], add func(*A, T), codec *pack.Codec[partial[A]]) *prefold[K, T, A] {
	return &prefold[K, T, A]{
		task: t, caller: t.caller(l.to), in: in, addTo: add, sender: newSender(t, l, codec),
		places: map[paneOf[K]]int{}, earliestEnd: math.MaxInt64,
	}
}

func (f *prefold[K, T, A]) send(h *heldPartial[K, A]) error {
	return f.sender.send(f.in.keys.Append(f.task.encoded[:0], &h.key), h.at, &h.partial)
}

// sendAlone sends the total of one record.
func (f *prefold[K, T, A]) sendAlone(record *T) {
	attempt(f.caller, f.in.stream, record, func() error {
		f.trial = heldPartial[K, A]{key: f.in.keyOf(*record), at: f.task.timeOf(f.in.stream.node), partial: partial[A]{Records: 1}}
		f.addTo(&f.trial.Total, *record)
		return f.send(&f.trial)
	})
}

func (f *prefold[K, T, A]) add(record *T) {
	t := f.task
	end := f.grid.FirstEnd(t.at)
	// Holding a record that the watermark may have passed could make it miss a window.
	if f.resting > 0 || t.isIdle || end <= t.watermark {
		f.resting = max(f.resting-1, 0)
		f.sendAlone(record)
		return
	}
	pane := f.grid.Pane(t.at)
	if !attempt(f.caller, f.in.stream, record, func() error { f.hold(pane, record); return nil }) {
		return
	}
	f.records++
	f.earliestEnd = min(f.earliestEnd, end)
	if len(f.held) < maxPartials {
		return
	}
	if f.records < maxPartials*5/4 {
		f.resting = restRecords
	}
	f.flush()
}

// hold adds a record to its key's total. It changes nothing if the user's functions panic.
func (f *prefold[K, T, A]) hold(pane int64, record *T) {
	id := paneOf[K]{f.in.keyOf(*record), pane}
	place, isHeld := f.places[id]
	if !isHeld {
		f.trial = heldPartial[K, A]{key: id.key, at: f.task.at, partial: partial[A]{Records: 1}}
		f.addTo(&f.trial.Total, *record)
		f.places[id] = len(f.held)
		f.held = append(f.held, f.trial)
		return
	}
	h := &f.held[place]
	f.trial.Total = h.Total
	f.addTo(&f.trial.Total, *record)
	h.Total = f.trial.Total
	h.Records++
}

func (f *prefold[K, T, A]) firstEnd() int64 { return f.earliestEnd }

func (f *prefold[K, T, A]) flush() {
	for i := range f.held {
		h := &f.held[i]
		if err := f.send(h); err != nil {
			f.caller.persist(err, f.sender.codec.Show(&h.partial), func() error { return f.send(h) }, f.task.catchers[""])
		}
	}
	clear(f.places)
	clear(f.held)
	f.held, f.records, f.earliestEnd = f.held[:0], 0, math.MaxInt64
}
