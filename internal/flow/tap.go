package flow

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/value"
)

// MaxSampleBytes is the largest tuple whose values a tap copies.
const MaxSampleBytes = 64 << 10

// A Sample is a copy of a tuple.
type Sample struct {
	Time time.Time
	// Task is the one that emitted it.
	Task   int
	Stream *Stream
	// Values is nil if their Size is above [MaxSampleBytes].
	Values value.Value
	Size   int
}

// A Tap takes samples from the outboxes that it is added to. It never makes a task wait.
type Tap struct {
	// Inputs chooses the tuples that a task receives, rather than those that it emits.
	Inputs bool
	// Stream is "" for all.
	Stream  string
	Samples chan Sample
	// allowance is how many more it may take. At 0, a tuple costs one load.
	allowance atomic.Int64
}

// Allow lets t take one more sample, unless it has most saved up.
func (t *Tap) Allow(most int) {
	if t.allowance.Load() < int64(most) {
		t.allowance.Add(1)
	}
}

func (t *Tap) wants(stream *Stream) bool {
	return t.allowance.Load() > 0 && (t.Stream == "" || t.Stream == stream.ID)
}

func (t *Tap) take(task int, stream *Stream, values value.Value) {
	t.allowance.Add(-1)
	sample := Sample{Time: time.Now(), Task: task, Stream: stream, Size: len(values)}
	if len(values) <= MaxSampleBytes {
		sample.Values = bytes.Clone(values)
	}
	select {
	case t.Samples <- sample:
	default:
	}
}

// AddTap shows t the task's tuples, until remove is called.
func (o *Outbox) AddTap(t *Tap) (remove func()) {
	taps := &o.emitTaps
	if t.Inputs {
		taps = &o.inputTaps
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	*taps = append(*taps, t)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		*taps = slices.DeleteFunc(*taps, func(other *Tap) bool { return other == t })
	}
}

func (o *Outbox) tapEmit(stream *Stream, values []byte) {
	for _, t := range o.emitTaps {
		if t.wants(stream) {
			t.take(o.Task, stream, values)
		}
	}
}

func (o *Outbox) tapInputs(d *Delivery) {
	for _, t := range o.inputTaps {
		for i := 0; i < len(d.Tuples) && t.allowance.Load() > 0; i++ {
			if tuple := &d.Tuples[i]; t.wants(tuple.Stream()) {
				t.take(d.from, tuple.Stream(), tuple.Values())
			}
		}
	}
}
