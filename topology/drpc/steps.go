package drpc

import (
	"context"

	"github.com/galestream/gale/topology"
)

// Items are what one step of a function makes of each call, on their way to the next step. Give them to exactly one of
// [Each], [Gather] and [Return]. An item travels as a [topology.Object] does, so a struct's fields must be exported.
type Items[T any] struct {
	builder *topology.Builder
	// source is the id of the component that emits them, which is the spout if areRequests.
	source      string
	areRequests bool
	// fromOneTask says that all of a call's items come from one task, as those of the first step do.
	fromOneTask bool
	// key is the next step's, or nil.
	key   func(T) string
	steps int
}

// Requests serves function in steps. Each call begins as one item, its arguments.
func Requests(b *topology.Builder, function string) *Items[string] {
	b.Spout(function+spoutSuffix, Spout(function))
	return &Items[string]{builder: b, source: function + spoutSuffix, areRequests: true}
}

// Each adds a bolt that deals the items over its tasks, and calls f with each as it arrives.
//
// In every step, an error fails the call and reaches the caller, and the context ends when the call does. Emit may be
// called any number of times, from f's own goroutine, until f returns.
func Each[T, U any](in *Items[T], id string, tasks int, f func(ctx context.Context, item T, emit func(U)) error) *Items[U] {
	out := after[U](in, id)
	in.subscribe(addStep(step[T, U]{in: in, out: out, each: f}, id, tasks), "")
	return out
}

// Gather adds a bolt that sends items with equal keys to the same task. Once a call has no more to come, each task calls
// f with all that it has got of that call, in no order, even if that is none.
//
// The items wait in the task's share of memory. A call that does not fit fails.
func Gather[T, U any](in *Items[T], id string, tasks int, key func(T) string, f func(ctx context.Context, items []T, emit func(U)) error) *Items[U] {
	out := after[U](in, id)
	in.key = key
	in.subscribe(addStep(step[T, U]{in: in, out: out, finish: f}, id, tasks), keyField)
	return out
}

// Return adds the last bolt. One of its tasks gets all of a call's items, in no order, and the caller gets what f makes of them.
func Return[T any](in *Items[T], id string, tasks int, f func(ctx context.Context, items []T) (string, error)) {
	finish := func(ctx context.Context, items []T, answer func(string)) error {
		result, err := f(ctx, items)
		if err == nil {
			answer(result)
		}
		return err
	}
	in.subscribe(addStep(step[T, string]{in: in, finish: finish}, id, tasks), returnInfoField)
}

func after[U, T any](in *Items[T], id string) *Items[U] {
	return &Items[U]{builder: in.builder, source: id, fromOneTask: in.areRequests}
}

func addStep[T, U any](s step[T, U], id string, tasks int) *topology.BoltDeclarer {
	return s.in.builder.Bolt(id, func() topology.Bolt { return &stepBolt[T, U]{step: s} }).Parallelism(tasks)
}

// subscribe groups the items by a field, or shuffles them if it is empty. The reports go to every task that may get items.
func (in *Items[T]) subscribe(bolt *topology.BoltDeclarer, field string) {
	in.steps++
	switch {
	case in.areRequests:
		bolt.ShuffleGrouping(in.source)
	case field == returnInfoField:
		bolt.FieldsGrouping(in.source, field).FieldsGrouping(in.source, field).OnStream(reportStream)
	case field == keyField:
		bolt.FieldsGrouping(in.source, field).AllGrouping(in.source).OnStream(reportStream)
	default:
		bolt.ShuffleGrouping(in.source).AllGrouping(in.source).OnStream(reportStream)
	}
}
