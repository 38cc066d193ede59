package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/topology"
)

type shopParams struct {
	Params  params `embed:""`
	Checker string `default:"fraud-check" help:"The id of the bolt that panics."`
	Remark  string `default:"gift wrap" help:"Goes into every tuple, log line and panic."`
	// Leak is put wherever a careless program might put a password.
	Leak        topology.Secret
	APIPassword string
}

// shop has one slow bolt, enrich, and one that panics now and then.
var shop = topology.Define("shop", func(b *topology.Builder, p shopParams) error {
	fields := []string{"order", "customer", "remark", "password"}
	remark := func() string {
		leak, _ := p.Leak.Reveal() // the test that sets it looks for the mask
		return p.Remark + leak
	}
	b.Spout("orders", sourceOf(topology.Fields(fields...), func(task *topology.Task, out *topology.SpoutCollector, turn int) {
		if turn%50 == 0 {
			task.Logger().Info("took an order", "number", turn, "remark", remark())
			task.Logger().Debug("looked closely")
		}
		out.EmitTracked(turn, turn, fmt.Sprint("customer-", turn%97), remark(), p.APIPassword)
	})).Parallelism(2).MaxPending(50)
	passOn := func(delay time.Duration) func() topology.BasicBolt {
		return topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
			time.Sleep(delay)
			topology.TaskFrom(ctx).Counter("seen").Add(1)
			out.Emit(in.Int(0), in.String(1), in.String(2), in.String(3))
			return nil
		}, fields...)
	}
	b.BasicBolt("parse", passOn(0)).Parallelism(2).ShuffleGrouping("orders")
	b.BasicBolt("enrich", passOn(5*time.Millisecond)).Parallelism(2).FieldsGrouping("parse", "customer")
	b.BasicBolt("store", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil })).
		Parallelism(2).ShuffleGrouping("enrich")
	var checked atomic.Int64
	b.BasicBolt(p.Checker, topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		if checked.Add(1)%500 == 20 {
			scoreOrder(in.String(2))
		}
		return nil
	})).ShuffleGrouping("parse")
	return nil
})

//go:noinline
func scoreOrder(remark string) { panic("cannot score an order with the remark " + remark) }

// hanging has a bolt that never returns from its first call.
var hanging = topology.Define("hanging", func(b *topology.Builder, _ params) error {
	addTrickle(b)
	b.BasicBolt("caller", topology.Func(awaitReply)).ShuffleGrouping("source")
	return nil
})

func awaitReply(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) error {
	<-ctx.Done()
	return nil
}

// flooding writes about 20 kB for each tuple, through its logger and to standard output.
var flooding = topology.Define("flooding", func(b *topology.Builder, _ params) error {
	noise := strings.Repeat("x", 10_000)
	b.Spout("source", sourceOf(topology.Fields("number"), func(task *topology.Task, out *topology.SpoutCollector, turn int) {
		task.Logger().Info(noise)
		fmt.Fprintln(os.Stdout, noise)
		out.EmitTracked(turn, turn)
		time.Sleep(time.Millisecond)
	}))
	return nil
})

// hoarding keeps 8 MB for each tuple, up to 400 MB.
var hoarding = topology.Define("hoarding", func(b *topology.Builder, _ params) error {
	addTrickle(b)
	var hoard []string
	b.BasicBolt("cache", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
		if len(hoard) < 50 {
			hoard = append(hoard, strings.Repeat("x", 8<<20))
		}
		return nil
	})).ShuffleGrouping("source")
	return nil
})
