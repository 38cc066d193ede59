// Tally is the bundle whose state the tests change. It adds up amounts for ten keys, k0 to k9, in turn.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

type params struct {
	Orders  string `help:"File with two numbers: how many rounds of the keys to emit in all, and the amount for those still to come." required:""`
	Edition string `help:"Changes nothing but the parameters."`
	Wide    bool   `help:"Add a field to the stored type."`
	Broken  bool   `help:"Make the bolt fail to start."`
	Tracked bool   `help:"Keep no state."`
}

type (
	total     struct{ Sum int64 }
	wideTotal struct{ Sum, Count int64 }
)

var (
	position   = state.NewTable[int]("position")
	totals     = state.NewValue[total]("totals")
	wideTotals = state.NewValue[wideTotal]("totals")
)

var tally = topology.Define("tally", func(b *topology.Builder, p params) error {
	spout := b.Spout("source", func() topology.Spout { return &source{params: p} })
	bolt := b.BasicBolt("sum", func() topology.BasicBolt { return &sum{params: p} }).Parallelism(2).FieldsGrouping("source", "key")
	switch {
	case p.Tracked:
		return nil
	case p.Wide:
		bolt.Keeps(wideTotals)
	default:
		bolt.Keeps(totals)
	}
	spout.Keeps(position)
	b.Set("topology.state.checkpoint.interval.ms", 100)
	return nil
})

func main() { gale.Main(tally) }

type source struct {
	topology.BaseSpout
	params
	out *topology.SpoutCollector
}

func (s *source) Outputs() []topology.Stream { return topology.Fields("key", "amount") }

func (s *source) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *source) NextTuple(ctx context.Context) error {
	orders, err := os.ReadFile(s.Orders)
	if err != nil || s.Tracked {
		return err
	}
	var rounds, amount int
	if _, err := fmt.Sscan(string(orders), &rounds, &amount); err != nil {
		return err
	}
	if done := position.Get(ctx, "rounds"); done < rounds {
		for key := range 10 {
			s.out.Emit(fmt.Sprint("k", key), amount)
		}
		position.Set(ctx, "rounds", done+1)
	}
	return nil
}

type sum struct {
	topology.BaseBasicBolt
	params
}

func (s *sum) Prepare(context.Context, *topology.Task) error {
	if s.Broken {
		return errors.New("no such table")
	}
	return nil
}

func (s *sum) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if s.Wide {
		wideTotals.Edit(state.KeyOf(in)).Sum += in.Int(1)
	} else {
		totals.Edit(state.KeyOf(in)).Sum += in.Int(1)
	}
	return nil
}
