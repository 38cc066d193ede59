package drpc_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
)

type remainder struct{ Value, Of int }

func countTo(_ context.Context, args string, emit func(int)) error {
	n, err := strconv.Atoi(args)
	for i := range n {
		emit(i)
	}
	return err
}

// serveResidues answers how many different remainders the squares below n² leave by 97, and how many tasks have counted.
func serveResidues(b *topology.Builder, inspect func(ctx context.Context, items []remainder)) {
	numbers := drpc.Each(drpc.Requests(b, "residues"), "numbers", 2, countTo)
	remainders := drpc.Each(numbers, "square", 5, func(_ context.Context, n int, emit func(remainder)) error {
		emit(remainder{n * n % 97, n})
		return nil
	})
	byValue := func(r remainder) string { return strconv.Itoa(r.Value) }
	counts := drpc.Gather(remainders, "distinct", 4, byValue, func(ctx context.Context, items []remainder, emit func(int)) error {
		inspect(ctx, items)
		distinct := map[int]bool{}
		for _, r := range items {
			distinct[r.Value] = true
		}
		emit(len(distinct))
		return nil
	})
	drpc.Return(counts, "sum", 3, func(_ context.Context, counts []int) (string, error) {
		sum := 0
		for _, count := range counts {
			sum += count
		}
		return fmt.Sprint(sum, " by ", len(counts)), nil
	})
}

func residuesDirectly(n int) string {
	var all []int
	for i := range n {
		all = append(all, i*i%97)
	}
	slices.Sort(all)
	return fmt.Sprint(len(slices.Compact(all)), " by 4")
}

func TestConcurrentCallsEachGetTheirOwnResultAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	var tasks sync.Map
	_, call := startLocal(t, func(b *topology.Builder) {
		serveResidues(b, func(ctx context.Context, _ []remainder) { tasks.Store(topology.TaskFrom(ctx), true) })
	})
	var calling sync.WaitGroup
	for n := range 60 {
		calling.Go(func() { expectResult(t, call, "residues", strconv.Itoa(n), residuesDirectly(n)) })
	}
	calling.Go(func() { expectResult(t, call, "residues", "20000", residuesDirectly(20000)) })
	calling.Go(func() { expectFailure(t, call, "residues", "many", drpc.ErrFailed, "invalid syntax") })
	calling.Wait()
	for task := range tasks.Range {
		account := (*flow.Holder)(task.(*topology.Task).Memory()).Account
		testenv.Eventually(t, "the items to be freed", func() bool { return account.Used() == 0 })
	}
}

func TestACallThatDoesNotFitFailsAndFreesItsMemory(t *testing.T) {
	t.Parallel()
	galetest.Topology(define(func(b *topology.Builder) {
		b.Set("topology.worker.max.heap.size.mb", 32)
		pages := drpc.Each(drpc.Requests(b, "pages"), "write", 1, func(ctx context.Context, args string, emit func(string)) error {
			return countTo(ctx, args, func(int) { emit(strings.Repeat("x", 1<<20)) })
		})
		drpc.Return(pages, "count", 1, func(_ context.Context, pages []string) (string, error) { return strconv.Itoa(len(pages)), nil })
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		expectFailure(t, run.Call, "pages", "40", drpc.ErrFailed, "topology.worker.max.heap.size.mb")
		expectResult(t, run.Call, "pages", "5", "5")
	})
}

func TestAnItemThatCannotBeSentFailsTheCall(t *testing.T) {
	t.Parallel()
	type hidden struct{ n int }
	galetest.Topology(define(func(b *topology.Builder) {
		items := drpc.Each(drpc.Requests(b, "f"), "make", 1, func(_ context.Context, _ string, emit func(hidden)) error {
			emit(hidden{1})
			return nil
		})
		drpc.Return(items, "count", 1, func(_ context.Context, items []hidden) (string, error) { return fmt.Sprint(items), nil })
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		expectFailure(t, run.Call, "f", "", drpc.ErrFailed, "sent nothing")
	})
}

// Without tracking, nothing but the counts can tell that a crash has taken an item with it.
func TestLostItemsNeverGiveAWrongResult(t *testing.T) {
	t.Parallel()
	galetest.Topology(define(func(b *topology.Builder) {
		numbers := drpc.Each(drpc.Requests(b, "f"), "numbers", 1, countTo)
		passed := drpc.Each(numbers, "fragile", 1, func(_ context.Context, n int, emit func(int)) error {
			if n == 3 {
				panic("three")
			}
			emit(n)
			return nil
		})
		drpc.Return(passed, "count", 1, func(_ context.Context, items []int) (string, error) { return fmt.Sprint(len(items)), nil })
	})).Set("topology.acker.executors", 0).Test(t, func(t *testing.T, run *galetest.Run) {
		expectFailure(t, run.Call, "f", "9", drpc.ErrFailed, "items were lost")
		expectResult(t, run.Call, "f", "3", "3")
	})
}

func TestAHangUpStopsTheWorkOfEveryStep(t *testing.T) {
	t.Parallel()
	var worked atomic.Int64
	cluster, call := startLocal(t, func(b *topology.Builder) {
		numbers := drpc.Each(drpc.Requests(b, "f"), "numbers", 1, countTo)
		slowly := drpc.Each(numbers, "slow", 1, func(ctx context.Context, _ int, _ func(int)) error {
			worked.Add(1)
			<-ctx.Done()
			return nil
		})
		drpc.Return(slowly, "count", 1, func(context.Context, []int) (string, error) { return "finished", nil })
	})
	ctx, hangUp := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = cluster.Call(ctx, "f", "1000") })
	testenv.Eventually(t, "the work to begin", func() bool { return worked.Load() == 1 })
	hangUp()
	calling.Wait()
	expectResult(t, call, "f", "0", "finished")
	if worked.Load() != 1 {
		t.Errorf("%d items were worked on", worked.Load())
	}
}
