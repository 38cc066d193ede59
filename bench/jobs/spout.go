package main

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
)

// A pacedSpout emits at the rate that the meter asks for. A tuple's id is its number.
type pacedSpout struct {
	topology.BaseSpout
	shared sharedMeter
	fields []string
	emit   func(out *topology.SpoutCollector, n int64, due time.Duration)
	// isTimedAtSink says that latency is not measured to the ack.
	isTimedAtSink bool

	out   *topology.SpoutCollector
	meter *meter
	phase *phase
	// first is the number of the phase's first tuple.
	first, next int64
}

func (s *pacedSpout) Outputs() []topology.Stream { return topology.Fields(s.fields...) }

func (s *pacedSpout) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) (err error) {
	s.out = out
	s.meter, err = s.shared.Get(ctx)
	return err
}

func (s *pacedSpout) NextTuple(context.Context) error {
	if current := s.meter.phase.Load(); current != s.phase {
		s.phase, s.first = current, s.next
	}
	due := s.dueTime(s.next)
	if s.phase.rate == 0 || s.phase.rate > 0 && due <= now() {
		s.meter.emitted.add()
		s.emit(s.out, s.next, due)
		s.next++
	}
	return nil
}

// dueTime returns when tuple n is due, or 0 if the phase has no rate or began after it.
func (s *pacedSpout) dueTime(n int64) time.Duration {
	if s.phase.rate <= 0 || n < s.first {
		return 0
	}
	return s.phase.start + time.Duration((n-s.first)*int64(time.Second)/s.phase.rate)
}

func (s *pacedSpout) Ack(_ context.Context, id any) {
	s.meter.acked.add()
	if s.meter.acked.n == 1 {
		s.meter.firstMillis.Store(time.Now().UnixMilli())
	}
	n, _ := id.(int64)
	if due := s.dueTime(n); due != 0 && !s.isTimedAtSink {
		s.meter.arrived(due)
	}
}

func (s *pacedSpout) Fail(context.Context, any, error) { s.meter.failed.add() }
