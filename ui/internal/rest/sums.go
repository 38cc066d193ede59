package rest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

// A window is one of [stats.Windows], or 0 for all time.
type window time.Duration

var windows = []window{window(stats.Windows[0]), window(stats.Windows[1]), window(stats.Windows[2]), 0}

func parseWindow(text string) (window, error) {
	i := slices.IndexFunc(windows, func(w window) bool { return w.name() == cmp.Or(text, ":all-time") })
	if i < 0 {
		return 0, fmt.Errorf("the window is %.40q, but must be 600, 10800, 86400 or :all-time", text)
	}
	return windows[i], nil
}

func (w window) name() string {
	if w == 0 {
		return ":all-time"
	}
	return strconv.Itoa(int(time.Duration(w).Seconds()))
}

func (w window) pretty() string { return cmp.Or(pretty(time.Duration(w)), "All time") }
func (w window) hint() object   { return object{"window": w.name(), "windowHint": w.pretty()} }
func (w window) row() object    { return object{"window": w.name(), "windowPretty": w.pretty()} }

// A sum adds up streams.
type sum struct{ thriftapi.Totals }

func (s *sum) sent() object {
	return object{"emitted": s.Out.Emitted, "transferred": s.Out.Transferred}
}

func (s *sum) trees() object {
	return s.sent().with(object{"acked": s.Out.Acked, "failed": s.Out.Failed, "completeLatency": decimal(stats.MeanMillis(s.Out.CompleteNanos, s.Out.Acked))})
}

func (s *sum) received() object {
	return object{
		"executed": s.In.Executed, "acked": s.In.Acked, "failed": s.In.Failed,
		"executeLatency": decimal(stats.MeanMillis(s.In.ExecuteNanos, s.In.Executed)), "processLatency": decimal(stats.MeanMillis(s.In.ProcessNanos, s.In.Acked)),
	}
}

// A stream is an output, or with a source an input.
type stream struct{ source, id string }

// sums are the figures of some executors in one window.
type sums struct {
	sum
	byStream map[stream]*sum
}

func add(executors []thriftapi.Executor, w window) sums {
	all := sums{byStream: map[stream]*sum{}}
	own := func(s stream) *sum {
		all.byStream[s] = cmp.Or(all.byStream[s], new(sum))
		return all.byStream[s]
	}
	for _, e := range executors {
		for _, task := range e.Stats {
			task = task.Over(time.Duration(w))
			for _, o := range task.Outputs {
				all.AddOutput(o)
				own(stream{"", o.Stream}).AddOutput(o)
			}
			for _, in := range task.Inputs {
				all.AddInput(in)
				own(stream{in.Source, in.Stream}).AddInput(in)
			}
		}
	}
	return all
}

func (s sums) streams() []stream {
	return slices.SortedFunc(maps.Keys(s.byStream), func(a, b stream) int { return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.id, b.id)) })
}

// figures are those that Storm gives for a spout, or for a bolt.
func figures(executors []thriftapi.Executor, w window, spout bool) object {
	all := add(executors, w)
	if spout {
		return all.trees()
	}
	return all.sent().with(all.received(), object{"capacity": decimal(thriftapi.Capacity(executors))})
}
