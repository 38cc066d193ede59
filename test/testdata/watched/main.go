// Watched is a checkpointed topology with something to show in every figure. Half of its tuples have one key, its event
// time is an hour behind, and its sink's store is down. Files in a folder give it further troubles.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
)

type params struct {
	Troubles string `help:"Folder in which a file called block makes a tuple fail for ever, and one called die ends workers." required:""`
}

func (p params) has(trouble string) bool {
	_, err := os.Stat(filepath.Join(p.Troubles, trouble))
	return err == nil
}

var (
	position = state.NewTable[int]("position")
	counts   = state.NewValue[int]("counts")
)

var watched = topology.Define("watched", func(b *topology.Builder, p params) error {
	b.Spout("clicks", func() topology.Spout { return &clicks{params: p} }).Keeps(position)
	b.BasicBolt("count", topology.Func(count)).Parallelism(2).FieldsGrouping("clicks", "user").Keeps(counts)
	numberOf := func(t *topology.Tuple) (int64, error) { return t.Int(1), nil }
	b.Bolt("out", sink.Bolt(func() sink.Sink[int64] { return broken{} }, numberOf)).ShuffleGrouping("clicks")
	b.Set("topology.state.checkpoint.interval.ms", 200)
	return nil
})

func main() { gale.Main(watched) }

func count(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if in.String(0) == "mallory" {
		return topology.Permanent(errors.New("no such account"))
	}
	// Twenty errors in a row use up the limit on logging, and the last of them has a stack, as a recovered panic has.
	if n := in.Int(1); n < 20 {
		topology.TaskFrom(ctx).ReportError(errors.New("no referrer"))
	} else if n == 20 {
		topology.TaskFrom(ctx).ReportError(errors.New("panic: bad agent\n\nmain.parse()\n\t/src/agent.go:7"))
	}
	*counts.Edit(state.KeyOf(in))++
	return nil
}

type clicks struct {
	topology.BaseSpout
	params
	out        *topology.SpoutCollector
	hasBlocked bool
}

func (*clicks) Outputs() []topology.Stream { return topology.Fields("user", "number", "agent") }

func (c *clicks) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	c.out = out
	task.Gauge("source.backlog").Set(7)
	task.Gauge("source.backlog.bytes").Set(700)
	task.SetWatermarkHolder("partition 3")
	return nil
}

func (c *clicks) NextTuple(ctx context.Context) error {
	time.Sleep(5 * time.Millisecond)
	if c.has("die") {
		os.Exit(3)
	}
	n := position.Get(ctx, "next")
	user := "robot"
	if n%2 == 1 {
		user = fmt.Sprint("user", n/2%20)
	}
	if !c.hasBlocked && c.has("block") {
		user, c.hasBlocked = "mallory", true
	}
	c.out.Emit(user, n, []byte("curl\u202e"))
	position.Set(ctx, "next", n+1)
	return nil
}

func (*clicks) Watermark(context.Context) (time.Time, bool) { return time.Now().Add(-time.Hour), false }

type broken struct{}

func (broken) Write(context.Context, *sink.Batch[int64]) error {
	return errors.New("connection refused")
}
