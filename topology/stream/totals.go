package stream

import (
	"fmt"
	"reflect"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream/internal/pack"
	"github.com/galestream/gale/topology/window"
)

// A fold makes a total of type A from records of type T, and in the end a value of type V.
type fold[T, A, V any] struct {
	add func(total *A, record *T)
	// merge may be nil.
	merge  func(total *A, other A)
	finish func(total A) V
	// isSmall says that one record's total is cheaper to send than the record, and that the zero total is neutral to merge.
	isSmall bool
	// isAtomic says that add, if it panics, has changed nothing.
	isAtomic bool
	// inKeysTask, unless nil, returns the add and merge of a task that keeps the totals in its state.
	inKeysTask func(t *task) (add func(*A, *T), merge func(*A, A))
}

// forKeysTask returns the fold of a task that keeps the totals in its state.
func (f fold[T, A, V]) forKeysTask(t *task) fold[T, A, V] {
	if f.inKeysTask != nil {
		f.add, f.merge = f.inKeysTask(t)
	}
	return f
}

// A totals is the operator behind Count, Sum, Reduce, Aggregate and TopN.
type totals[K comparable, T, A, V any] struct {
	in   *Keyed[K, T]
	out  *Stream[Result[K, V]]
	fold fold[T, A, V]
	// partials is nil unless the tasks before it send totals, and not records. See fold.go.
	partials *pack.Codec[partial[A]]
}

func aggregate[K comparable, T, A, V any](in *Keyed[K, T], id, place string, over window.Spec, f fold[T, A, V]) *Stream[Result[K, V]] {
	n := in.head(id, place)
	needStorable[A](n)
	o := &totals[K, T, A, V]{in: in, out: newStream[Result[K, V]](n), fold: f}
	if reflect.ValueOf(over).IsZero() {
		o.feed(n, windowing.Shape{})
		kept := keyed.NewValue[A]("total")
		mayBeQueried(n, in, kept, f.finish)
		n.runAsBolt([]topology.State{kept}, func(t *task) handler { return o.running(t, kept) })
		return o.out
	}

	shape, ok := n.useWindows(over, f.merge != nil)
	o.feed(n, shape)
	var windows *windowing.Totals[*T, A]
	var states []topology.State
	if ok {
		// All pointers share their generic code, so the engine is compiled once for each A, whatever the T.
		windows = windowing.NewTotals("windows", shape, windowing.Fold[*T, A]{Add: f.add, Merge: f.merge})
		states = asStates(windows.States())
	}
	n.runAsBolt(states, func(t *task) handler { return o.windowed(t, shape, windows) })
	return o.out
}

// useWindows checks a head's windows, and gives it the timing that follows from them.
func (n *node) useWindows(over window.Spec, canMerge bool) (shape windowing.Shape, ok bool) {
	spec := windowing.RevealSpec(windowing.HiddenSpec(over))
	shape = spec.Shape
	shape.ByEventTime = n.isTimed && shape.Kind != windowing.Counted
	if shape.ByEventTime {
		n.lateTo = n.late.Stream
	}
	problems := spec.Problems
	if len(problems) == 0 {
		problems = shape.Problems(canMerge)
	}
	if len(spec.Key) > 0 || spec.TimeField != "" {
		problems = append(problems, "has a window with By or EventTime, which name the fields of tuples: a stream has KeyBy and Timed instead")
	}
	for _, problem := range problems {
		n.problem("%s", problem)
	}
	return shape, len(problems) == 0
}

func asStates(declared []keyed.Declarer) (states []topology.State) {
	for _, d := range declared {
		states = append(states, d)
	}
	return states
}

// feed chooses what the tasks before the operator send it.
func (o *totals[K, T, A, V]) feed(n *node, shape windowing.Shape) {
	partials, err := pack.For[partial[A]]()
	// A held total must share nothing with its records, which other operators may yet change.
	standsAlone := err == nil && (partials.IsFlat() || o.in.stream.codec != nil && o.in.stream.codec.IsFlat())
	// A late record can be passed on only if it was sent whole.
	maySendTotals := standsAlone && o.fold.merge != nil && n.lateTo == ""
	mayFold := shape.FiresOnce()
	if !maySendTotals || !mayFold && !o.fold.isSmall {
		o.in.feed(n, "")
		return
	}
	o.partials = partials
	n.read(o.in.stream.node, &link{open: func(t *task, l *link) any {
		f := newPrefold(t, l, o)
		if !mayFold || !t.component.canHoldTotals() {
			return f.alone()
		}
		return f.folding(shape)
	}})
}

