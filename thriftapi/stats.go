package thriftapi

import (
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// allTime is Storm's name for the window that starts with the worker.
const allTime = ":all-time"

// stormStats adds up an executor's tasks in the form that Storm's clients read. It is nil before the first report.
func stormStats(e Executor) *wire.ExecutorStats {
	if len(e.Stats) == 0 {
		return nil
	}
	outputs := sumOutputs(e.Stats)
	specific := new(wire.ExecutorSpecificStats)
	if e.Spout {
		specific.Spout = &wire.SpoutStats{
			Acked:         window(outputs, func(o stats.Output) int64 { return o.Acked }),
			Failed:        window(outputs, func(o stats.Output) int64 { return o.Failed }),
			CompleteMsAvg: window(outputs, func(o stats.Output) float64 { return meanMillis(o.CompleteNanos, o.Acked) }),
		}
	} else {
		inputs := sumInputs(e.Stats)
		specific.Bolt = &wire.BoltStats{
			Acked:        window(inputs, func(i stats.Input) int64 { return i.Acked }),
			Failed:       window(inputs, func(i stats.Input) int64 { return i.Failed }),
			Executed:     window(inputs, func(i stats.Input) int64 { return i.Executed }),
			ProcessMsAvg: window(inputs, func(i stats.Input) float64 { return meanMillis(i.ProcessNanos, i.Acked) }),
			ExecuteMsAvg: window(inputs, func(i stats.Input) float64 { return meanMillis(i.ExecuteNanos, i.Executed) }),
		}
	}
	return &wire.ExecutorStats{
		Emitted:     window(outputs, func(o stats.Output) int64 { return o.Emitted }),
		Transferred: window(outputs, func(o stats.Output) int64 { return o.Transferred }),
		Specific:    specific,
		Rate:        1,
	}
}

func sumOutputs(tasks map[int]stats.Task) map[string]stats.Output {
	sums := map[string]stats.Output{}
	for _, task := range tasks {
		for _, output := range task.Outputs {
			sum := sums[output.Stream]
			sum.Emitted += output.Emitted
			sum.Transferred += output.Transferred
			sum.Acked += output.Acked
			sum.Failed += output.Failed
			sum.CompleteNanos += output.CompleteNanos
			sums[output.Stream] = sum
		}
	}
	return sums
}

func sumInputs(tasks map[int]stats.Task) map[*wire.GlobalStreamId]stats.Input {
	sums := map[wire.GlobalStreamId]stats.Input{}
	for _, task := range tasks {
		for _, input := range task.Inputs {
			id := wire.GlobalStreamId{ComponentId: input.Source, StreamId: input.Stream}
			sum := sums[id]
			sum.Executed += input.Executed
			sum.Acked += input.Acked
			sum.Failed += input.Failed
			sum.ExecuteNanos += input.ExecuteNanos
			sum.ProcessNanos += input.ProcessNanos
			sums[id] = sum
		}
	}
	// The generated maps have pointers for keys, which are no use for adding up.
	byPointer := make(map[*wire.GlobalStreamId]stats.Input, len(sums))
	for id, sum := range sums {
		byPointer[&id] = sum
	}
	return byPointer
}

// window picks one figure of each stream.
func window[Stream comparable, Sum, Figure any](sums map[Stream]Sum, pick func(Sum) Figure) map[string]map[Stream]Figure {
	figures := make(map[Stream]Figure, len(sums))
	for stream, sum := range sums {
		figures[stream] = pick(sum)
	}
	return map[string]map[Stream]Figure{allTime: figures}
}

func meanMillis(nanos float64, count int64) float64 {
	if count == 0 {
		return 0
	}
	return nanos / float64(count) / float64(time.Millisecond)
}
