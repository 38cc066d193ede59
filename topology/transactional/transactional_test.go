package transactional_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

func define(build func(b *topology.Builder, tx *transactional.Builder)) *topology.Topology {
	return topology.Define("test", func(b *topology.Builder, _ struct{}) error {
		build(b, transactional.New(b, "state"))
		return nil
	}).With(struct{}{})
}

func tensBelow(limit int) transactional.Source {
	return transactional.From(func() transactional.Spout[int] { return tens{limit} })
}

// A summer adds up its share of a batch, and emits the sum. Its hooks run first.
type summer struct {
	execute, finish func(ctx context.Context, batch *transactional.Batch, sum int64) error
	sum             int64
}

func (s summer) bolt() transactional.Bolt { return &s }

func (*summer) Outputs() []topology.Stream { return topology.Fields("n") }

func (s *summer) Execute(ctx context.Context, in *topology.Tuple, batch *transactional.Batch) error {
	if s.sum += in.Int(0); s.execute != nil {
		return s.execute(ctx, batch, s.sum)
	}
	return nil
}

func (s *summer) Finish(ctx context.Context, batch *transactional.Batch) error {
	if batch.Emit(s.sum); s.finish != nil {
		return s.finish(ctx, batch, s.sum)
	}
	return nil
}

// A ledger records commits, as "txid:sum".
type ledger struct{ testenv.List[string] }

func (l *ledger) commit(_ context.Context, batch *transactional.Batch, sum int64) error {
	l.Add(fmt.Sprint(batch.TxID(), ":", sum))
	return nil
}

func sumsOfTens(batches, times int) (commits []string) {
	for i := range batches {
		commits = append(commits, fmt.Sprint(i+1, ":", times*(100*i+45)))
	}
	return commits
}

func TestBatchesAreProcessedTogetherAndCommittedInOrder(t *testing.T) {
	var l ledger
	galetest.Topology(define(func(b *topology.Builder, tx *transactional.Builder) {
		tx.Spout("numbers", tensBelow(60))
		tx.Bolt("sum", summer{}.bolt).GlobalGrouping("numbers")
		tx.Committer("store", summer{finish: l.commit}.bolt).GlobalGrouping("sum")
		b.BasicBolt("watch", topology.Func(nil)).ShuffleGrouping("sum")
	})).Hold("watch").Test(t, func(t *testing.T, run *galetest.Run) {
		held := run.Held()
		if run.Ack(held[1:]...); len(held) != 4 || len(l.All()) > 0 {
			t.Fatalf("%d batches are open, and %v were committed before the first", len(held), l.All())
		}
		if fields := held[0].Fields(); !slices.Equal(fields, []string{"n", "_txid", "_attempt"}) {
			t.Errorf("an ordinary bolt sees %q", fields)
		}
		if run.Ack(held[0]); !slices.Equal(l.All(), sumsOfTens(4, 1)) {
			t.Errorf("got %v", l.All())
		}
	})
}

func TestMaxPendingLimitsTheOpenBatches(t *testing.T) {
	galetest.Topology(define(func(b *topology.Builder, tx *transactional.Builder) {
		tx.Spout("numbers", tensBelow(60)).Tasks(2).MaxPending(2)
		tx.Bolt("sum", summer{}.bolt).GlobalGrouping("numbers")
		b.BasicBolt("watch", topology.Func(nil)).ShuffleGrouping("sum")
	})).Hold("watch").Test(t, func(t *testing.T, run *galetest.Run) {
		if held := run.Held(); len(held) != 2 {
			t.Errorf("%d batches are open", len(held))
		}
	})
}

// A dealer sends each number to the last task of "store", on a direct stream.
type dealer struct{}

func (dealer) Outputs() []topology.Stream {
	return []topology.Stream{{ID: "dealt", Fields: []string{"n"}, Direct: true}}
}

