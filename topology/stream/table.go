package stream

import (
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream/internal/pack"
)

// A Table is rows by key, which a source keeps up to date, for [Lookup].
type Table[K comparable, V any] struct{ changes *Stream[Change[K, V]] }

// NewTable returns the table that a source fills. Each Lookup keeps the rows in its state, divided among its tasks, so the
// table may be larger than memory.
func NewTable[K comparable, V any](b *topology.Builder, id string, newSource func() TableSource[K, V]) *Table[K, V] {
	var asSource func() Source[Change[K, V]]
	if newSource != nil {
		asSource = func() Source[Change[K, V]] { return newSource() }
	}
	return &Table[K, V]{from(b, id, callSite(), asSource, true)}
}

// Parallelism sets the number of the source's tasks, which is 1 unless set. It returns t.
func (t *Table[K, V]) Parallelism(tasks int) *Table[K, V] {
	t.changes.Parallelism(tasks)
	return t
}

type tableRow[V any] struct {
	Value   V
	Version int64
}

// Lookup joins each record with the table's row for its key, as that is now. If there is none, join gets the zero V and
// false. No record is read until the table has been loaded.
func Lookup[K comparable, T, V, U any](in *Keyed[K, T], id string, table *Table[K, V], join func(record T, row V, found bool) U) *Stream[U] {
	n := in.head(id, callSite())
	n.needFunction(join == nil)
	recordLink := in.feed(n, "")
	table.feed(n, in.keys)
	rows := keyed.NewValue[tableRow[V]]("rows")
	mayBeQueried(n, in, rows, func(row tableRow[V]) V { return row.Value })

	out := newStream[U](n)
	n.runAsBolt([]topology.State{rows}, func(t *task) handler {
		k, c, next := newKeyedTask(t, in.keys), t.caller(n), output(t, out)
		record, change, result, recordStream := new(T), new(Change[K, V]), new(U), recordLink.stream()
		return handler{execute: func(tuple *flow.Tuple) error {
			if tuple.Stream().ID != recordStream {
				err := take(k, tuple, table.changes.codec, change)
				if err == nil {
					applyChange(rows, k.key, change)
				}
				return err
			}
			if err := take(k, tuple, in.stream.codec, record); err != nil {
				return err
			}
			row, found := rows.Get(k.key)
			if attempt(c, in.stream, record, func() error { *result = join(*record, row.Value, found); return nil }) {
				next(result)
			}
			return nil
		}}
	})
	return out
}

// feed sends each change to the task of a Lookup that owns its key, and each sweep to all its tasks.
func (t *Table[K, V]) feed(n *node, keys *pack.KeyCodec[K]) {
	in := t.changes
	in.needCodec(n)
	linkFor := func(side string, isSweep bool) *link {
		return &link{side: side, isBroadcast: isSweep, open: func(task *task, l *link) any {
			c, out := task.caller(n), newSender(task, l, in.codec)
			return eachRecord(c, in, func(change *Change[K, V], _ int64) error {
				if change.Sweep != isSweep {
					return nil
				}
				return out.send(keys.Append(task.encoded[:0], &change.Key), 0, change)
			})
		}}
	}
	n.read(in.node, linkFor("rows", false))
	n.read(in.node, linkFor("sweeps", true))
}

func applyChange[K comparable, V any](rows keyed.Value[tableRow[V]], key keyed.Key, change *Change[K, V]) {
	switch {
	case change.Sweep:
		for stored, row := range rows.All(key.Task) {
			if row.Version < change.Version {
				rows.Delete(stored)
			}
		}
	case change.Delete:
		rows.Delete(key)
	default:
		rows.Set(key, tableRow[V]{change.Value, change.Version})
	}
}
