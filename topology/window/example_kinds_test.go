package window_test

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

func ExampleCombine() {
	lastDay := window.Sliding(24*time.Hour, time.Minute).By("campaign").EventTime("time", window.DropLate())
	window.Combine(lastDay, addOne, func(a, b int) int { return a + b }, emitCount, "campaign", "since", "clicks")
}

func ExampleSpec_EarlyEvery() {
	days := window.Daily("America/New_York").By("shop").EventTime("time", window.LateTo("late")).
		EarlyEvery(10 * time.Second).AllowLateness(time.Hour)
	window.Aggregate(days, addOne, emitCount, "shop", "day", "sales")
}

func ExampleLeftJoin() {
	emitPair := func(_ context.Context, _ window.Window, order, payment *topology.Tuple, out *window.Collector) error {
		out.Emit(order.Value(order.Index("id")), payment != nil)
		return nil
	}
	topology.Define("paid", func(b *topology.Builder, _ struct{}) error {
		orders := window.Side{Source: "orders", Key: []string{"id"}}
		payments := window.Side{Source: "payments", Key: []string{"order"}}
		hours := window.Tumbling(time.Hour).EventTime("time", window.DropLate())
		b.Bolt("paid", window.LeftJoin(hours, orders, payments, emitPair, "order", "paid")).
			FieldsGrouping("orders", "id").FieldsGrouping("payments", "order")
		return nil
	})
}
