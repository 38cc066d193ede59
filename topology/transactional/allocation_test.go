package transactional_test

import (
	"context"
	"testing"

	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A measurer emits in each way, and sends how many allocations a round of those takes on average.
type measurer struct{ allocations chan float64 }

func (measurer) Outputs() []topology.Stream {
	return append(topology.Fields("n"), topology.Stream{ID: "direct", Fields: []string{"n"}, Direct: true})
}

func (measurer) Finish(context.Context, *transactional.Batch) error { return nil }

func (m measurer) Execute(ctx context.Context, _ *topology.Tuple, batch *transactional.Batch) error {
	task := topology.TaskFrom(ctx).TasksOf("sink")[0]
	m.allocations <- testing.AllocsPerRun(10_000, func() {
		batch.Emit(7)
		batch.Stream("direct").To(task).Emit(7)
	})
	return nil
}

func TestEmittingAConstantIntoABatchDoesNotAllocate(t *testing.T) {
	m := measurer{make(chan float64, 1)}
	ignore := func(context.Context, *topology.Tuple, *transactional.Batch) error { return nil }
	job := new(txtest.ZooKeeper).Start(t, txtest.Numbers(1, 1), func(tx *transactional.Builder) {
		tx.Bolt("measure", func() transactional.Bolt { return m }).GlobalGrouping("source")
		tx.Bolt("sink", transactional.Func(ignore)).GlobalGrouping("measure").DirectGrouping("measure").OnStream("direct")
	})
	job.AwaitCommit(1)
	if got := <-m.allocations; got > 0 {
		t.Errorf("two emits allocate %v times", got)
	}
}
