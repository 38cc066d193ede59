// Package state gives spouts and bolts state that survives crashes, rescaling and new code, and that may be far larger
// than memory. Make a handle once, declare it with Keeps, and use it with the key of the tuple in hand:
//
//	var counts = state.NewValue[int64]("counts")
//
//	func count(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
//		*counts.Edit(state.KeyOf(in)) += 1
//		return nil
//	}
//
//	b.BasicBolt("count", topology.Func(count)).FieldsGrouping("split", "word").Keeps(counts)
//
// A handle holds no data, so several components may keep the same one, and each then has a state of its own.
//
// Use state only from a component's methods, on the goroutine that calls them. What is read or edited is good until that
// method returns. A slice, a map or a pointer that is read or set is shared with the state: change it only through Edit, or
// set it again afterwards. Package galetest checks that.
//
// Misuse panics, and so does a failure of the disk. The topology then returns to its last checkpoint.
package state

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
)

// A Key says whose state is meant. It is made of the values of the fields by which the bolt's input is grouped, in the
// grouping's order. Under a global grouping there is one key, with no values.
type Key keyed.HiddenKey

func (k Key) open() keyed.Key { return keyed.Reveal(keyed.HiddenKey(k)) }

// KeyOf returns the key of a tuple that a bolt was given, or of a timer's tuple. It panics for a tick, which has none.
func KeyOf(in *topology.Tuple) Key {
	tuple := (*flow.Tuple)(in)
	key, hash, ok := tuple.Key()
	task, _ := tuple.State().(*keyed.Task)
	if !ok || task == nil {
		panic(whyNoKey(tuple, ok))
	}
	return Key(keyed.Hide(keyed.NewKey(task, hash, key)))
}

func whyNoKey(tuple *flow.Tuple, isGrouped bool) string {
	switch {
	case tuple.IsTick():
		return "a tick has no key: check IsTick first, and reach the task's keys with All or Keys"
	case isGrouped:
		return fmt.Sprintf("the bolt that got %s has no state: declare it with Keeps", tuple.Describe())
	default:
		return tuple.Describe() + " has no key: only one that reached a bolt by a fields or a global grouping has"
	}
}

// Len returns the number of k's values.
func (k Key) Len() (n int) {
	for v := value.Value(k.open().Bytes()); len(v) > 0; v = v.Next() {
		n++
	}
	return n
}

// Value returns value i, as [topology.Tuple.Value] does. Values that a grouping takes as equal are one key, so a time is
// in UTC, and -0 is 0. It panics if there is no such value.
func (k Key) Value(i int) any {
	if n := k.Len(); i < 0 || i >= n {
		panic(fmt.Sprintf("the key has no value %d: it has %d", i, n))
	}
	return value.FromKey(k.open().Bytes()).At(i).Any()
}

// Values returns every [Key.Value].
func (k Key) Values() []any { return value.FromKey(k.open().Bytes()).All() }

// taskOf returns the state of the task whose method was given ctx.
func taskOf(ctx context.Context) *keyed.Task {
	task := program.TaskFrom(ctx)
	if task == nil {
		panic("state needs the context that a component's method was given")
	}
	var state *keyed.Task
	surroundings := task.Surroundings()
	if surroundings.State != nil {
		state, _ = surroundings.State().(*keyed.Task)
	}
	if state == nil {
		panic(fmt.Sprintf("%q has no state: declare it with Keeps", surroundings.Layout.ComponentOf(surroundings.ID).ID))
	}
	return state
}

// An Option changes how a state is kept: see [ExpireAfter], [Upgrade], and By in package query. A wrong one is reported
// when the topology is submitted.
type Option keyed.Option

// ExpireAfter makes a value, an item of a list or a pair of a map vanish that long after it was last edited or set, by the
// clock. Reading does not renew it. The option may be added, changed or removed later, which affects what is written from then on.
func ExpireAfter(lifetime time.Duration) Option { return Option(keyed.ExpireAfter(lifetime)) }

// Upgrade converts the values, items or map values that an earlier program stored as Old. The whole state is rewritten when it
// is restored. Give one for each earlier type that may still be stored.
//
// Types are told apart by their fields, not by their names. Added fields need no upgrade, and start as zero.
func Upgrade[Old, New any](convert func(Old) New) Option { return Option(keyed.Upgrade(convert)) }

// handle is embedded under this name, so that it is no exported field.
type handle = keyed.Handle

func keys(all iter.Seq[keyed.Key]) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		all(func(key keyed.Key) bool { return yield(Key(keyed.Hide(key))) })
	}
}

func unwrap(options []Option) (converted []keyed.Option) {
	for _, option := range options {
		converted = append(converted, keyed.Option(option))
	}
	return converted
}
