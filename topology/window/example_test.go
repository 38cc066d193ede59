package window_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

// gusts emits a reading every 20 seconds of event time, for two minutes.
type gusts struct {
	topology.BaseSpout
	out    *topology.SpoutCollector
	speeds []int
	next   time.Time
}

func (*gusts) Outputs() []topology.Stream { return topology.Fields("speed", "time") }

func (g *gusts) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	g.out, g.speeds, g.next = out, []int{12, 31, 18, 40, 22, 9}, time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	return nil
}

func (g *gusts) NextTuple(context.Context) error {
	if len(g.speeds) > 0 {
		g.out.Emit(g.speeds[0], g.next)
		g.speeds, g.next = g.speeds[1:], g.next.Add(20*time.Second)
	}
	return nil
}

func (g *gusts) Watermark(context.Context) (time.Time, bool) { return g.next, false }

func Example() {
	results := make(chan string, 2)
	strongest := window.Aggregate(
		window.Tumbling(time.Minute).EventTime("time", window.DropLate()),
		func(most int64, in *topology.Tuple) (int64, error) { return max(most, in.Int(0)), nil },
		func(_ context.Context, w window.Window, most int64, _ *window.Collector) error {
			results <- fmt.Sprintln(w.Start.Format("15:04"), most)
			return nil
		})
	definition := topology.Define("gusts", func(b *topology.Builder, _ struct{}) error {
		b.Spout("gusts", func() topology.Spout { return new(gusts) })
		b.Bolt("strongest", strongest).GlobalGrouping("gusts")
		return nil
	})

	cluster := gale.NewLocalCluster()
	if err := cluster.Submit(context.Background(), "gusts", definition.With(struct{}{}), nil); err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	fmt.Print(<-results, <-results)
	// Output:
	// 12:00 31
	// 12:01 40
}
