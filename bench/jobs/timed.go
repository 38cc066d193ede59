package main

import (
	"context"
	"errors"
	"time"

	"github.com/galestream/gale/topology"
)

// timedEvery picks the tuples that carry their due time: at a million a second, about as many as Flink times.
const timedEvery = 101

// timedRelay is the relay, still tracked, with its latency measured to the last bolt, where Flink's is.
var timedRelay = topology.Define("timedrelay", func(b *topology.Builder, p lineParams) error {
	lines, err := p.lines()
	shared := shareMeter(p.Meter)
	emit := func(out *topology.SpoutCollector, n int64, due time.Duration) {
		var dueNanos int64 // by the wall clock, which the other workers share
		if due != 0 && n%timedEvery == 0 {
			dueNanos = started.Add(due).UnixNano()
		}
		out.EmitTracked(n, lines[n%int64(len(lines))], dueNanos)
	}
	b.Spout("lines", func() topology.Spout {
		return &pacedSpout{shared: shared, fields: []string{"line", "due"}, emit: emit, isTimedAtSink: true}
	})
	b.BasicBolt("relay", topology.Func(forwardTimed, "line", "due")).Parallelism(2).ShuffleGrouping("lines")
	b.BasicBolt("drop", func() topology.BasicBolt { return &timer{sink: sink{shared: shared}} }).Parallelism(2).ShuffleGrouping("relay")
	return err
})

func forwardTimed(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.String(0), in.Int(1))
	return nil
}

// A timer is a last bolt that times the tuples which carry a due time.
type timer struct {
	sink
	meter *meter
}

func (t *timer) Prepare(ctx context.Context, task *topology.Task) (err error) {
	t.meter, err = t.shared.Get(ctx)
	return errors.Join(err, t.sink.Prepare(ctx, task))
}

func (t *timer) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if due := in.Int(1); due != 0 {
		t.meter.arrived(time.Unix(0, due).Sub(started))
	}
	t.seen.add()
	return nil
}
