package state

import (
	"context"
	"iter"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/topology"
)

// A TimeKind says which time makes a [Timer] ring: [Clock] or [EventTime].
type TimeKind int

const (
	// Clock is the time of the worker's machine.
	Clock = TimeKind(keyed.ByClock)
	// EventTime is the bolt's watermark.
	EventTime = TimeKind(keyed.ByEventTime)
)

// A Timer keeps at most one time for each key. When that comes, the timer is deleted, and the bolt is given a tuple for which
// [Timer.Rang] is true. [KeyOf] that tuple is the timer's key, and its fields are "timer", the name, and "at", the time that was set.
type Timer struct {
	handle
	inner keyed.Timer
	name  string
}

// NewTimer makes the handle of a timer. The name is what it is stored under, within its component.
func NewTimer(name string, by TimeKind) *Timer {
	inner := keyed.NewTimer(name, keyed.Clock(by)).CountingKeys()
	return &Timer{inner.Handle, inner, name}
}

// Set makes key's timer ring at that time, and no longer at any other. If the time has passed, it rings soon.
func (t *Timer) Set(key Key, at time.Time) { t.inner.Set(key.open(), at) }

// When returns the time for which key's timer is set, in UTC, and whether it is set.
func (t *Timer) When(key Key) (time.Time, bool) { return t.inner.When(key.open()) }

// Cancel deletes key's timer, if it has one.
func (t *Timer) Cancel(key Key) { t.inner.Cancel(key.open()) }

// Rang reports whether in stands for this timer.
func (t *Timer) Rang(in *topology.Tuple) bool {
	rung := (*flow.Tuple)(in).Timer()
	return rung != nil && rung.Name == t.name
}

// Keys yields the keys of ctx's task whose timers are set. See [Value.All].
func (t *Timer) Keys(ctx context.Context) iter.Seq[Key] { return keys(t.inner.Keys(taskOf(ctx))) }
