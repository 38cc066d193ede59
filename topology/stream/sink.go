package stream

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"reflect"
	"sync"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// An End is the last operator of a stream: one that writes its records out, as [Stream.To] does, so that no other
// operator can follow it.
type End struct{ node *node }

// Parallelism sets the operator's number of tasks. Unless it is set, that is the number of the operator before it. It
// returns e.
func (e *End) Parallelism(tasks int) *End {
	e.node.setParallelism(tasks)
	return e
}

// To writes the records to a sink, exactly once, after the checkpoint that covers them. The results of a keyed operator are
// written in order for each key, and other records in order for each task that they came from.
func (s *Stream[T]) To(id string, newSink func() sink.Sink[T]) *End {
	return s.to(id, callSite(), newSink)
}

func (s *Stream[T]) to(id, place string, newSink func() sink.Sink[T]) *End {
	p := s.node.pipeline
	n := p.add(id, place)
	n.role, n.keepsOrder = sinkRole, true
	checkSink(n, newSink)
	n.read(s.node, laneLink(s, n))
	n.declare = func(c *component) {
		bolt := p.builder.Bolt(id, s.sinkBolt(newSink))
		c.wire(bolt)
		bolt.Emits(c.catcherStreams()...)
		p.plan.Ports.Sinks[id] = program.SinkPort{Type: reflect.TypeFor[T](), Replace: func(write func(string, int64, []any)) any {
			return s.sinkBolt(func() sink.Sink[T] { return capturedSink[T](write) })
		}}
	}
	return &End{n}
}

// checkSink does what the sink's bolt would, but can name the line.
func checkSink[T any](n *node, newSink func() sink.Sink[T]) {
	if newSink == nil {
		n.needFunction(true)
		return
	}
	if checker, checks := newSink().(sink.Checker); checks {
		if err := checker.Check(); err != nil {
			n.problem("has a sink that cannot work: %v", err)
		}
	}
}

func (s *Stream[T]) sinkBolt(newSink func() sink.Sink[T]) func() topology.Bolt {
	return func() topology.Bolt {
		row := new(T)
		return sink.Bolt(newSink, func(in *topology.Tuple) (T, error) {
			var a arrival
			a.read((*flow.Tuple)(in))
			err := decode(s.codec, &a, row)
			return *row, err
		})()
	}
}

// Print writes each record to standard output, as a line with the id and the record as %+v shows it. It is a sink, so it
// prints nothing that a fault could undo. A worker that is killed just after printing may print those lines again.
func (s *Stream[T]) Print(id string) *End {
	return s.to(id, callSite(), func() sink.Sink[T] { return printer[T]{id} })
}

type printer[T any] struct{ id string }

// printed has the last batch that this process has printed for each writer. Its lock keeps lines whole.
var printed = struct {
	sync.Mutex
	numbers map[string]int64
}{numbers: map[string]int64{}}

func (p printer[T]) Write(_ context.Context, batch *sink.Batch[T]) error {
	printed.Lock()
	defer printed.Unlock()
	if batch.Number <= printed.numbers[batch.Writer] {
		return nil
	}
	out := bufio.NewWriter(os.Stdout)
	for _, row := range batch.Rows() {
		fmt.Fprintf(out, "%s: %+v\n", p.id, row)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	printed.numbers[batch.Writer] = batch.Number
	return nil
}
