package window

import (
	"context"
	"encoding"
	"encoding/gob"
	"iter"
	"reflect"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
)

// This file has the two things that a window can keep: a total, or its tuples.

// A fireFunc is the user's, or stands for it.
type fireFunc[A any] = func(ctx context.Context, w Window, contents A, out *Collector) error

// An engine is one instance's windows, whatever they keep.
type engine struct {
	add     func(key keyed.Key, at int64, in *topology.Tuple) (isLate bool, err error)
	ring    func(*flow.Timer) (isOwn bool, err error)
	advance func(watermark time.Time)
}

// A declareFunc makes the states of windows, under a name. Open starts a bolt's instance on them.
type declareFunc func(name string) (states []keyed.Declarer, open func(*bolt) engine)

func declareTotals[A any](shape windowing.Shape, add func(A, *topology.Tuple) (A, error), merge func(A, A) A, fire fireFunc[A]) declareFunc {
	fold := windowing.Fold[*topology.Tuple, A]{TryAdd: add}
	if merge != nil {
		fold.TryAdd, fold.Merge = nil, func(total *A, other A) { *total = merge(*total, other) }
	}
	return func(name string) ([]keyed.Declarer, func(*bolt) engine) {
		totals := windowing.NewTotals(name, shape, fold)
		return totals.States(), func(b *bolt) engine {
			e := totals.Open(b.state, guarded(b, fire))
			if merge == nil {
				return engine{e.Add, e.Ring, e.Advance}
			}
			// A tuple is folded by itself, so that a failure leaves the windows as they were.
			addAlone := func(key keyed.Key, at int64, in *topology.Tuple) (isLate bool, err error) {
				var zero A
				alone, err := add(zero, in)
				if err != nil {
					return false, err
				}
				return e.AddPartial(key, at, 0, alone)
			}
			return engine{addAlone, e.Ring, e.Advance}
		}
	}
}

// declareTuples is for windows that keep their tuples. Check, unless nil, may refuse one as it arrives.
func declareTuples(shape windowing.Shape, check func(*topology.Tuple) error, fire fireFunc[iter.Seq[*topology.Tuple]]) declareFunc {
	return func(name string) ([]keyed.Declarer, func(*bolt) engine) {
		records := windowing.NewRecords[[]byte](name+"-tuples", shape)
		return records.States(), func(b *bolt) engine {
			shelf := flow.NewShelf()
			e := records.Open(b.state, guarded(b, func(ctx context.Context, w Window, stored iter.Seq[[]byte], out *Collector) error {
				return fire(ctx, w, fromShelf(shelf, stored), out)
			}))
			add := func(key keyed.Key, at int64, in *topology.Tuple) (isLate bool, err error) {
				if check != nil {
					if err := check(in); err != nil {
						return false, err
					}
				}
				return e.Add(key, at, shelf.Put((*flow.Tuple)(in)))
			}
			return engine{add, e.Ring, e.Advance}
		}
	}
}

// fromShelf panics for a malformed tuple, as the state does for any other value that it cannot read.
func fromShelf(shelf *flow.Shelf, all iter.Seq[[]byte]) iter.Seq[*topology.Tuple] {
	return func(yield func(*topology.Tuple) bool) {
		for stored := range all {
			tuple, err := shelf.Get(stored)
			if err != nil {
				panic(err)
			}
			if !yield((*topology.Tuple)(tuple)) {
				return
			}
		}
	}
}

// isKeptWhole reports whether a total of type A comes back from a checkpoint just as it was.
func isKeptWhole[A any]() bool {
	_, err := schema.For[A]()
	return err == nil && !mayLose(reflect.TypeFor[A](), map[reflect.Type]bool{}, map[reflect.Type]bool{})
}

// mayLose reports whether a type that can be stored has a field that is left out, or two places for pointers of one
// type. Those may point to one thing, as in a heap with an index, and would come back as two.
func mayLose(t reflect.Type, pointers, enclosing map[reflect.Type]bool) bool {
	if enclosing[t] {
		return len(pointers) > 0 // it contains itself, and so has any number of places for them
	}
	if encodesItself(t) {
		return false
	}
	enclosing[t] = true
	defer delete(enclosing, t)

	switch t.Kind() {
	case reflect.Pointer:
		isSecond := pointers[t]
		pointers[t] = true
		return isSecond || mayLose(t.Elem(), pointers, enclosing)
	case reflect.Slice, reflect.Array:
		return mayLose(t.Elem(), pointers, enclosing)
	case reflect.Map:
		return mayLose(t.Key(), pointers, enclosing) || mayLose(t.Elem(), pointers, enclosing)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("cbor") == "-" || mayLose(field.Type, pointers, enclosing) {
				return true
			}
		}
	}
	return false
}

func encodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) || pointer.Implements(reflect.TypeFor[gob.GobDecoder]())
}
