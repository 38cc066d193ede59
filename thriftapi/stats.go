package thriftapi

import (
	"math"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// allTime stands for the window that starts with the worker.
const allTime = time.Duration(math.MaxInt64)

// stormWindows has the most useful first.
var stormWindows = append([]time.Duration{allTime}, stats.Windows[:]...)

// stormStats adds up an executor's tasks in the form that Storm's clients read. It is nil before the first report.
func stormStats(e Executor, windows []time.Duration) *wire.ExecutorStats {
	if len(e.Stats) == 0 || len(windows) == 0 {
		return nil
	}
	outputs := byWindow(e.Stats, windows, sumOutputs)
	specific := new(wire.ExecutorSpecificStats)
	if e.Spout {
		specific.Spout = &wire.SpoutStats{
			Acked:         figure(outputs, func(o stats.Output) int64 { return o.Acked }),
			Failed:        figure(outputs, func(o stats.Output) int64 { return o.Failed }),
			CompleteMsAvg: figure(outputs, func(o stats.Output) float64 { return stats.MeanMillis(o.CompleteNanos, o.Acked) }),
		}
	} else {
		inputs := byWindow(e.Stats, windows, sumInputs)
		specific.Bolt = &wire.BoltStats{
			Acked:        figure(inputs, func(i stats.Input) int64 { return i.Acked }),
			Failed:       figure(inputs, func(i stats.Input) int64 { return i.Failed }),
			Executed:     figure(inputs, func(i stats.Input) int64 { return i.Executed }),
			ProcessMsAvg: figure(inputs, func(i stats.Input) float64 { return stats.MeanMillis(i.ProcessNanos, i.Acked) }),
			ExecuteMsAvg: figure(inputs, func(i stats.Input) float64 { return stats.MeanMillis(i.ExecuteNanos, i.Executed) }),
		}
	}
	return &wire.ExecutorStats{
		Emitted:     figure(outputs, func(o stats.Output) int64 { return o.Emitted }),
		Transferred: figure(outputs, func(o stats.Output) int64 { return o.Transferred }),
		Specific:    specific,
		Rate:        1,
	}
}

// byWindow adds up the tasks in each window, under Storm's name for it.
func byWindow[Sums any](tasks map[int]stats.Task, windows []time.Duration, sum func([]stats.Task) Sums) map[string]Sums {
	sums := make(map[string]Sums, len(windows))
	for _, window := range windows {
		parts := make([]stats.Task, 0, len(tasks))
		for _, task := range tasks {
			parts = append(parts, task.Over(window))
		}
		sums[windowName(window)] = sum(parts)
	}
	return sums
}

// figure picks one figure of each stream in each window.
func figure[Stream comparable, Sum, Figure any](windows map[string]map[Stream]Sum, pick func(Sum) Figure) map[string]map[Stream]Figure {
	figures := make(map[string]map[Stream]Figure, len(windows))
	for window, sums := range windows {
		figures[window] = make(map[Stream]Figure, len(sums))
		for stream, sum := range sums {
			figures[window][stream] = pick(sum)
		}
	}
	return figures
}
