package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

// A diary is a task's or a worker's hook, which writes down what it hears.
type diary struct {
	topology.BaseTaskHook
	lines *testenv.List[string]
}

func diaryIn(lines *testenv.List[string]) func() topology.TaskHook {
	return func() topology.TaskHook { return diary{lines: lines} }
}

func (d diary) Start(_ context.Context, worker topology.Worker) error {
	d.lines.Add(fmt.Sprint(worker.Tasks))
	return nil
}

func (diary) Stop(context.Context) error  { return nil }
func (d diary) Emitted(t *topology.Tuple) { d.lines.Add(fmt.Sprint("emitted ", t.Value(0))) }
func (d diary) Executed(in *topology.Tuple, _ time.Duration) {
	d.lines.Add(fmt.Sprint("executed ", in.Value(0)))
}
func (d diary) Acked(in *topology.Tuple)               { d.lines.Add(fmt.Sprint("acked ", in.Value(0))) }
func (d diary) Failed(_ *topology.Tuple, cause string) { d.lines.Add(cause) }

func TestHooksWatchAShellBoltInEveryWorker(t *testing.T) {
	lines, started, s := new(testenv.List[string]), new(testenv.List[string]), sourceOf("calm")
	r := run(t, func(b *topology.Builder) {
		b.Workers(2)
		b.MessageTimeout(time.Hour)
		b.Spout("source", s.spout)
		b.Bolt("child", shell.Bolt(childCommand("relay"))).ShuffleGrouping("source")
		b.TaskHook(diaryIn(lines), "child")
		b.WorkerHook(diary{lines: started})
	})
	r.await("the ack", func() bool { return slices.Contains(lines.All(), "acked calm") })
	if diff := cmp.Diff([]string{"executed calm", "emitted calm", "acked calm"}, lines.All()); diff != "" {
		t.Errorf("the task's hook (-want +got):\n%s", diff)
	}
	if workers := slices.Sorted(slices.Values(started.All())); !slices.Equal(workers, []string{"map[child:[1]]", "map[source:[2]]"}) {
		t.Errorf("the workers started their hooks with %q", workers)
	}
}

// A faultyHook fails to start once, and panics at every ack.
type faultyHook struct {
	diary
	starts atomic.Int32
}

func (h *faultyHook) Start(context.Context, topology.Worker) error {
	if h.starts.Add(1) == 1 {
		return errors.New("the collector is down")
	}
	return nil
}

func (*faultyHook) Acked(*topology.Tuple) { panic("a bug") }

func TestAHooksFaultsAreReportedAndCostNoTuple(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines, s := new(testenv.List[string]), &source{count: 3}
		hook := &faultyHook{diary: diary{lines: lines}}
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("source", s.spout)
			b.BasicBolt("bolt", basic(drop)).ShuffleGrouping("source")
			b.WorkerHook(hook)
			b.TaskHook(func() topology.TaskHook { return hook }, "bolt")
		})
		r.await("the acks", s.allAcked)
		synctest.Wait()
		reported := fmt.Sprint(r.errorsOf("bolt"), r.errorsOf("source"))
		if !strings.Contains(reported, "the collector is down") || !strings.Contains(reported, "faultyHook panicked: a bug") {
			t.Errorf("the errors are %s", reported)
		}
		if hook.starts.Load() != 2 || len(s.failures()) > 0 {
			t.Errorf("it was started %d times, and tuples failed with %v", hook.starts.Load(), s.failures())
		}
	})
}

func TestATaskThatNoHookWatchesAllocatesNothingForATuple(t *testing.T) {
	const tuples = 20_000
	lines := new(testenv.List[string])
	allocations := func(watched ...string) float64 {
		// The figure includes starting the worker, and what each batch costs.
		return testing.AllocsPerRun(1, func() {
			synctest.Test(t, func(t *testing.T) {
				s := &source{count: 1, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, n) }}
				simulate(t, func(b *topology.Builder) {
					b.Spout("source", s.spout)
					b.BasicBolt("fan", basic(func(_ context.Context, _ *topology.Tuple, out *topology.BasicCollector) {
						for range tuples {
							out.Emit(1)
						}
					})).ShuffleGrouping("source")
					b.BasicBolt("basic", basic(relay)).ShuffleGrouping("fan")
					b.Bolt("plain", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) { out.Ack(in) })).ShuffleGrouping("basic")
					b.TaskHook(diaryIn(lines), watched...)
				}).await("the ack", s.allAcked)
			})
		}) / tuples
	}
	if unwatched, watched := allocations("source"), allocations("plain"); unwatched > 0.5 || watched < 1 {
		t.Errorf("a tuple cost %.2f allocations without a hook, and %.2f with one", unwatched, watched)
	}
}
