package stream

import (
	"context"
	"iter"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// Slice is a source of the given records, in order, which then ends. It has one task.
func Slice[T any](records []T) func() Source[T] { return Seq(slices.Values(records)) }

// Seq is a source of what an iterator yields, which then ends. It has one task.
//
// Its position is a count: after a fault it ranges over records again, and skips that many. So the iterator must yield the
// same records each time. A checkpoint waits for it, so it should not block.
func Seq[T any](records iter.Seq[T]) func() Source[T] {
	return func() Source[T] { return &seqSource[T]{records: records} }
}

var seqPosition = state.NewTable[int64]("position")

const (
	emittedEntry = "emitted"
	// recordsPerCall spreads the cost of a call of Next, and of a switch to the iterator.
	recordsPerCall = 256
)

type seqSource[T any] struct {
	topology.BaseSpout
	records iter.Seq[T]

	out     Output[T]
	emitted int64
	pull    func() ([]T, bool)
	stop    func()
}

func (*seqSource[T]) Keeps() []topology.State { return []topology.State{seqPosition} }

func (*seqSource[T]) Config() topology.Config { return topology.Config{config.Tasks.Name: 1} }

func (s *seqSource[T]) Check(topology.Node, map[string]topology.Node) []string {
	if s.records == nil {
		return []string{"was given a nil iterator"}
	}
	return nil
}

func (s *seqSource[T]) Open(ctx context.Context, _ *topology.Task, out Output[T]) error {
	s.out, s.emitted = out, seqPosition.Get(ctx, emittedEntry)
	s.pull, s.stop = iter.Pull(chunksAfter(s.records, s.emitted))
	return nil
}

// chunksAfter skips some records, and yields the rest in slices, each of which is good until the next.
func chunksAfter[T any](records iter.Seq[T], skip int64) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		chunk := make([]T, 0, recordsPerCall)
		for record := range records {
			if skip > 0 {
				skip--
				continue
			}
			chunk = append(chunk, record)
			if len(chunk) < recordsPerCall {
				continue
			}
			if !yield(chunk) {
				return
			}
			chunk = chunk[:0]
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}

func (s *seqSource[T]) Next(ctx context.Context) error {
	chunk, ok := s.pull()
	if !ok {
		return topology.ErrEnd
	}
	s.out.EmitAll(chunk)
	s.emitted += int64(len(chunk))
	seqPosition.Set(ctx, emittedEntry, s.emitted)
	return nil
}

func (s *seqSource[T]) Close(context.Context) error {
	s.stop()
	return nil
}
