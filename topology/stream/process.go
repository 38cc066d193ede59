package stream

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// A Call is one call of a [Process] function, for a key of type K. It is good until that function returns.
type Call[K comparable, U any] struct {
	task    *keyedTask[K]
	emitted results[U]
	key     K
	hasKey  bool
}

// Context returns the task's context, for its tables, its shared values and [topology.TaskFrom].
func (c *Call[K, U]) Context() context.Context { return c.task.ctx }

// Key returns the key of the record or the timer.
func (c *Call[K, U]) Key() K {
	if !c.hasKey {
		c.task.keys.Decode(c.task.key.Bytes(), &c.key)
		c.hasKey = true
	}
	return c.key
}

// StateKey returns the key in the form that the values, lists, maps and timers of package state take, as in
// counts.Get(c.StateKey()).
func (c *Call[K, U]) StateKey() state.Key { return state.Key(keyed.Hide(c.task.key)) }

// Time returns the event time of the record, or the time that an event-time timer was set for. In the call of a clock timer
// it is the watermark. What the call emits gets this time. It is zero if the stream is not timed.
func (c *Call[K, U]) Time() time.Time {
	if !c.task.node.isTimed {
		return time.Time{}
	}
	return time.UnixMilli(c.task.at).UTC()
}

// Watermark returns the time before which no more records are expected, or the zero time. A record from before it is late,
// and is given to the function all the same.
func (c *Call[K, U]) Watermark() time.Time {
	if c.task.heard == noTime {
		return time.Time{}
	}
	return time.UnixMilli(c.task.heard).UTC()
}

// Emit emits a record, which goes on once the function has returned nil.
func (c *Call[K, U]) Emit(record U) { c.emitted.add(record) }

// Process calls onRecord for each record, and onTimer for each timer that rings. They use the given values, lists, maps and
// timers from package state with [Call.StateKey]. OnTimer may be nil if no timer is kept.
//
// An error or a panic is dealt with as in any bolt with state: the record is tried again, after a rollback if state had
// been edited, and in the end it goes to [Failures].
func Process[K comparable, T, U any](
	in *Keyed[K, T],
	id string,
	onRecord func(c *Call[K, U], record T) error,
	onTimer func(c *Call[K, U], timer *state.Timer) error,
	keeps ...topology.State,
) *Stream[U] {
	n := in.head(id, callSite())
	in.feed(n, "")
	n.needFunction(onRecord == nil)
	timers := checkKept(n, keeps)
	in.addQueries(n, keeps)
	if len(timers) > 0 && onTimer == nil {
		n.problem("keeps a timer, but has no function for it")
	}

	out := newStream[U](n)
	n.runAsBolt(keeps, func(t *task) handler {
		k, next, record := newKeyedTask(t, in.keys), newOutlet(t, out), new(T)
		call := &Call[K, U]{task: k}
		run := func(tuple *flow.Tuple) error {
			if rung := tuple.Timer(); rung != nil {
				k.takeTimer(rung)
				timer := timers[rung.Name]
				if timer.isByClock {
					t.at = max(k.heard, earliestTime)
				}
				return onTimer(call, timer.handle)
			}
			if err := take(k, tuple, in.stream.codec, record); err != nil {
				return err
			}
			return onRecord(call, *record)
		}
		return handler{advance: k.hear, execute: func(tuple *flow.Tuple) error {
			call.hasKey = false
			if err := run(tuple); err != nil {
				call.emitted.dropUnconfirmed()
				return err
			}
			call.emitted.confirm(t.at)
			call.emitted.passTo(next)
			return nil
		}}
	})
	return out
}

type keptTimer struct {
	handle    *state.Timer
	isByClock bool
}

// checkKept checks a Process's states, and returns its timers by name.
func checkKept(n *node, keeps []topology.State) map[string]keptTimer {
	if len(keeps) == 0 {
		n.problem("keeps no state: list it after the two functions, or use FlatMap")
	}
	timers := map[string]keptTimer{}
	for _, kept := range keeps {
		declaration := keyed.DeclarationOf(kept)
		if declaration == nil {
			n.problem("keeps a state that is nil or zero: make it with one of package state's New functions")
			continue
		}
		declared, err := declaration.State()
		if err != nil {
			n.problem("cannot keep state %q: %v", declared.Name, err)
		}
		if declared.Kind == graph.EventTimerState && !n.isTimed {
			n.problem("keeps the event-time timer %q, but its stream is not timed: call Timed after From", declared.Name)
		}
		if timer, isTimer := kept.(*state.Timer); isTimer {
			timers[declared.Name] = keptTimer{timer, declared.Kind == graph.ClockTimerState}
		}
	}
	return timers
}
