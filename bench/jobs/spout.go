package main

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
)

// A pacedSpout emits at the rate that the meter asks for. A tuple's id is when it was due, or 0 without a rate.
type pacedSpout struct {
	topology.BaseSpout
	shared sharedMeter
	fields []string
	emit   func(out *topology.SpoutCollector, id any, n int64)

	out   *topology.SpoutCollector
	meter *meter
	phase *phase
	sent  int64
}

func (s *pacedSpout) Outputs() []topology.Stream { return topology.Fields(s.fields...) }

func (s *pacedSpout) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) (err error) {
	s.out = out
	s.meter, err = s.shared.Get(ctx)
	return err
}

func (s *pacedSpout) NextTuple(context.Context) error {
	if current := s.meter.phase.Load(); current != s.phase {
		s.phase, s.sent = current, 0
	}
	var due time.Duration
	if s.phase.rate > 0 {
		due = s.phase.start + time.Duration(s.sent*int64(time.Second)/s.phase.rate)
	}
	if s.phase.rate == 0 || s.phase.rate > 0 && due <= now() {
		s.meter.emitted.add()
		s.emit(s.out, due, s.sent)
		s.sent++
	}
	return nil
}

func (s *pacedSpout) Ack(_ context.Context, id any) {
	s.meter.acked.add()
	if s.meter.acked.n == 1 {
		s.meter.firstMillis.Store(time.Now().UnixMilli())
	}
	if due, _ := id.(time.Duration); due != 0 {
		s.meter.arrived(due)
	}
}

func (s *pacedSpout) Fail(context.Context, any, error) { s.meter.failed.add() }
