package kafka

import (
	"context"
	"fmt"

	"github.com/galestream/gale/topology"
)

// A spout learns only when it is opened whether its topology is tracked or checkpointed. It then hands its work to a
// [trackedSpout] or a [positionedSpout].
type spout struct {
	topology.BaseSpout
	SpoutConfig

	feed *feed
	mode interface {
		NextTuple(ctx context.Context) error
		Close(ctx context.Context) error
	}
	// One of these is the mode, and the other is nil.
	tracked    *trackedSpout
	positioned *positionedSpout
}

func (*spout) KeepsIfCheckpointed() []topology.State { return []topology.State{places} }

func (s *spout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	if task.IsCheckpointed() {
		r, err := openReader(ctx, &s.SpoutConfig, task)
		if err != nil {
			return err
		}
		s.positioned = &positionedSpout{reader: r, out: out}
		s.mode, s.feed = s.positioned, r.feed
		return nil
	}
	tracked, err := openTracked(ctx, &s.SpoutConfig, task, out)
	if err != nil {
		return err
	}
	s.tracked, s.mode, s.feed = tracked, tracked, tracked.feed
	return nil
}

func (s *spout) NextTuple(ctx context.Context) error { return s.mode.NextTuple(ctx) }

func (s *spout) Close(ctx context.Context) error { return s.mode.Close(ctx) }

func (s *spout) Ack(_ context.Context, id any) { s.tracked.tracker.ack(id.(*entry)) }

func (s *spout) Fail(_ context.Context, id any, cause error) {
	s.tracked.tracker.fail(id.(*entry), cause, true)
}

func (s *spout) BeforeCheckpoint(ctx context.Context, checkpoint int64) error {
	return s.positioned.BeforeCheckpoint(ctx, checkpoint)
}

func (s *spout) AfterCommit(ctx context.Context, checkpoint int64) {
	s.positioned.AfterCommit(ctx, checkpoint)
}

// decode returns the values of a record's tuple, or nil to skip it.
func (c *SpoutConfig) decode(a *arrival) (values []any, err error) {
	defer recoverAs(&err)
	if a.untimed {
		a.Time = c.EventTime(a.Record)
		a.untimed = false
	}
	return c.Decode.decode(&a.Record)
}

// recoverAs is deferred around the user's functions, and makes an error of a panic. A new instance would only meet the
// same record again.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}
