package thriftapi

import (
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Totals are the figures of some streams, added up.
type Totals struct {
	Out stats.Output
	In  stats.Input
}

// AddOutput adds the figures of a stream that a task emits.
func (t *Totals) AddOutput(o stats.Output) {
	t.Out.Emitted += o.Emitted
	t.Out.Transferred += o.Transferred
	t.Out.Acked += o.Acked
	t.Out.Failed += o.Failed
	t.Out.CompleteNanos += o.CompleteNanos
}

// AddInput adds the figures of a stream that a task receives.
func (t *Totals) AddInput(in stats.Input) {
	t.In.Executed += in.Executed
	t.In.Acked += in.Acked
	t.In.Failed += in.Failed
	t.In.ExecuteNanos += in.ExecuteNanos
	t.In.ProcessNanos += in.ProcessNanos
}

// totals adds up all the streams of some tasks.
func totals(tasks []stats.Task) (stats.Output, stats.Input) {
	var all Totals
	for _, task := range tasks {
		for _, output := range task.Outputs {
			all.AddOutput(output)
		}
		for _, input := range task.Inputs {
			all.AddInput(input)
		}
	}
	return all.Out, all.In
}

func sumOutputs(tasks []stats.Task) map[string]stats.Output {
	sums := map[string]stats.Output{}
	for _, task := range tasks {
		for _, output := range task.Outputs {
			sum := Totals{Out: sums[output.Stream]}
			sum.AddOutput(output)
			sums[output.Stream] = sum.Out
		}
	}
	return sums
}

func sumInputs(tasks []stats.Task) map[*wire.GlobalStreamId]stats.Input {
	sums := map[wire.GlobalStreamId]stats.Input{}
	for _, task := range tasks {
		for _, input := range task.Inputs {
			id := wire.GlobalStreamId{ComponentId: input.Source, StreamId: input.Stream}
			sum := Totals{In: sums[id]}
			sum.AddInput(input)
			sums[id] = sum.In
		}
	}
	// The generated maps have pointers for keys, which are no use for adding up.
	byPointer := make(map[*wire.GlobalStreamId]stats.Input, len(sums))
	for id, sum := range sums {
		byPointer[&id] = sum
	}
	return byPointer
}

// Capacity is the share of the last ten minutes that the busiest task spent in Execute. Storm takes the busiest executor,
// but here each task has a goroutine of its own. Concurrent calls can take it past 1.
func Capacity(executors []Executor) (highest float64) {
	for _, task := range tasksOver(executors, stats.Windows[0]) {
		if task.Millis > 0 {
			_, in := totals([]stats.Task{task})
			highest = max(highest, in.ExecuteNanos/float64(time.Millisecond)/float64(task.Millis))
		}
	}
	return highest
}
