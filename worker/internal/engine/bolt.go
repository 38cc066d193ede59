package engine

import (
	"context"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// A plainBolt is the adapter of a bolt that anchors and acks for itself.
type plainBolt struct {
	*instance
	bolt topology.Bolt
	// latest is the latest watermark that the bolt has been told. The task's own may go back, but the bolt's never does.
	latest int64
}

func (b *plainBolt) open(ctx context.Context) error {
	return b.bolt.Prepare(ctx, b.public(), (*topology.Collector)(b.out))
}

func (b *plainBolt) process(ctx context.Context, st *step) error {
	if st.checkpoint != 0 {
		return b.buffering.BeforeCheckpoint(ctx, st.checkpoint)
	}
	if b.debug || b.hooks.executes != nil {
		b.executeWatched(ctx, st.take())
		return nil
	}
	task := b.task
	for st.left() > 0 {
		t := st.take()
		task.noteCall()
		b.bolt.Execute(ctx, (*topology.Tuple)(t))
		task.noteWork()
		if task.interrupted.Load() {
			break
		}
	}
	return nil
}

// executeWatched makes one call, and shows it to the debug log and the hooks.
func (b *plainBolt) executeWatched(ctx context.Context, t *flow.Tuple) {
	b.traceExecute(t)
	b.noteCall()
	began := b.beginExecute()
	b.bolt.Execute(ctx, (*topology.Tuple)(t))
	b.endExecute(t, began)
	b.noteWork()
}

func (b *plainBolt) advance(ctx context.Context, heard flow.Watermark) flow.Watermark {
	if listener, listens := b.bolt.(topology.WatermarkBolt); listens && heard.Micros > b.latest {
		b.latest = heard.Micros
		listener.Watermark(ctx, heard.Time())
	}
	if holder, holds := b.bolt.(program.WatermarkHolder); holds && heard.Micros > 0 {
		held := flow.NewWatermark(holder.HoldBack(heard.Time()), heard.Idle)
		heard.Micros = max(held.Micros, 0)
	}
	return heard
}

func (*plainBolt) quiesce() error { return nil }

func (b *plainBolt) close(ctx context.Context) error { return b.bolt.Cleanup(ctx) }

// A basicBolt is the adapter of a bolt whose emits are anchored, and whose tuples are acked, for it.
type basicBolt struct {
	*instance
	bolt topology.BasicBolt
}

func (b *basicBolt) open(ctx context.Context) error {
	if chain, isChain := b.bolt.(program.Chain); isChain {
		b.chain = chain
		chain.Attach(b.out)
		b.keepsNoTuples = chain.KeepsNoTuples() && len(b.hooks.all) == 0
	}
	return b.bolt.Prepare(ctx, b.public())
}

// process acks the tuples together, which is cheaper than one by one. A tick needs no ack, and the debug log and hooks
// see each tuple.
func (b *basicBolt) process(ctx context.Context, st *step) error {
	if st.checkpoint != 0 {
		return b.buffering.BeforeCheckpoint(ctx, st.checkpoint)
	}
	if st.tuples[0].IsTick() || b.debug || b.hooks.executes != nil || b.hooks.acks != nil {
		b.execute(ctx, st.take(), b.out)
		return nil
	}
	task, out := b.task, b.out
	for st.left() > 0 {
		t := st.take()
		out.SetInput(t)
		task.noteCall()
		if err := b.bolt.Execute(ctx, (*topology.Tuple)(t), (*topology.BasicCollector)(out)); err != nil {
			b.fail(ctx, t, err)
		}
		task.flow.Input.Returned(st.given)
		task.noteWork()
		if task.interrupted.Load() {
			break
		}
	}
	return nil
}

// execute makes one call, and acks or fails its tuple.
func (b *basicBolt) execute(ctx context.Context, t *flow.Tuple, out *flow.Collector) {
	b.traceExecute(t)
	b.noteCall()
	out.SetInput(t)
	began := b.beginExecute()
	err := b.bolt.Execute(ctx, (*topology.Tuple)(t), (*topology.BasicCollector)(out))
	b.endExecute(t, began)
	if err != nil {
		b.fail(ctx, t, err)
	} else {
		out.Ack(t)
	}
	b.noteWork()
}

// fail answers an error from Execute. One that comes after the context has ended is likely due to that, and is no news.
func (b *basicBolt) fail(ctx context.Context, t *flow.Tuple, err error) {
	(*topology.Collector)(b.out).Fail((*topology.Tuple)(t), err)
	if ctx.Err() == nil {
		b.report(err)
	}
}

func (b *basicBolt) advance(_ context.Context, heard flow.Watermark) flow.Watermark {
	if b.chain != nil {
		return b.chain.Advance(heard)
	}
	return heard
}

func (*basicBolt) quiesce() error { return nil }

func (b *basicBolt) close(ctx context.Context) error { return b.bolt.Cleanup(ctx) }

// traceExecute logs, if topology.debug is set, a tuple that is about to be executed. Ticks would drown the others.
func (t *task) traceExecute(tuple *flow.Tuple) {
	if !tuple.IsTick() {
		t.flow.Trace("execute", tuple)
	}
}
