// Tally is the bundle whose state the tests change. It adds up amounts for ten keys, k0 to k9, in turn.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/query"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
)

type params struct {
	Orders   string `help:"File with two numbers: how many rounds of the keys to emit in all, and the amount for those still to come." required:""`
	Edition  string `help:"Changes nothing but the parameters."`
	Wide     bool   `help:"Add a field to the stored type."`
	Broken   bool   `help:"Make the bolt fail to start."`
	Tracked  bool   `help:"Keep no state."`
	Relay    bool   `help:"Add a bolt before the one with state, which moves every task's id."`
	Ordinary bool   `help:"Use a spout that keeps no position, and emits again what fails."`
	Sink     string `help:"Also write each amount with a sink, to a file for each batch in this folder."`
	Upgrade  string `help:"With --wide, double each stored total: after a pause of this length, or with 'panic' never."`
	Queried  bool   `help:"Also keep each sum in a state that answers queries."`
}

type (
	total     struct{ Sum int64 }
	wideTotal struct{ Sum, Count int64 }
)

var (
	position = state.NewTable[int]("position")
	totals   = state.NewValue[total]("totals")
	sums     = state.NewValue[int64]("sums", query.By[string]())
)

func newWideTotals(p params) *state.Value[wideTotal] {
	if p.Upgrade == "" {
		return state.NewValue[wideTotal]("totals")
	}
	return state.NewValue[wideTotal]("totals", state.Upgrade(func(old total) wideTotal {
		pause, err := time.ParseDuration(p.Upgrade)
		if err != nil {
			panic("no exchange rate")
		}
		time.Sleep(pause)
		return wideTotal{Sum: 2 * old.Sum}
	}))
}

var tally = topology.Define("tally", func(b *topology.Builder, p params) error {
	wideTotals := newWideTotals(p)
	spout := b.Spout("source", func() topology.Spout {
		if p.Ordinary {
			return &ordinary{source: source{params: p}}
		}
		return &source{params: p}
	})
	feeder := "source"
	if p.Relay {
		feeder = "relay"
		b.BasicBolt("relay", topology.Func(relay, "key", "amount")).Parallelism(3).ShuffleGrouping("source")
	}
	bolt := b.BasicBolt("sum", func() topology.BasicBolt { return &sum{params: p, wideTotals: wideTotals} }).Parallelism(2).FieldsGrouping(feeder, "key")
	switch {
	case p.Tracked:
		return nil
	case p.Wide:
		bolt.Keeps(wideTotals)
	default:
		bolt.Keeps(totals)
	}
	if p.Queried {
		bolt.Keeps(sums)
	}
	if p.Sink != "" {
		b.Bolt("out", sink.Bolt(func() sink.Sink[int64] { return folder(p.Sink) }, amountOf)).ShuffleGrouping(feeder)
	}
	if !p.Ordinary {
		spout.Keeps(position)
	}
	b.Set("topology.state.checkpoint.interval.ms", 100)
	return nil
})

// Beside the usual commands, it has: submit NAME PARAMETERS OPTIONS, with the last two in JSON.
func main() {
	if len(os.Args) != 5 || os.Args[1] != "submit" {
		gale.Main(tally)
	}
	gale.Init(tally)
	var p params
	var options gale.SubmitOptions
	err := errors.Join(json.Unmarshal([]byte(os.Args[3]), &p), json.Unmarshal([]byte(os.Args[4]), &options))
	if err == nil {
		err = gale.SubmitWith(context.Background(), os.Args[2], tally.With(p), nil, options)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func relay(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.Value(0), in.Value(1))
	return nil
}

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
	wideTotals *state.Value[wideTotal]
}

func (s *sum) Prepare(context.Context, *topology.Task) error {
	if s.Broken {
		return errors.New("no such table")
	}
	return nil
}

func (s *sum) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if s.Queried {
		*sums.Edit(state.KeyOf(in)) += in.Int(1)
	}
	if s.Wide {
		s.wideTotals.Edit(state.KeyOf(in)).Sum += in.Int(1)
	} else {
		totals.Edit(state.KeyOf(in)).Sum += in.Int(1)
	}
	return nil
}