func (dealer) Execute(ctx context.Context, in *topology.Tuple, batch *transactional.Batch) error {
	batch.Stream("dealt").To(slices.Max(topology.TaskFrom(ctx).TasksOf("store"))).Emit(in.Int(0))
	return nil
}

func (dealer) Finish(context.Context, *transactional.Batch) error { return nil }

func TestABatchGoesDownANamedDirectStream(t *testing.T) {
	var l ledger
	galetest.Topology(define(func(_ *topology.Builder, tx *transactional.Builder) {
		tx.Spout("numbers", tensBelow(10))
		tx.Bolt("deal", func() transactional.Bolt { return dealer{} }).ShuffleGrouping("numbers")
		tx.Committer("store", summer{finish: l.commit}.bolt).Parallelism(2).DirectGrouping("deal").OnStream("dealt")
	})).Test(t, func(t *testing.T, _ *galetest.Run) {
		if commits := slices.Sorted(slices.Values(l.All())); !slices.Equal(commits, []string{"1:0", "1:45"}) {
			t.Errorf("got %v", commits)
		}
	})
}

// thirds has the tuples of [tens] in three partitions, one of which appears late.
type thirds struct {
	tens
	mishap func(context.Context, *transactional.Batch, int64) error
}

func (s thirds) Plan(_ context.Context, txid int64, previous map[string]int) (map[string]int, bool, error) {
	end := previous["0"] + 10
	plans := map[string]int{"0": end, "1": end, "2": end}
	if txid > 5 {
		plans["10"] = end
	}
	return plans, end <= s.limit, nil
}

func (s thirds) Emit(ctx context.Context, partition string, end int, batch *transactional.Batch) error {
	for n := end - 10; n < end; n++ {
		if strconv.Itoa(n%3) == partition {
			batch.Emit(n)
		}
	}
	return s.mishap(ctx, batch, 0)
}

func TestSumsAreExactWhateverFails(t *testing.T) {
	for seed := range testenv.Seeds(uint64(8)) {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(seed, 0))
		mishap := func(_ context.Context, batch *transactional.Batch, _ int64) error {
			mu.Lock()
			luck := random.IntN(200)
			mu.Unlock()
			switch luck {
			case 0:
				panic("mishap")
			case 1:
				return errors.New("mishap")
			case 2:
				batch.Emit("too", "many")
			case 3:
				time.Sleep(3 * time.Second)
			}
			return nil
		}
		var first, second ledger
		storeIn := func(l *ledger) func() transactional.Bolt {
			return summer{execute: mishap, finish: func(ctx context.Context, batch *transactional.Batch, sum int64) error {
				return errors.Join(l.commit(ctx, batch, sum), mishap(ctx, batch, sum))
			}}.bolt
		}
		galetest.Topology(define(func(b *topology.Builder, tx *transactional.Builder) {
			b.MessageTimeout(2 * time.Second)
			tx.Spout("numbers", transactional.FromPartitioned(func() transactional.PartitionedSpout[int] { return thirds{tens{300}, mishap} })).Parallelism(2)
			tx.Bolt("partial", summer{execute: mishap, finish: mishap}.bolt).Parallelism(3).ShuffleGrouping("numbers")
			tx.Committer("first", storeIn(&first)).GlobalGrouping("partial")
			tx.Bolt("mixed", summer{finish: mishap}.bolt).Parallelism(2).FieldsGrouping("first", "n").ShuffleGrouping("partial")
			tx.Committer("second", storeIn(&second)).GlobalGrouping("mixed")
		})).Test(t, func(t *testing.T, run *galetest.Run) {
			for i := 0; i < 1000 && run.Metric("numbers-coordinator", "transaction.committed") < 30; i++ {
				run.Advance(time.Second)
			}
			for times, l := range map[int]*ledger{1: &first, 2: &second} {
				if got := slices.Compact(l.All()); !slices.Equal(got, sumsOfTens(30, times)) {
					t.Errorf("seed %d: got %v", seed, got)
				}
			}
			if len(run.Failed("numbers-coordinator")) == 0 {
				t.Errorf("seed %d: nothing failed", seed)
			}
			time.Sleep(time.Minute) // for the mishaps that still sleep
		})
	}
}

