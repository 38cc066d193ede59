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

// A Tap takes samples from the tasks that it is added to. It never makes a task wait.
type Tap struct {
	// Inputs chooses the tuples that a bolt receives, rather than those that it emits.
	Inputs bool
	// Stream is "" for all.
	Stream  string
	Samples chan Sample
	// permits is how many more it may take. At 0, a tuple costs one load.
	permits atomic.Int64
}

// Allow lets t take one more sample, unless it has most saved up, and reports whether it did.
func (t *Tap) Allow(most int) bool {
	hasRoom := t.permits.Load() < int64(most)
	if hasRoom {
		t.permits.Add(1)
	}
	return hasRoom
}

// Fields returns, in order, the names in the tuples that t would take from a component.
func (t *Tap) Fields(c *Component) (fields []string) {
	streams := c.Streams
	if t.Inputs {
		streams = c.inputs
	}
	for _, stream := range streams {
		if t.Stream == "" || t.Stream == stream.ID {
			fields = append(fields, stream.Fields...)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func (t *Tap) wants(stream *Stream) bool {
	return t.permits.Load() > 0 && (t.Stream == "" || t.Stream == stream.ID)
}

func (t *Tap) take(task int, stream *Stream, values value.Value) {
	t.permits.Add(-1)
	sample := Sample{Time: time.Now(), Task: task, Stream: stream, Size: len(values)}
	if len(values) <= MaxSampleBytes {
		sample.Values = bytes.Clone(values)
	}
	select {
	case t.Samples <- sample:
	default:
	}
}

// AddTap shows tap the task's tuples, until remove is called.
func (t *Task) AddTap(tap *Tap) (remove func()) {
	taps := &t.Output.taps
	if tap.Inputs {
		taps = &t.Input.taps
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	*taps = append(*taps, tap)
	t.Output.isTapped.Store(len(t.Output.taps) > 0)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		*taps = slices.DeleteFunc(*taps, func(other *Tap) bool { return other == tap })
		t.Output.isTapped.Store(len(t.Output.taps) > 0)
	}
}

// sample shows the taps a tuple that is being emitted.
func (o *Output) sample(stream *Stream, values []byte) {
	for _, tap := range o.taps {
		if tap.wants(stream) {
			tap.take(o.task.wiring.ID, stream, values)
		}
	}
}

// sample shows the taps a batch that is being opened.
func (in *Input) sample(d *Delivery) {
	for _, tap := range in.taps {
		for i := 0; i < len(d.Tuples) && tap.permits.Load() > 0; i++ {
			if tuple := &d.Tuples[i]; tap.wants(tuple.Stream()) {
				tap.take(d.from, tuple.Stream(), tuple.Values())
			}
		}
	}
}
