package galetest

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// A holder is the bolt that leaves its tuples to the test.
type holder struct {
	topology.BaseBolt
	record *record
	out    *topology.Collector
}

func replaceWithHolder(plan *program.Plan, c *graph.Component, r *record) {
	c.Code = graph.Code{Language: graph.Go}
	plan.Factories[c.ID] = func() topology.Bolt { return &holder{record: r} }
	delete(plan.Concurrency, c.ID)
}

// dropDeadLetters keeps a spout that has been replaced from writing to the place that it had for poison.
func dropDeadLetters(plan *program.Plan, spout string) {
	c := plan.Graph.Component(spout + graph.DeadLetterSuffix)
	if c != nil && c.TakesDeadLetters() {
		plan.Factories[c.ID] = topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil })
	}
}

func (h *holder) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	h.out = out
	return nil
}

func (h *holder) Execute(_ context.Context, in *topology.Tuple) {
	if !in.IsTick() {
		h.record.change(func() { h.record.held = append(h.record.held, heldTuple{in, h.out}) })
	}
}

// A watchedSpout notes the outcomes of a spout's trees.
type watchedSpout struct {
	topology.Spout
	id     string
	record *record
}

func watchSpouts(plan *program.Plan, r *record) {
	for id, factory := range plan.Factories {
		if newSpout, isSpout := factory.(func() topology.Spout); isSpout {
			plan.Factories[id] = func() topology.Spout { return watchedSpout{newSpout(), id, r} }
		}
	}
}

func (s watchedSpout) Ack(ctx context.Context, id any) {
	s.record.change(func() { s.record.acked[s.id] = append(s.record.acked[s.id], id) })
	s.Spout.Ack(ctx, id)
}

func (s watchedSpout) Fail(ctx context.Context, id any, cause error) {
	s.record.change(func() { s.record.failed[s.id] = append(s.record.failed[s.id], Failure{id, cause}) })
	s.Spout.Fail(ctx, id, cause)
}

// Watermark is called only if the spout itself has that method.
func (s watchedSpout) Watermark(ctx context.Context) (time.Time, bool) {
	return s.Spout.(topology.WatermarkSpout).Watermark(ctx)
}

func (s watchedSpout) BeforeCheckpoint(ctx context.Context, checkpoint int64) error {
	if listener, listens := s.Spout.(topology.CheckpointSpout); listens {
		return listener.BeforeCheckpoint(ctx, checkpoint)
	}
	return nil
}

func (s watchedSpout) AfterCommit(ctx context.Context, checkpoint int64) {
	if listener, listens := s.Spout.(topology.CheckpointSpout); listens {
		listener.AfterCommit(ctx, checkpoint)
	}
}

func (s watchedSpout) IsLoading() bool {
	loader, loads := s.Spout.(topology.LoadingSpout)
	return loads && loader.IsLoading()
}
