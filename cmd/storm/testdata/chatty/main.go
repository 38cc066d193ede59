// Chatty is a topology whose spout logs each number at two levels, and sends it to both tasks of a bolt.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

type counter struct {
	topology.BaseSpout
	out *topology.SpoutCollector
	n   int
}

func (*counter) Outputs() []topology.Stream { return topology.Fields("n") }

func (c *counter) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	c.out = out
	task.ReportError(errors.New("older"))
	task.ReportError(errors.New("newer"))
	return nil
}

func (c *counter) NextTuple(ctx context.Context) error {
	c.n++
	log := topology.TaskFrom(ctx).Logger()
	log.Debug("whisper", "n", c.n)
	log.Warn("shout", "n", c.n)
	c.out.Emit(c.n)
	time.Sleep(20 * time.Millisecond)
	return nil
}

func drop(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil }

func main() {
	gale.Main(topology.Define("chatty", func(b *topology.Builder, _ struct{}) error {
		b.Spout("numbers", func() topology.Spout { return new(counter) })
		b.BasicBolt("sink", topology.Func(drop)).Parallelism(2).AllGrouping("numbers")
		return nil
	}))
}
