package kafka

import (
	"context"
	"fmt"

	"github.com/galestream/gale/topology"
)

// A positionedSpout is the spout in a checkpointed topology. It is done with a record once it has emitted it.
type positionedSpout struct {
	*reader
	out *topology.SpoutCollector
}

// NextTuple reports errors itself. One that it returned would pause all the partitions for one's bad record.
func (s *positionedSpout) NextTuple(ctx context.Context) error {
	if err := s.read(ctx, s.emit); err != nil {
		s.feed.task.ReportError(err)
	}
	return nil
}

func (s *positionedSpout) emit(a *arrival) (emitted bool, err error) {
	if s.feed.settings.DeadLetters != "" && a.isFromTheFuture() {
		return s.reject(a, errFuture)
	}
	emitted, err = s.emitTuple(a)
	if err != nil {
		return s.reject(a, err)
	}
	return emitted, nil
}

func (s *positionedSpout) emitTuple(a *arrival) (emitted bool, err error) {
	if s.feed.settings.Decode == nil && !a.untimed {
		// These are what decode would return, but values that are never returned need no allocation.
		return true, s.out.TryEmit(a.Topic, a.Partition, a.Offset, orNil(a.Key), orNil(a.Value), a.Time)
	}
	values, err := s.feed.settings.decode(a)
	if err != nil || values == nil {
		return false, err
	}
	return true, s.out.TryEmit(values...)
}

func (s *positionedSpout) reject(a *arrival, cause error) (emitted bool, err error) {
	if s.feed.settings.DeadLetters == "" {
		return false, fmt.Errorf("decoding %s; to get past it, set DeadLetters or have Decode skip it: %w", a.place(), cause)
	}
	err = s.out.Stream(topology.DeadLetterStream).TryEmit(cause.Error(), s.feed.task.Component(), "", rejectedValues(&a.Record))
	if err != nil {
		return false, fmt.Errorf("making a dead letter of %s: %w", a.place(), err)
	}
	return true, nil
}
