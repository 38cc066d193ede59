package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/galestream/gale/topology"
)

// A source makes spouts that emit the numbers below count as field "n", tracked by themselves, and keeps the outcomes.
type source struct {
	count   int
	perCall int
	replay  bool
	// emit replaces the usual emit.
	emit    func(out *topology.SpoutCollector, n int)
	outputs []topology.Stream

	mu     sync.Mutex
	next   int
	acks   []int
	causes []error
}

func (s *source) spout() topology.Spout { return &sourceSpout{source: s} }

func (s *source) emitted() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next
}

func (s *source) acked() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.acks)
}

func (s *source) allAcked() bool { return s.acked() >= s.count }

func (s *source) failures() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.causes)
}

func (s *source) allEnded() bool { return s.acked()+len(s.failures()) >= s.count }

// eachAckedOnce reports whether the acks are exactly the numbers.
func (s *source) eachAckedOnce() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.acks) == s.count && len(slices.Compact(slices.Sorted(slices.Values(s.acks)))) == s.count
}

type sourceSpout struct {
	topology.BaseSpout
	*source
	out *topology.SpoutCollector
}

func (s *sourceSpout) Outputs() []topology.Stream {
	if s.outputs != nil {
		return s.outputs
	}
	return topology.Fields("n")
}

func (s *sourceSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *sourceSpout) NextTuple(context.Context) error {
	s.mu.Lock()
	first := s.next
	s.next = min(s.count, first+max(1, s.perCall))
	end := s.next
	s.mu.Unlock()
	for n := first; n < end; n++ {
		s.send(n)
	}
	return nil
}

func (s *sourceSpout) send(n int) {
	if s.emit != nil {
		s.emit(s.out, n)
	} else {
		s.out.EmitTracked(n, n)
	}
}

func (s *sourceSpout) Ack(_ context.Context, id any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acks = append(s.acks, id.(int))
}

func (s *sourceSpout) Fail(_ context.Context, id any, cause error) {
	s.mu.Lock()
	s.causes = append(s.causes, cause)
	s.mu.Unlock()
	if s.replay {
		s.send(id.(int))
	}
}

// plain makes a bolt, with the one field "n", of a function.
func plain(execute func(ctx context.Context, in *topology.Tuple, out *topology.Collector)) func() topology.Bolt {
	return func() topology.Bolt { return &funcBolt{execute: execute} }
}

type funcBolt struct {
	topology.BaseBolt
	execute func(context.Context, *topology.Tuple, *topology.Collector)
	out     *topology.Collector
}

func (b *funcBolt) Outputs() []topology.Stream { return topology.Fields("n") }

func (b *funcBolt) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	b.out = out
	return nil
}

func (b *funcBolt) Execute(ctx context.Context, in *topology.Tuple) { b.execute(ctx, in, b.out) }

// basic makes a basic bolt, with the one field "n", of a function that cannot fail.
func basic(execute func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector)) func() topology.BasicBolt {
	return topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		execute(ctx, in, out)
		return nil
	}, "n")
}

func relay(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) { out.Emit(in.Int(0)) }

func drop(context.Context, *topology.Tuple, *topology.BasicCollector) {}