func TestARebuiltTaskFailsItsOpenAttemptsAtOnce(t *testing.T) {
	var l ledger
	panicked := false
	galetest.Topology(define(func(_ *topology.Builder, tx *transactional.Builder) {
		tx.Spout("numbers", tensBelow(40))
		letAllBatchesOpen := func(context.Context, *transactional.Batch, int64) error {
			time.Sleep(time.Millisecond)
			return nil
		}
		tx.Committer("store", summer{execute: letAllBatchesOpen, finish: func(ctx context.Context, batch *transactional.Batch, sum int64) error {
			if !panicked {
				panicked = true
				panic("once")
			}
			return l.commit(ctx, batch, sum)
		}}.bolt).GlobalGrouping("numbers")
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(2 * time.Second)
		if failed := fmt.Sprint(run.Failed("numbers-coordinator")); !slices.Equal(l.All(), sumsOfTens(4, 1)) || !strings.Contains(failed, "restarted") {
			t.Errorf("got %v after %s", l.All(), failed)
		}
	})
}

func TestProgressOutlivesTheTopology(t *testing.T) {
	var l ledger
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	run := func(limit int, stuckAt int64, want int) {
		t.Helper()
		err := cluster.Submit(t.Context(), "sum", define(func(_ *topology.Builder, tx *transactional.Builder) {
			tx.Spout("numbers", tensBelow(limit))
			tx.Committer("store", summer{finish: func(ctx context.Context, batch *transactional.Batch, sum int64) error {
				if err := l.commit(ctx, batch, sum); batch.TxID() != stuckAt {
					return err
				}
				return errors.New("stuck")
			}}.bolt).GlobalGrouping("numbers")
		}), nil)
		if err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the commits", func() bool { return slices.Equal(slices.Compact(l.All()), sumsOfTens(want, 1)) })
		if err := cluster.Kill(t.Context(), "sum"); err != nil {
			t.Fatal(err)
		}
	}
	run(30, 3, 3)
	run(50, 0, 5)
}

func TestAGraphThatCannotWorkIsRefused(t *testing.T) {
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	for want, change := range map[string]func(*topology.Builder, *transactional.Builder){
		"with 2 spouts":          func(_ *topology.Builder, tx *transactional.Builder) { tx.Spout("more", tensBelow(1)) },
		"needs a grouping":       func(_ *topology.Builder, tx *transactional.Builder) { tx.Bolt("sum", summer{}.bolt) },
		"returns a new instance": func(_ *topology.Builder, tx *transactional.Builder) { tx.Bolt("sum", nil) },
		"without tracking":       func(b *topology.Builder, _ *transactional.Builder) { b.Set("topology.acker.executors", 0) },
		`the name "a/b"`: func(b *topology.Builder, _ *transactional.Builder) {
			transactional.New(b, "a/b").Spout("x", tensBelow(1))
		},
		"cannot be on a cycle": func(_ *topology.Builder, tx *transactional.Builder) {
			tx.Bolt("sum", summer{}.bolt).ShuffleGrouping("numbers").ShuffleGrouping("sum")
		},
		`"plain" is not a component of its`: func(b *topology.Builder, tx *transactional.Builder) {
			b.BasicBolt("plain", topology.Func(nil, "n")).ShuffleGrouping("numbers")
			tx.Bolt("sum", transactional.Func(nil)).ShuffleGrouping("plain")
		},
	} {
		err := cluster.Submit(t.Context(), "refused", define(func(b *topology.Builder, tx *transactional.Builder) {
			tx.Spout("numbers", tensBelow(10))
			change(b, tx)
		}), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