func (o *totals[K, T, A, V]) running(t *task, kept keyed.Value[A]) handler {
	k, next, own := newKeyedTask(t, o.in.keys), output(t, o.out), o.fold.forKeysTask(t)
	record, part, result := new(T), new(partial[A]), new(Result[K, V])
	return handler{execute: func(in *flow.Tuple) error {
		var total *A
		if o.partials != nil {
			if err := take(k, in, o.partials, part); err != nil {
				return err
			}
			total = kept.Edit(k.key)
			own.merge(total, part.Total)
		} else {
			if err := take(k, in, o.in.stream.codec, record); err != nil {
				return err
			}
			total = kept.Edit(k.key)
			own.add(total, record)
		}
		k.keys.Decode(k.key.Bytes(), &result.Key)
		result.Value = o.fold.finish(*total)
		next(result)
		return nil
	}}
}

func (o *totals[K, T, A, V]) windowed(t *task, shape windowing.Shape, windows *windowing.Totals[*T, A]) handler {
	k, next, own := newKeyedTask(t, o.in.keys), newOutlet(t, o.out), o.fold.forKeysTask(t)
	windows = windows.WithFold(windowing.Fold[*T, A]{Add: own.add, Merge: own.merge})
	record, part, result := new(T), new(partial[A]), new(Result[K, V])
	var last windowing.Window
	emit := func(key *K, hash uint64, w windowing.Window, total A) {
		result.Key, result.Value, result.Timing = *key, o.fold.finish(total), window.Timing(w.Timing)
		if w != last || result.End.IsZero() { // many keys' windows end together
			result.Start, result.End = shape.Times(w)
			last = w
		}
		t.enterWindow(shape, hash, w)
		next.passOne(result)
	}

	var brief *briefWindows[K, A]
	storedKey, storedTotal := new(K), new(A)
	engine := windows.Open(k.state, func(key keyed.Key, w windowing.Window, total A) error {
		k.keys.Decode(key.Bytes(), storedKey)
		*storedTotal = total
		if brief != nil {
			brief.complete(storedKey, storedTotal)
		}
		emit(storedKey, key.Hash, w, *storedTotal)
		return nil
	})

	addPartial := func(in *flow.Tuple) error {
		if err := take(k, in, o.partials, part); err != nil {
			return err
		}
		if brief != nil && brief.hold(part.Total, in.Size()) {
			return nil
		}
		isLate, err := engine.AddPartial(k.key, t.at, part.SpanMillis, part.Total)
		if isLate {
			k.countLate(part.Records)
		}
		return err
	}
	addRecord := func(in *flow.Tuple) error {
		if err := take(k, in, o.in.stream.codec, record); err != nil {
			return err
		}
		isLate, err := engine.Add(k.key, t.at, record)
		if isLate {
			return dropLate(k, o.in.stream, record)
		}
		return err
	}
	var windowsInState windowEngine = engine
	if engine.MergesWhenRung() {
		windowsInState = keyNamingEngine[K]{engine, o.in.keys}
	}
	switch {
	case o.partials == nil:
		return windowHandler(windowsInState, shape, addRecord)
	case o.partials.IsFlat() && shape.FiresOnce() && shape.HasFewPanes():
		brief = newBriefWindows(k, shape, engine, own.merge, emit)
		return brief.around(windowHandler(windowsInState, shape, addPartial))
	default:
		return windowHandler(windowsInState, shape, addPartial)
	}
}

// enterWindow gives the results of a window their lane and their event time.
func (t *task) enterWindow(shape windowing.Shape, hash uint64, w windowing.Window) {
	t.lane = int64(hash)
	if shape.ByEventTime {
		t.at = w.End - 1
	}
}

// A windowEngine is what package windowing's engines have in common.
type windowEngine interface {
	Ring(timer *flow.Timer) (isOwn bool, err error)
	Advance(watermark time.Time)
}

// A keyNamingEngine adds the key to a panic at a window's end. If the window is given up, its timer shows only the time.
type keyNamingEngine[K comparable] struct {
	windowEngine
	keys *pack.KeyCodec[K]
}

func (e keyNamingEngine[K]) Ring(timer *flow.Timer) (isOwn bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			var key K
			e.keys.Decode(windowing.KeyOfTimer(timer), &key)
			panic(fmt.Sprintf("in a window of the key %.1000s: %v", fmt.Sprintf("%+v", key), cause))
		}
	}()
	return e.windowEngine.Ring(timer)
}

// windowHandler gives an engine its timers and watermarks, and add the other tuples.
func windowHandler(engine windowEngine, shape windowing.Shape, add func(in *flow.Tuple) error) handler {
	return handler{
		execute: func(in *flow.Tuple) error {
			timer := in.Timer()
			if timer == nil {
				return add(in)
			}
			_, err := engine.Ring(timer)
			return err
		},
		advance: func(watermark time.Time) time.Time {
			engine.Advance(watermark)
			return shape.HoldBack(watermark)
		},
	}
}
