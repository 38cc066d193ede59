package windowing

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/value"
)

// Records declares windows that keep their records, as a join needs. It holds no data, and all tasks share it.
//
// A record is stored once, in the list of its key and pane. What a window keeps as its total is the range of its panes.
type Records[R any] struct {
	ranges *Totals[struct{}, paneRange]
	lists  keyed.List[arrival[R]]
}

// A paneRange is a window's first and last pane with records.
type paneRange struct{ First, Last int64 }

func (r *paneRange) include(other paneRange) {
	r.First, r.Last = min(r.First, other.First), max(r.Last, other.Last)
}

// An arrival is a record, with its place among the key's.
type arrival[R any] struct {
	Record R
	// Restored is the checkpoint with which the record's run began, and Serial counts the task's records in that run.
	Restored, Serial int64
}

// NewRecords declares windows of a shape that has no [Shape.Problems]. Their states' names start with name.
func NewRecords[R any](name string, shape Shape) *Records[R] {
	ranges := NewTotals(name, shape, Fold[struct{}, paneRange]{Merge: (*paneRange).include})
	return &Records[R]{ranges, keep(ranges, keyed.NewList[arrival[R]](ranges.prefix+"records"))}
}

// States returns what the bolt must keep. Each is a topology.State.
func (d *Records[R]) States() []keyed.Declarer { return d.ranges.States() }

// A RecordEngine is an [Engine] for windows that keep their records.
type RecordEngine[R any] struct {
	lists   keyed.List[arrival[R]]
	ranges  *Engine[struct{}, paneRange]
	serial  int64
	idBytes []byte
}

// Open is [Totals.Open]. Fire may range over the records more than once, but only during its call. They are in order of
// arrival. What they refer to is shared with the state, and must not be changed.
func (d *Records[R]) Open(task *keyed.Task, fire FireFunc[iter.Seq[R]]) *RecordEngine[R] {
	e := &RecordEngine[R]{lists: d.lists}
	e.ranges = d.ranges.Open(task, func(key keyed.Key, w Window, panes paneRange) error {
		return fire(key, w, e.records(key, panes))
	})
	e.ranges.expire = e.expire
	return e
}

// Add is [Engine.Add]. The state keeps the record, so what that refers to must not change afterwards.
func (e *RecordEngine[R]) Add(key keyed.Key, at int64, record R) (isLate bool, err error) {
	isStored := false
	return e.ranges.place(key, at, func(panes *paneRange, isNew bool) error {
		pane := e.ranges.grid.Pane(e.ranges.position)
		if !isStored {
			isStored = true
			e.serial++
			e.lists.Append(e.id(key, pane), arrival[R]{record, key.Task.RestoredNumber(), e.serial})
		}
		e.ranges.mergeInto(panes, !isNew, paneRange{pane, pane})
		return nil
	})
}

// Ring is [Engine.Ring].
func (e *RecordEngine[R]) Ring(timer *flow.Timer) (isOwn bool, err error) {
	return e.ranges.Ring(timer)
}

// Advance is [Engine.Advance].
func (e *RecordEngine[R]) Advance(watermark time.Time) { e.ranges.Advance(watermark) }

// records reads a single pane from the state as it goes. Several must be in memory together, to be put in order.
func (e *RecordEngine[R]) records(key keyed.Key, panes paneRange) iter.Seq[R] {
	return func(yield func(R) bool) {
		arrivals := e.lists.All(e.id(key, panes.First))
		if panes.First != panes.Last {
			arrivals = slices.Values(e.sorted(key, panes))
		}
		for a := range arrivals {
			if !yield(a.Record) {
				return
			}
		}
	}
}

func (e *RecordEngine[R]) sorted(key keyed.Key, panes paneRange) (all []arrival[R]) {
	for pane := panes.First; pane <= panes.Last; pane++ {
		all = slices.AppendSeq(all, e.lists.All(e.id(key, pane)))
	}
	slices.SortFunc(all, func(a, b arrival[R]) int {
		return cmp.Or(cmp.Compare(a.Restored, b.Restored), cmp.Compare(a.Serial, b.Serial))
	})
	return all
}

// expire deletes the records that are in no later window than w.
func (e *RecordEngine[R]) expire(key keyed.Key, w Window, panes paneRange) {
	if e.ranges.shape.overlaps() {
		grid := e.ranges.grid
		nextFrom, _ := grid.panes(w.End + grid.slide)
		panes.Last = min(panes.Last, nextFrom-1)
	}
	for pane := panes.First; pane <= panes.Last; pane++ {
		e.lists.Clear(e.id(key, pane))
	}
}

// id returns the key of a pane's list. It is good until the next call.
func (e *RecordEngine[R]) id(key keyed.Key, pane int64) keyed.Key {
	e.idBytes = value.AppendInt(append(e.idBytes[:0], key.Bytes()...), pane)
	return key.WithBytes(e.idBytes)
}
