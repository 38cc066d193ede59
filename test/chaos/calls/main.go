// Calls is the bundle of the fault test beside it, which kills DRPC servers and workers under calls.
package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
	"github.com/galestream/gale/topology/query"
	"github.com/galestream/gale/topology/state"
)

type params struct {
	Prefix string `help:"Starts the names of the functions."`
	Starts string `help:"Keep state, and add a byte to this file whenever its bolt starts."`
}

// terms is how many items the function sum makes of each call.
const terms = 40

var functions = topology.Define("functions", func(b *topology.Builder, p params) error {
	b.Workers(2)
	b.MessageTimeout(10 * time.Second) // no call may time out in a change, however busy the machine
	b.Spout("requests", drpc.Spout(p.Prefix+"echo")).Parallelism(2)
	b.BasicBolt("echo", topology.Func(echo, "result", "return-info")).Parallelism(2).Concurrency(8).ShuffleGrouping("requests")
	b.BasicBolt("return", drpc.ReturnResults).Parallelism(2).ShuffleGrouping("echo")

	numbers := drpc.Each(drpc.Requests(b, p.Prefix+"sum"), "numbers", 2, func(_ context.Context, args string, emit func(int)) error {
		first, err := strconv.Atoi(args)
		for i := range terms {
			emit(first + i)
		}
		return err
	})
	sums := drpc.Gather(numbers, "partial", 4, strconv.Itoa, func(_ context.Context, numbers []int, emit func(int)) error {
		time.Sleep(time.Millisecond) // so that a kill finds calls here
		emit(sum(numbers))
		return nil
	})
	drpc.Return(sums, "total", 2, func(_ context.Context, sums []int) (string, error) { return fmt.Sprint(sum(sums)), nil })

	if p.Starts != "" {
		b.Checkpoints(100 * time.Millisecond)
		b.Spout("clock", func() topology.Spout { return new(clock) })
		b.BasicBolt("count", func() topology.BasicBolt { return counter{starts: p.Starts} }).GlobalGrouping("clock").Keeps(ticks)
	}
	return nil
})

func echo(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	if in.String(0) == "panic" {
		panic("as asked")
	}
	time.Sleep(20 * time.Millisecond)
	out.Emit(in.String(0)+"!", in.String(1))
	return nil
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

type clock struct {
	topology.BaseSpout
	out *topology.SpoutCollector
}

func (*clock) Outputs() []topology.Stream { return topology.Fields("time") }

func (c *clock) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	c.out = out
	return nil
}

func (c *clock) NextTuple(context.Context) error {
	time.Sleep(20 * time.Millisecond)
	c.out.Emit(time.Now())
	return nil
}

var ticks = state.NewValue[int]("ticks", query.By[struct{}]())

type counter struct {
	topology.BaseBasicBolt
	starts string
}

func (c counter) Prepare(context.Context, *topology.Task) error {
	file, err := os.OpenFile(c.starts, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(".")
	return err
}

func (counter) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	*ticks.Edit(state.KeyOf(in))++
	return nil
}

func main() { gale.Main(functions) }
