package drain_test

import (
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/drain"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

func TestTheQuietPeriodIsTwoOfTheLongestTick(t *testing.T) {
	tick := func(secs any) config.Config { return config.Config{config.TickInterval.Name: secs} }
	for name, test := range map[string]struct {
		topology, spout, bolt config.Config
		want                  time.Duration
	}{
		"no ticks":                {want: 10 * time.Second},
		"a quick one":             {bolt: tick(0.1), want: 10 * time.Second},
		"a slow one":              {bolt: tick(60), want: 2 * time.Minute},
		"the topology's":          {topology: tick(30), want: time.Minute},
		"a bolt's own goes first": {topology: tick(30), bolt: tick(6), want: 12 * time.Second},
		"a spout gets no ticks":   {spout: tick(60), want: 10 * time.Second},
	} {
		components := []graph.Component{{Spout: true, Config: test.spout}, {Config: test.bolt}}
		if got := drain.QuietPeriod(&graph.Topology{Components: components}, test.topology); got != test.want {
			t.Errorf("%s: got %v; want %v", name, got, test.want)
		}
	}
}

func TestADrainEndsTenSecondsAfterTheLastWork(t *testing.T) {
	// Each case gives a task's figures at a second. What it does, it does until the 30th.
	const until = 30
	for name, test := range map[string]struct {
		at   func(n int64) stats.Task
		want int64
	}{
		"holding":   {func(int64) stats.Task { return stats.Task{Pending: 9, Inputs: []stats.Input{{Executed: 9}}} }, 10},
		"executing": {func(n int64) stats.Task { return stats.Task{Inputs: []stats.Input{{Executed: n}}} }, 40},
		"acking":    {func(n int64) stats.Task { return stats.Task{Inputs: []stats.Input{{Acked: n}}} }, 40},
		"failing":   {func(n int64) stats.Task { return stats.Task{Inputs: []stats.Input{{Failed: n}}} }, 40},
		"emitting":  {func(n int64) stats.Task { return stats.Task{Outputs: []stats.Output{{Emitted: n}}} }, 40},
		"hearing acks": {func(n int64) stats.Task {
			return stats.Task{Outputs: []stats.Output{{Acked: n}}}
		}, 40},
		"hearing only of timeouts": {func(n int64) stats.Task {
			return stats.Task{Outputs: []stats.Output{{Failed: n}}, Load: stats.Load{Failures: map[string]int64{stats.TimedOut: n}}}
		}, 10},
		"with a heartbeat too large to store": {func(n int64) stats.Task { return stats.Task{Progress: n} }, 40},
		"in one long Execute": {func(n int64) stats.Task {
			return stats.Task{Queued: 1 - n/until, Inputs: []stats.Input{{Executed: n / until}}}
		}, 40},
		"in one long tick":             {func(n int64) stats.Task { return stats.Task{Load: stats.Load{BusyMillis: 1000 * n}} }, 31},
		"busy with shorter ticks":      {func(n int64) stats.Task { return stats.Task{Load: stats.Load{BusyMillis: 700 * n}} }, 10},
		"in a child's long tick":       {func(n int64) stats.Task { return stats.Task{CallMillis: 1000 * (n % until)} }, 30},
		"always found in a short tick": {func(int64) stats.Task { return stats.Task{CallMillis: 300} }, 10},
		"waiting for a dead task": {func(n int64) stats.Task {
			return stats.Task{Queued: 1, CallMillis: 1000 * n, Load: stats.Load{BlockedMillis: 1000 * n}}
		}, 10},
		"in a long tick, and heard late": {func(n int64) stats.Task {
			return stats.Task{Millis: 500 * n, Load: stats.Load{BusyMillis: 500 * n}}
		}, 31},
	} {
		var watch drain.Watch
		second := int64(0)
		for ; second < 100; second++ {
			now := time.Hour + time.Duration(second)*time.Second
			if !watch.Due(now, drain.ShortestQuiet) {
				t.Fatalf("%s: no figures are wanted at second %d", name, second)
			}
			watch = watch.With(now, map[int]stats.Task{1: {}, 2: test.at(min(second, until))})
			if watch.IsQuiet(drain.ShortestQuiet) {
				break
			}
		}
		if second != test.want {
			t.Errorf("%s: it ended at second %d; want %d", name, second, test.want)
		}
	}
}
