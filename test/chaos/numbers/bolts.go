package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/topology"
)

// split makes a message's tree branch, so that an ack which comes after only one branch is noticed.
func (p params) split(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	isHit := p.Edition > 0 && in.Int(0)%flawedEvery == 0
	if isHit && p.Flaw == "spout" {
		return errors.New("failed on purpose, for the spout to drop")
	}
	for part := range ledger.Parts {
		if isDropped := isHit && p.Flaw == "bolt" && part == 0; !isDropped {
			out.Emit(in.Int(0), in.Int(1), part)
		}
	}
	return nil
}

// A holder passes each tuple on after holdTime.
type holder struct {
	out  *topology.Collector
	held sync.WaitGroup
}

func (*holder) Outputs() []topology.Stream { return topology.Fields(partFields...) }

func (h *holder) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	h.out = out
	return nil
}

func (h *holder) Execute(_ context.Context, in *topology.Tuple) {
	h.held.Go(func() {
		time.Sleep(holdTime)
		h.out.Emit(in, in.Int(0), in.Int(1), in.Int(2))
		h.out.Ack(in)
	})
}

func (h *holder) Cleanup(context.Context) error {
	h.held.Wait()
	return nil
}

type sink struct {
	topology.BaseBolt
	params
	ledger *ledger.File
}

func (s *sink) Prepare(context.Context, *topology.Task) (err error) {
	if s.Broken {
		return errors.New("broken on purpose")
	}
	s.ledger, err = s.openLedger()
	return err
}

func (s *sink) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	return s.ledger.Append(ledger.Record{Event: ledger.Arrived, Number: in.Int(0), Attempt: in.Int(1), Part: uint8(in.Int(2))})
}

func (s *sink) Cleanup(context.Context) error { return s.ledger.Close() }
