package main

import (
	"context"
	"os"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type soakParams struct {
	Rate   int64  `help:"purchases a second" required:""`
	Start  int64  `help:"Unix milliseconds at which the first purchase is due" required:""`
	Stop   string `help:"a file whose appearance ends the input" required:"" type:"path"`
	Output string `help:"folder for the totals" required:"" type:"path"`
}

// soak adds up purchases in several kinds of state. Every key is soon finished with, so the state should not grow.
var soak = topology.Define("soak", func(b *topology.Builder, p soakParams) error {
	purchases := stream.From(b, "purchases", func() stream.Source[workload.Purchase] { return &purchaseSource{soakParams: p} }).
		Timed(func(e workload.Purchase) time.Time { return e.At }, workload.PurchaseDisorder, window.DropLate())
	byUser := stream.KeyBy(purchases, func(e workload.Purchase) int64 { return e.User })
	byShop := stream.KeyBy(purchases, func(e workload.Purchase) int64 { return e.Shop })
	cents := func(e workload.Purchase) int64 { return e.Cents }
	totals := func(id string, sums *stream.Stream[stream.Result[int64, int64]]) *stream.Stream[workload.Total] {
		return stream.Map(sums.Parallelism(2), func(r stream.Result[int64, int64]) workload.Total {
			return workload.Total{Operator: id, Key: r.Key, EndMillis: r.End.UnixMilli(), Cents: r.Value}
		})
	}
	stream.Merge(
		totals("tumbling", stream.Sum(byUser, "tumbling", window.Tumbling(workload.UserTumble), cents)),
		totals("sliding", stream.Sum(byUser, "sliding", window.Sliding(workload.UserLength, workload.UserSlide), cents)),
		totals("shops", stream.Sum(byShop, "shops", window.Sliding(workload.ShopLength, workload.ShopSlide), cents)),
		totals("sessions", stream.Sum(byUser, "sessions", window.Session(workload.UserGap), cents)),
		stream.Process(byUser, "bills", addToBill, closeBill, billItems, billDue, billTimer).Parallelism(2),
	).To("files", file.JSONLinesSink[workload.Total](file.Target{Dir: p.Output, RollAge: 2 * time.Second}))
	return nil
})

var (
	billItems = state.NewList[int64]("items")
	billDue   = state.NewValue[time.Time]("due")
	billTimer = state.NewTimer("quiet", state.EventTime)
)

func addToBill(c *stream.Call[int64, workload.Total], e workload.Purchase) error {
	due := e.At.Add(workload.UserGap)
	billItems.Append(c.StateKey(), e.Cents)
	billDue.Set(c.StateKey(), due)
	billTimer.Set(c.StateKey(), due)
	return nil
}

func closeBill(c *stream.Call[int64, workload.Total], _ *state.Timer) error {
	bill := workload.Total{Operator: "bills", Key: c.Key(), EndMillis: billDue.Take(c.StateKey()).UnixMilli()}
	for _, cents := range billItems.Take(c.StateKey()) {
		bill.Cents += cents
	}
	c.Emit(bill)
	return nil
}

// A purchaseSource emits each purchase when it is due. Once the file Stop exists, it emits what is due by then, and ends.
type purchaseSource struct {
	topology.BaseSpout
	soakParams
	out stream.Output[workload.Purchase]
	// due counts the purchases that were due when the source last looked at the clock.
	next, due int64
	isLast    bool
}

func (*purchaseSource) Keeps() []topology.State { return []topology.State{position} }

func (s *purchaseSource) Open(ctx context.Context, _ *topology.Task, out stream.Output[workload.Purchase]) error {
	s.out, s.next = out, position.Get(ctx, "next")
	return nil
}

func (s *purchaseSource) Next(ctx context.Context) error {
	switch {
	case s.next < s.due:
		s.out.Emit(workload.NthPurchase(s.next))
		s.next++
		position.Set(ctx, "next", s.next)
	case s.isLast:
		return topology.ErrEnd
	default:
		_, err := os.Stat(s.Stop)
		s.isLast = err == nil
		// Purchases come due 20 times a second, so that the job sleeps in between.
		const stepMillis = 50
		elapsed := (time.Now().UnixMilli() - s.Start) / stepMillis * stepMillis
		s.due = elapsed * s.Rate / 1000
	}
	return nil
}
