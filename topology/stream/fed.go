package stream

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// This file has what takes the place of a source and of a sink in a test: see [program.Ports].

type fedSource[T any] struct {
	topology.BaseSpout
	standIn program.StandIn
	out     Output[T]
}

func (s *fedSource[T]) Open(ctx context.Context, _ *topology.Task, out Output[T]) error {
	s.out = out
	s.standIn.Rewind(ctx)
	return nil
}

func (s *fedSource[T]) Next(ctx context.Context) error {
	fed, ok := s.standIn.Next(ctx)
	if ok {
		record, _ := fed.(T) // a nil interface stays nil
		s.out.Emit(record)
	}
	return nil
}

// raise returns the later of a watermark and the one that the test has set.
func (s *fedSource[T]) raise(ctx context.Context, watermark time.Time) time.Time {
	if set, _ := s.standIn.Watermark(ctx); set.After(watermark) {
		return set
	}
	return watermark
}

type capturedSink[T any] func(writer string, number int64, rows []any)

func (write capturedSink[T]) Write(_ context.Context, batch *sink.Batch[T]) error {
	var rows []any
	for _, row := range batch.Rows() {
		rows = append(rows, row)
	}
	write(batch.Writer, batch.Number, rows)
	return nil
}
