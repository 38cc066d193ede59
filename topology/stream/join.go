package stream

import (
	"iter"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

// InnerJoin makes a record of each pair of a left and a right record that share a key and a window, when the window ends. One
// key's right records of one window must fit in memory.
func InnerJoin[K comparable, L, R, U any](left *Keyed[K, L], right *Keyed[K, R], id string, over window.Spec, join func(L, R) U) *Stream[U] {
	out := joinWindows(left, right, id, callSite(), over, unmatched{}, func(l *L, r *R) U { return join(*l, *r) })
	out.node.needFunction(join == nil)
	return out
}

// LeftJoin is [InnerJoin], and also calls join with nil for each left record that has no right one.
func LeftJoin[K comparable, L, R, U any](left *Keyed[K, L], right *Keyed[K, R], id string, over window.Spec, join func(L, *R) U) *Stream[U] {
	out := joinWindows(left, right, id, callSite(), over, unmatched{left: true}, func(l *L, r *R) U { return join(*l, r) })
	out.node.needFunction(join == nil)
	return out
}

// FullJoin is [InnerJoin], and also calls join with nil for the other side of each record that has none.
func FullJoin[K comparable, L, R, U any](left *Keyed[K, L], right *Keyed[K, R], id string, over window.Spec, join func(*L, *R) U) *Stream[U] {
	out := joinWindows(left, right, id, callSite(), over, unmatched{left: true, right: true}, join)
	out.node.needFunction(join == nil)
	return out
}

// unmatched says which sides' records give a result even without a partner.
type unmatched struct{ left, right bool }

// A pair is a join's two records. In a window's state, and for one that is unmatched, one of them is nil.
type pair[L, R any] struct {
	Left  *L
	Right *R
}

// A joining is what the two kinds of join share.
type joining[K comparable, L, R, U any] struct {
	node     *node
	left     *Keyed[K, L]
	right    *Keyed[K, R]
	leftLink *link
	// pairs is no stream. It only shows a pair on which the user's function has failed.
	pairs *Stream[pair[L, R]]
	out   *Stream[U]
}

func newJoining[K comparable, L, R, U any](left *Keyed[K, L], right *Keyed[K, R], id, place string) *joining[K, L, R, U] {
	n := left.head(id, place)
	n.needSameTiming(left.stream.node, right.stream.node)
	leftLink := left.feed(n, "left")
	right.feed(n, "right")
	return &joining[K, L, R, U]{n, left, right, leftLink, newStream[pair[L, R]](new(node)), newStream[U](n)}
}

// emitter returns a function that passes on the result of a pair.
func (j *joining[K, L, R, U]) emitter(t *task, join func(*L, *R) U) func(*L, *R) {
	c, next, both, result := t.caller(j.node), output(t, j.out), new(pair[L, R]), new(U)
	return func(l *L, r *R) {
		*both = pair[L, R]{l, r}
		if attempt(c, j.pairs, both, func() error { *result = join(l, r); return nil }) {
			next(result)
		}
	}
}

func joinWindows[K comparable, L, R, U any](
	left *Keyed[K, L], right *Keyed[K, R], id, place string, over window.Spec, outer unmatched, join func(*L, *R) U,
) *Stream[U] {
	j := newJoining[K, L, R, U](left, right, id, place)
	shape, ok := j.node.useWindows(over, true)
	var windows *windowing.Records[pair[L, R]]
	var states []topology.State
	if ok {
		windows = windowing.NewRecords[pair[L, R]]("windows", shape)
		states = asStates(windows.States())
	}

	j.node.runAsBolt(states, func(t *task) handler {
		k, emit, leftStream := newKeyedTask(t, left.keys), j.emitter(t, join), j.leftLink.stream()
		engine := windows.Open(k.state, func(key keyed.Key, w windowing.Window, records iter.Seq[pair[L, R]]) error {
			t.enterWindow(shape, key.Hash, w)
			pairUp(records, outer, emit)
			return nil
		})
		return windowHandler(engine, shape, func(in *flow.Tuple) error {
			if in.Stream().ID == leftStream {
				record := new(L)
				return addSide(k, engine, in, left.stream, record, pair[L, R]{Left: record})
			}
			record := new(R)
			return addSide(k, engine, in, right.stream, record, pair[L, R]{Right: record})
		})
	})
	return j.out
}

// addSide reads a tuple into record, and stores the pair that points to that.
func addSide[K comparable, T, P any](k *keyedTask[K], engine *windowing.RecordEngine[P], in *flow.Tuple, side *Stream[T], record *T, stored P) error {
	if err := take(k, in, side.codec, record); err != nil {
		return err
	}
	isLate, err := engine.Add(k.key, k.at, stored)
	if isLate {
		return dropLate(k, side, record)
	}
	return err
}

// pairUp calls emit for each result of one key's window.
func pairUp[L, R any](records iter.Seq[pair[L, R]], outer unmatched, emit func(*L, *R)) {
	var rights []*R
	hasLeft := false
	for record := range records {
		if record.Right != nil {
			rights = append(rights, record.Right)
		} else {
			hasLeft = true
		}
	}
	if !hasLeft && outer.right {
		for _, r := range rights {
			emit(nil, r)
		}
	}
	if len(rights) == 0 && outer.left {
		rights = append(rights, nil)
	}
	if !hasLeft || len(rights) == 0 {
		return
	}
	for record := range records {
		if record.Left == nil {
			continue
		}
		for _, r := range rights {
			emit(record.Left, r)
		}
	}
}
