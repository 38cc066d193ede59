package stream

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// A handler is a head's code in one task.
type handler struct {
	// execute takes a tuple or a timer. An error fails it, so nothing may have been passed on by then.
	execute func(in *flow.Tuple) error
	// advance, unless nil, is told the task's watermark, and returns the one to send on.
	advance func(watermark time.Time) time.Time
	// store, unless nil, puts into the state what the head has kept out of it. It comes before each barrier, and before the end.
	store func() error
}

// runAsBolt makes n a head, which keeps those states.
func (n *node) runAsBolt(states []topology.State, open func(t *task) handler) {
	n.declare = func(c *component) { c.wire(c.addBolt(open).Keeps(states...)) }
}

func (c *component) addBolt(open func(t *task) handler) *topology.BoltDeclarer {
	return c.head.pipeline.builder.BasicBolt(c.head.name, func() topology.BasicBolt { return &bolt{component: c, open: open} })
}

// A bolt runs a head that is not a source, and the operators that are fused into it. It is a basic bolt, since those are
// acked by the batch.
type bolt struct {
	topology.BaseBasicBolt
	component *component
	open      func(t *task) handler

	out  *flow.Collector
	task *task
	head handler
}

var (
	_ program.Chain           = (*bolt)(nil)
	_ topology.CheckpointBolt = (*bolt)(nil)
)

func (b *bolt) Outputs() []topology.Stream { return b.component.outputs() }

func (b *bolt) Check(self topology.Node, graph map[string]topology.Node) []string {
	if b.component.head.role == tuplesRole {
		return checkTuples(b.component, self, graph)
	}
	return nil
}

func (b *bolt) Attach(out *flow.Collector) { b.out = out }

// KeepsNoTuples is false only where the user's function is given the tuples. Records are decoded into memory of their own.
func (b *bolt) KeepsNoTuples() bool { return b.component.head.role != tuplesRole }

func (b *bolt) Prepare(ctx context.Context, public *topology.Task) error {
	b.task = newTask(ctx, b.component, public, b.out)
	b.head = b.open(b.task)
	return nil
}

func (b *bolt) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if in.IsTick() {
		return nil
	}
	b.task.countCall()
	tuple := (*flow.Tuple)(in)
	err := b.head.execute(tuple)
	if timer := tuple.Timer(); timer != nil {
		for err == nil && timer.BecomeNext() {
			err = b.head.execute(tuple)
		}
	}
	return err
}

func (b *bolt) Advance(heard flow.Watermark) flow.Watermark {
	if heard.Micros == 0 {
		b.task.advance(noTime, heard.Idle)
		return heard
	}
	if b.head.advance != nil {
		own := flow.NewWatermark(b.head.advance(heard.Time()), heard.Idle)
		heard.Micros = max(own.Micros, 0)
	}
	b.task.advance(heard.Time().UnixMilli(), heard.Idle)
	return heard
}

func (b *bolt) BeforeCheckpoint(context.Context, int64) error {
	b.task.flush()
	return b.store()
}

func (b *bolt) BeforeEnd() error { return b.store() }

func (b *bolt) store() error {
	if b.head.store == nil {
		return nil
	}
	return b.head.store()
}
