package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type payment struct {
	Merchant string
	Cents    int64
	At       time.Time
}

type revenue = stream.Result[string, int64]

// A ledger is a sink whose store is down.
type ledger struct{}

func (ledger) Write(context.Context, *sink.Batch[revenue]) error {
	return errors.New("the ledger is closed")
}

type paymentsParams struct {
	Input string `help:"File of payments, which is followed." required:""`
}

// payments is a typed stream of three components, with state, event time and a sink.
var payments = topology.Define("payments", func(b *topology.Builder, p paymentsParams) error {
	all := stream.From(b, "payments", file.Follow(p.Input, file.JSONLines[payment](), file.IdleTimeout(time.Hour))).
		Timed(func(paid payment) time.Time { return paid.At }, time.Second, window.DropLate()).
		Filter(func(paid payment) bool { return paid.Cents != 0 })
	byMerchant := stream.KeyBy(all, func(paid payment) string { return paid.Merchant })
	sums := stream.Sum(byMerchant, "revenue", stream.Running(), func(paid payment) int64 { return paid.Cents })
	sums.To("ledger", func() sink.Sink[revenue] { return ledger{} })
	b.Set("topology.state.checkpoint.interval.ms", 500)
	return nil
})

var (
	refusals = state.NewValue[int]("refusals")
	position = state.NewTable[int]("position")
)

// blocked has a bolt that panics at its one tuple, which costs a rollback, and then fails it for ever.
// Another never finishes with the tuple, and so keeps a checkpoint open.
var blocked = topology.Define("blocked", func(b *topology.Builder, _ struct{}) error {
	emitOnce := func(_ *topology.Task, out *topology.SpoutCollector, turn int) {
		if turn == 0 {
			out.Emit("invoice-17")
		}
	}
	b.Spout("invoices", paced{pause: 50 * time.Millisecond, fields: []string{"id"}, emit: emitOnce}.spout).Keeps(position)
	var calls atomic.Int64
	refuse := func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
		if calls.Add(1) == 1 {
			loseTemper()
		}
		return errors.New("no such customer")
	}
	b.BasicBolt("bill", topology.Func(refuse)).FieldsGrouping("invoices", "id").Keeps(refusals)
	hang := func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) error {
		<-ctx.Done()
		return nil
	}
	b.BasicBolt("archive", topology.Func(hang)).ShuffleGrouping("invoices")
	b.Set("topology.message.timeout.secs", 3600)
	b.Set("topology.state.checkpoint.interval.ms", 500)
	return nil
})
