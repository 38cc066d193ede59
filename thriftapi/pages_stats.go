package thriftapi

import (
	"fmt"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// windowName is Storm's name for one of stormWindows.
func windowName(window time.Duration) string {
	if window == allTime {
		return ":all-time"
	}
	return strconv.Itoa(int(window.Seconds()))
}

// parseWindow takes no name for all time.
func parseWindow(name string) (time.Duration, error) {
	for _, window := range stormWindows {
		if name == "" || name == windowName(window) {
			return window, nil
		}
	}
	return 0, fmt.Errorf("the window is %.40q, but must be one of %q", name, convert(stormWindows, windowName))
}

// tasksOver returns the figures of the executors' tasks within a window.
func tasksOver(executors []Executor, window time.Duration) (tasks []stats.Task) {
	for _, e := range executors {
		for _, task := range e.Stats {
			tasks = append(tasks, task.Over(window))
		}
	}
	return tasks
}

// topologyStats counts every component's emits, but only the spouts' acks and fails, which are of whole trees.
func topologyStats(executors []Executor) *wire.TopologyStats {
	figures := &wire.TopologyStats{
		WindowToEmitted: map[string]int64{}, WindowToTransferred: map[string]int64{},
		WindowToAcked: map[string]int64{}, WindowToFailed: map[string]int64{}, WindowToCompleteLatenciesMs: map[string]float64{},
	}
	for _, window := range stormWindows {
		name := windowName(window)
		out, _ := totals(tasksOver(executors, window))
		figures.WindowToEmitted[name] = out.Emitted
		figures.WindowToTransferred[name] = out.Transferred
		figures.WindowToAcked[name] = out.Acked
		figures.WindowToFailed[name] = out.Failed
		figures.WindowToCompleteLatenciesMs[name] = stats.MeanMillis(out.CompleteNanos, out.Acked)
	}
	return figures
}

func componentType(isSpout bool) wire.ComponentType {
	if isSpout {
		return wire.ComponentType_SPOUT
	}
	return wire.ComponentType_BOLT
}

// aggregate adds up some executors of one component.
func aggregate(isSpout bool, executors []Executor, window time.Duration) *wire.ComponentAggregateStats {
	out, in := totals(tasksOver(executors, window))
	figures := spoutAggregate(out)
	if !isSpout {
		figures = boltAggregate(out, in)
		figures.SpecificStats.Bolt.Capacity = new(Capacity(executors))
	}
	figures.CommonStats.NumExecutors = new(clamp32(len(executors)))
	figures.CommonStats.NumTasks = new(countTasks(executors))
	return figures
}

func spoutAggregate(out stats.Output) *wire.ComponentAggregateStats {
	return &wire.ComponentAggregateStats{
		Type:        new(wire.ComponentType_SPOUT),
		CommonStats: &wire.CommonAggregateStats{Emitted: &out.Emitted, Transferred: &out.Transferred, Acked: &out.Acked, Failed: &out.Failed},
		SpecificStats: &wire.SpecificAggregateStats{
			Spout: &wire.SpoutAggregateStats{CompleteLatencyMs: new(stats.MeanMillis(out.CompleteNanos, out.Acked))},
		},
	}
}

func boltAggregate(out stats.Output, in stats.Input) *wire.ComponentAggregateStats {
	return &wire.ComponentAggregateStats{
		Type:        new(wire.ComponentType_BOLT),
		CommonStats: &wire.CommonAggregateStats{Emitted: &out.Emitted, Transferred: &out.Transferred, Acked: &in.Acked, Failed: &in.Failed},
		SpecificStats: &wire.SpecificAggregateStats{Bolt: &wire.BoltAggregateStats{
			Executed:         &in.Executed,
			ExecuteLatencyMs: new(stats.MeanMillis(in.ExecuteNanos, in.Executed)),
			ProcessLatencyMs: new(stats.MeanMillis(in.ProcessNanos, in.Acked)),
		}},
	}
}

func outputAggregates(isSpout bool, executors []Executor, window time.Duration) map[string]*wire.ComponentAggregateStats {
	byStream := map[string]*wire.ComponentAggregateStats{}
	for stream, out := range sumOutputs(tasksOver(executors, window)) {
		if isSpout {
			byStream[stream] = spoutAggregate(out)
		} else {
			byStream[stream] = boltAggregate(out, stats.Input{})
		}
	}
	return byStream
}

func inputAggregates(executors []Executor, window time.Duration) map[*wire.GlobalStreamId]*wire.ComponentAggregateStats {
	byStream := map[*wire.GlobalStreamId]*wire.ComponentAggregateStats{}
	for stream, in := range sumInputs(tasksOver(executors, window)) {
		byStream[stream] = boltAggregate(stats.Output{}, in)
	}
	return byStream
}
