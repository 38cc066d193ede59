package galetest_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// unreachableQueue is a spout that a test could not run.
type unreachableQueue struct{ transactional.Spout[int] }

func (unreachableQueue) Outputs() []topology.Stream {
	return []topology.Stream{{Fields: []string{"cents"}}, {ID: "bonus", Fields: []string{"cents"}}}
}

type batchLedger struct {
	total int64
	stamp string
	// isCareless makes the committer ignore the stamp.
	isCareless bool
}

type batchDeposit struct {
	ledger *batchLedger
	sum    int64
}

func (*batchDeposit) Outputs() []topology.Stream { return topology.Fields("total") }

func (d *batchDeposit) Execute(_ context.Context, in *topology.Tuple, _ *transactional.Batch) error {
	d.sum += in.Int(0)
	return nil
}

func (d *batchDeposit) Finish(_ context.Context, batch *transactional.Batch) error {
	seen, err := batch.Seen(d.ledger.stamp)
	if err != nil {
		return err
	}
	if !seen || d.ledger.isCareless {
		d.ledger.total, d.ledger.stamp = d.ledger.total+d.sum, batch.Stamp()
	}
	batch.Emit(d.ledger.total)
	return nil
}

func deposits(ledger *batchLedger) galetest.Setup {
	return galetest.Topology(topology.Define("deposits", func(b *topology.Builder, _ struct{}) error {
		tx := transactional.New(b, "deposits")
		tx.Spout("queue", transactional.From(func() transactional.Spout[int] { return unreachableQueue{} })).Parallelism(2)
		tx.Committer("deposit", func() transactional.Bolt { return &batchDeposit{ledger: ledger} }).
			GlobalGrouping("queue").GlobalGrouping("queue").OnStream("bonus")
		b.BasicBolt("audit", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil })).
			ShuffleGrouping("deposit")
		return nil
	}).With(struct{}{}))
}

func TestFedBatchesAreCommittedInOrder(t *testing.T) {
	deposits(new(batchLedger)).TestBatches(t, "queue", func(t *testing.T, run *galetest.BatchRun) {
		run.EmitBatch([]any{1}, []any{2}, []any{3})
		run.EmitBatch()
		run.EmitBatchOn(map[string][][]any{topology.DefaultStream: {{10}}, "bonus": {{100}}})
		if run.Committed() != 3 {
			t.Errorf("got %d commits", run.Committed())
		}
		for txid, total := range map[int64]int64{1: 6, 2: 6, 3: 116} {
			if got := run.Batch("deposit", txid); !reflect.DeepEqual(got, [][]any{{total}}) {
				t.Errorf("txid %d: got %v; want %d", txid, got, total)
			}
		}
	})
}

func TestARepeatedCommitShowsUpACarelessCommitter(t *testing.T) {
	for isCareless, want := range map[bool]int64{false: 12, true: 17} {
		ledger := &batchLedger{isCareless: isCareless}
		deposits(ledger).TestBatches(t, "queue", func(t *testing.T, run *galetest.BatchRun) {
			run.RepeatNextCommit()
			first := run.EmitBatch([]any{5})
			run.EmitBatch([]any{7})
			if ledger.total != want || run.Committed() != 2 {
				t.Errorf("careless %v: got %d after %d commits; want %d", isCareless, ledger.total, run.Committed(), want)
			}
			if got := run.Batch("queue", first); len(got) != 1 || len(run.Emitted("queue")) != 3 {
				t.Errorf("the latest attempt has %v, of %v", got, run.Emitted("queue"))
			}
		})
	}
}

func TestAHeldTupleHoldsUpItsBatch(t *testing.T) {
	deposits(new(batchLedger)).Hold("audit").TestBatches(t, "queue", func(t *testing.T, run *galetest.BatchRun) {
		run.EmitBatch([]any{5})
		run.Fail(run.Held()[0], errors.New("no luck"))
		if run.Committed() != 0 {
			t.Error("a batch was committed though its tuple failed")
		}
		run.Ack(run.Held()...)
		if run.Committed() != 1 {
			t.Error("the replay was not committed")
		}
	})
}
