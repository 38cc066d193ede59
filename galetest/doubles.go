package galetest

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// A feeder is the spout that emits a test's input. It replays nothing.
type feeder struct {
	topology.BaseSpout
	streams []topology.Stream
	out     *topology.SpoutCollector
	changed chan time.Time

	mu      sync.Mutex
	waiting []inputTuple
	count   int
	// watermark is the latest that the test has set.
	watermark time.Time
}

type inputTuple struct {
	id     int
	stream string
	values []any
	// watermark is the latest that was set before the tuple.
	watermark time.Time
}

// replaceWithFeeder keeps only c's streams, whether it sends watermarks, and its settings, such as its pending limit.
func replaceWithFeeder(plan *program.Plan, c *graph.Component, timed bool) *feeder {
	f := &feeder{changed: make(chan time.Time, 1)}
	c.Config[config.Watermarks.Name] = timed
	c.Spout, c.Inputs, c.Code, c.Config[config.Tasks.Name] = true, nil, graph.Code{Language: graph.Go}, 1
	plan.Factories[c.ID], plan.Probe.Inputs[c.ID] = func() topology.Spout { return f }, f.changed
	return f
}

func (f *feeder) Outputs() []topology.Stream { return f.streams }

func (f *feeder) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	f.out = out
	return nil
}

func (f *feeder) NextTuple(context.Context) error {
	if next, ok := f.pop(); ok {
		f.out.Stream(next.stream).EmitTracked(next.id, next.values...)
	}
	return nil
}

func (f *feeder) push(stream string, values []any) (id int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	id, f.count = f.count, f.count+1
	f.waiting = append(f.waiting, inputTuple{id, stream, values, f.watermark})
	f.signal()
	return id
}

func (f *feeder) setWatermark(t time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watermark = t
	f.signal()
}

// signal wakes the task, which does not poll a test's input.
func (f *feeder) signal() {
	select {
	case f.changed <- time.Time{}:
	default:
	}
}

// Watermark keeps its place among the tuples that wait.
func (f *feeder) Watermark(context.Context) (time.Time, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) > 0 {
		return f.waiting[0].watermark, false
	}
	return f.watermark, false
}

func (f *feeder) pop() (next inputTuple, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ok = len(f.waiting) > 0; ok {
		next, f.waiting = f.waiting[0], f.waiting[1:]
	}
	return next, ok
}

func (f *feeder) unsent() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.waiting)
}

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
