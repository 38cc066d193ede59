package transactional

import (
	"context"

	"github.com/galestream/gale/topology"
)

// An emitter is a task that emits its share of each attempt.
type emitter struct {
	sender
	spout encodedSpout
}

func (e *emitter) Outputs() []topology.Stream { return withProtocol(e.spout.Outputs()) }

func (e *emitter) Check(self topology.Node, graph map[string]topology.Node) []string {
	return append(e.place.Check(self, graph), e.spout.Check(self, graph)...)
}

func (e *emitter) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) error {
	e.prepare(task, out, e.spout.Outputs())
	return e.spout.Open(ctx, task)
}

func (e *emitter) Execute(ctx context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	txid, attempt := attemptOf(in)
	batch := e.newBatch(txid, attempt)
	batch.sent.emission = &emission{oldest: in.Int(0), exposure: exposure(in.Int(2))}
	if err := e.call(ctx, in, batch, func() error { return e.spout.Emit(ctx, in.Bytes(1), batch) }); err != nil {
		e.out.Fail(in, err)
		return
	}
	e.end(in, batch, in.Int(0))
	e.out.Ack(in)
}

func (e *emitter) Cleanup(ctx context.Context) error { return e.spout.Close(ctx) }
