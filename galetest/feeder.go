package galetest

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// positions has one entry: how many tuples a feeder has emitted.
var positions = state.NewTable[int]("galetest.position")

const positionEntry = "emitted"

// A feeder is the spout that emits a test's input. In a tracked topology it replays nothing. In a checkpointed one it keeps
// its position in state, and so emits again what a rollback has undone.
type feeder struct {
	topology.BaseSpout
	streams      []topology.Stream
	out          *topology.SpoutCollector
	changed      chan time.Time
	isPositioned bool

	mu sync.Mutex
	// input is by id, and next is the first that waits.
	input []inputTuple
	next  int
	// watermark is the latest that the test has set.
	watermark time.Time
}

type inputTuple struct {
	stream string
	values []any
	// watermark is the latest that was set before the tuple.
	watermark time.Time
}

// replace puts f in c's place. It keeps only c's streams, whether it sends watermarks, and its settings, such as its pending limit.
func (f *feeder) replace(plan *program.Plan, c *graph.Component, timed, isCheckpointed bool) {
	c.Config[config.Watermarks.Name] = timed
	c.Spout, c.Inputs, c.Code, c.Config[config.Tasks.Name] = true, nil, graph.Code{Language: graph.Go}, 1
	plan.Factories[c.ID], plan.Probe.Inputs[c.ID] = func() topology.Spout { return f }, f.changed
	f.isPositioned = isCheckpointed
	if !isCheckpointed {
		return
	}
	declaration := keyed.DeclarationOf(positions)
	declared, _ := declaration.State() // an int can be stored
	c.States, c.FailuresTo = []graph.State{declared}, ""
	if plan.State.Declarations == nil {
		plan.State.Declarations = map[string][]*keyed.Declaration{}
	}
	plan.State.Declarations[c.ID] = []*keyed.Declaration{declaration}
}

func (f *feeder) Outputs() []topology.Stream { return f.streams }

func (f *feeder) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out = out
	if f.isPositioned {
		f.next = positions.Get(ctx, positionEntry)
	}
	return nil
}

func (f *feeder) NextTuple(ctx context.Context) error {
	id, next, ok := f.pop()
	if !ok {
		return nil
	}
	f.out.Stream(next.stream).EmitTracked(id, next.values...)
	if f.isPositioned {
		positions.Set(ctx, positionEntry, id+1)
	}
	return nil
}

func (f *feeder) push(stream string, values []any) (id int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.input = append(f.input, inputTuple{stream, values, f.watermark})
	f.signal()
	return len(f.input) - 1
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
	if f.next < len(f.input) {
		return f.input[f.next].watermark, false
	}
	return f.watermark, false
}

func (f *feeder) pop() (id int, next inputTuple, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == len(f.input) {
		return 0, next, false
	}
	f.next++
	return f.next - 1, f.input[f.next-1], true
}

func (f *feeder) unsent() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.input) - f.next
}
