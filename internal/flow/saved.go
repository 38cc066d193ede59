package flow

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/value"
)

// A Saved is a tuple that is kept apart from its batch, to be executed later. It names no task, so it can be stored:
// it is the values source, stream and whether the tuple needs an ack, followed by the tuple's own.
type Saved []byte

// Save copies t.
func (t *Tuple) Save() Saved {
	saved := value.AppendString(nil, t.delivery.source.ID)
	saved = value.AppendString(saved, t.Stream().ID)
	saved, _ = value.Append(saved, t.Tracked()) // a bool cannot be refused
	if timer := t.Timer(); timer != nil {
		return append(saved, timer.values()...) // it may have become another since the tuple was made
	}
	return append(saved, value.Unpacked(t.Values())...)
}

// Describe gives the tuple's origin and the start of its values, for messages.
func (s Saved) Describe() string { return s.DescribeWithin(500) }

// DescribeWithin is [Saved.Describe] with at most that many characters of values.
func (s Saved) DescribeWithin(limit int) string {
	source, stream, _, values := s.parts()
	return fmt.Sprintf("the tuple %.*s on stream %q of %q", limit, fmt.Sprint(values.All()), stream, source)
}

var describedValues = regexp.MustCompile(`(?s)the tuple \[.*? on stream "`)

// WithoutValues takes the values that [Saved.Describe] has put in a text out again, for readers who may not see tuples.
func WithoutValues(text string) string {
	return describedValues.ReplaceAllLiteralString(text, `a tuple on stream "`)
}

// Origin returns the ids of the component and the stream that the tuple came from.
func (s Saved) Origin() (source, stream string) {
	source, stream, _, _ = s.parts()
	return source, stream
}

// Show gives all the tuple's values.
func (s Saved) Show() string {
	_, _, _, values := s.parts()
	return fmt.Sprint(values.All())
}

func (s Saved) parts() (source, stream string, needsAck bool, values value.Value) {
	v := value.Value(s)
	return string(v.Payload()), string(v.At(1).Payload()), v.At(2).Bool(), v.At(3)
}

// Restore makes a tuple of one that was stored. It is only to be looked at; [Input.Reopen] makes one to execute.
func (in *Input) Restore(s Saved) (*Tuple, error) {
	if value.Count(s) < 3 {
		return nil, errors.New("a stored tuple that awaits a retry is malformed")
	}
	sourceID, streamID, needsAck, values := s.parts()
	source := in.task.layout.Component(sourceID)
	stream := -1
	if source != nil {
		stream = slices.IndexFunc(source.Streams, func(s *Stream) bool {
			return s.ID == streamID && len(s.Fields) == value.Count(values) && slices.Contains(in.task.component.inputs, s)
		})
	}
	if stream < 0 {
		return nil, fmt.Errorf("%s awaits a retry, but the bolt no longer has such an input; keep the input until that has succeeded", s.Describe())
	}

	makeRecord := untrackedRecord
	if needsAck {
		makeRecord = countedRecord
	}
	d := newDelivery(source, source.Tasks.First, makeRecord(uint16(stream), values))
	d.owner = in.task
	return &d.Tuples[0], nil
}

// countedRecord makes the record of a tuple that needs an ack, in a checkpointed topology.
func countedRecord(stream uint16, values []byte) record {
	r := append(make(record, headSize(1), headSize(1)+len(values)), values...)
	r.putHeader(1, stream)
	r.putOnlyMembership(track.Ack{Root: countedRoot})
	return r
}

// Copy returns a tuple that is like t, but pins none of its batch. It is only to be looked at, or given to [Input.Reopen].
func (t *Tuple) Copy() *Tuple {
	d := newDelivery(t.delivery.source, t.delivery.from, bytes.Clone(t.record()[:t.Size()]))
	d.owner = t.delivery.owner
	return &d.Tuples[0]
}

// Reopen is [Input.Open] for another attempt at a tuple. It needs no credit.
func (in *Input) Reopen(t *Tuple, now time.Duration) []Tuple { return in.open(t.Copy().delivery, now) }

// OpenTimer is [Input.Open] for a timer that has come due. Its tuple needs no credit. It needs an ack, since the timer has
// left the state: a checkpoint must not have that without what the bolt makes of it.
func (in *Input) OpenTimer(timer Timer, now time.Duration) []Tuple {
	d := newDelivery(timers, -1, countedRecord(0, timer.values()))
	d.owner, d.timer = in.task, &timer
	return in.open(d, now)
}

// EmitPoison emits a tuple that the bolt cannot process, with the reason, on a stream with [graph.FailureFields].
// Unlike other emits, it returns why it was refused.
func (c *Collector) EmitPoison(stream string, t *Tuple, reason string) error {
	out := c.OnStream(stream)
	out.isForPoison = true
	values := []any{reason, t.delivery.source.ID, t.Stream().ID, value.Items(value.Shown(t.Values()))}
	extra := new(routing)
	if out.stream.isInspected {
		extra.chosen = out.inspect(values)
	}
	mustWait, err := out.write(nil, nil, values, extra)
	if mustWait {
		out.awaitCredit()
	}
	return err
}
