package stream

import (
	"fmt"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/topology/window"
)

// Reduce combines each key's records into one, two at a time. In a window, the result must not depend on their order.
//
// A total's first record becomes the total without a call. If combine then panics, either record may be the bad one, so
// each is combined with a copy of itself, and those results are thrown away. If only the first panics again, it goes to
// [Failures] and the other takes its place.
func Reduce[K comparable, T any](in *Keyed[K, T], id string, over window.Spec, combine func(a, b T) T) *Stream[Result[K, T]] {
	f := fold[T, reduced[T], T]{
		add:    func(total *reduced[T], record *T) { total.add(record, combine) },
		merge:  func(total *reduced[T], other reduced[T]) { total.merge(&other, combine) },
		finish: func(total reduced[T]) T { return total.Value },
	}
	f.inKeysTask = func(t *task) (add func(*reduced[T], *T), merge func(*reduced[T], reduced[T])) {
		watch := program.Lasting((*program.Task)(t.public), func() *reduceWatch { return new(reduceWatch) })
		if watch.isCombining {
			codec, _ := schema.For[T]() // the operator was refused if T cannot be stored
			careful := &carefulReducer[T]{caller: t.caller(t.component.head), in: in.stream, codec: codec, combine: combine}
			return careful.add, careful.merge
		}
		return watchedReducer(watch, combine)
	}
	out := aggregate(in, id, callSite(), over, f)
	out.node.needFunction(combine == nil)
	return out
}

type reduced[T any] struct {
	Value T
	IsSet bool
	// IsRecord says that Value is a single record, which the user's function has not accepted yet.
	IsRecord bool
}

func (r *reduced[T]) add(record *T, combine func(a, b T) T) {
	if r.IsSet {
		r.Value, r.IsRecord = combine(r.Value, *record), false
	} else {
		*r = reduced[T]{Value: *record, IsSet: true, IsRecord: true}
	}
}

func (r *reduced[T]) merge(other *reduced[T], combine func(a, b T) T) {
	if r.IsSet {
		r.add(&other.Value, combine)
	} else {
		*r = *other
	}
}

// A reduceWatch outlives its task's runs. A panic leaves isCombining set, so the later runs use a [carefulReducer].
type reduceWatch struct{ isCombining bool }

func watchedReducer[T any](watch *reduceWatch, combine func(a, b T) T) (add func(*reduced[T], *T), merge func(*reduced[T], reduced[T])) {
	add = func(total *reduced[T], record *T) {
		watch.isCombining = true
		total.add(record, combine)
		watch.isCombining = false
	}
	merge = func(total *reduced[T], other reduced[T]) {
		watch.isCombining = true
		total.merge(&other, combine)
		watch.isCombining = false
	}
	return add, merge
}

// A carefulReducer finds out which of two values has made the user's function panic. If that is a record which is already
// in a total, it gives the record up. Otherwise it panics too, so that the engine blames the tuple or the timer in hand.
type carefulReducer[T any] struct {
	caller  *caller
	in      *Stream[T]
	codec   *schema.Codec[T]
	combine func(a, b T) T
}

func (c *carefulReducer[T]) add(total *reduced[T], record *T) {
	c.join(total, reduced[T]{Value: *record, IsSet: true, IsRecord: true}, false)
}

func (c *carefulReducer[T]) merge(total *reduced[T], other reduced[T]) {
	c.join(total, other, other.IsRecord)
}

func (c *carefulReducer[T]) join(total *reduced[T], other reduced[T], mayDropOther bool) {
	if !total.IsSet {
		*total = other
		return
	}
	first, second := total.Value, other.Value
	mayDropOne := total.IsRecord || mayDropOther
	if mayDropOne {
		first, second = c.copyOf(first), c.copyOf(second) // a call that panics may have changed the one that is kept
	}
	err := c.caller.try(func() error {
		total.Value, total.IsRecord = c.combine(first, second), false
		return nil
	})
	if err == nil {
		return
	}

	cause := fmt.Errorf("combining %.1000s with %.1000s: %w", c.in.show(&total.Value), c.in.show(&other.Value), err)
	switch {
	case total.IsRecord && c.isAtFault(total.Value, other.Value):
		c.giveUp(&total.Value, err, cause)
		*total = other
	case mayDropOther && c.panicsOn(other.Value): // the total may be a bad record too, which the next good one will show
		c.giveUp(&other.Value, err, cause)
	default:
		c.caller.report(err, c.in.show(&other.Value)) // only this has the stack of the user's function
		panic(cause)
	}
}

// isAtFault reports whether the function panics on the suspect by itself, and not on the other by itself.
func (c *carefulReducer[T]) isAtFault(suspect, other T) bool {
	return c.panicsOn(suspect) && !c.panicsOn(other)
}

func (c *carefulReducer[T]) panicsOn(value T) bool {
	first, second := c.copyOf(value), c.copyOf(value)
	err := c.caller.try(func() error {
		c.combine(first, second)
		return nil
	})
	return err != nil
}

// giveUp reports the panic of a record, and sends that to [Failures]. It panics if the record has no way out.
func (c *carefulReducer[T]) giveUp(record *T, crash, cause error) {
	catch, n, shown := c.caller.task.catchers[""], c.caller.node, c.in.show(record)
	c.caller.report(crash, shown)
	if catch == nil {
		panic(cause)
	}
	if err := catch(newFailure(n.name, n.place, shown, cause)); err != nil {
		panic(err)
	}
}

// copyOf returns a value that shares no memory with the original. It panics as the state does for what cannot be stored.
func (c *carefulReducer[T]) copyOf(original T) (copied T) {
	if c.codec.IsFlat() {
		return original
	}
	encoded, err := c.codec.Append(nil, &original)
	if err == nil {
		err = c.codec.Decode(encoded, &copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}
