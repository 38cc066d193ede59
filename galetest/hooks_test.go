package galetest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A diary is every kind of hook, and writes down what it hears.
type diary struct {
	lines     *testenv.List[string]
	component string
}

func diaryIn(lines *testenv.List[string]) func() topology.TaskHook {
	return func() topology.TaskHook { return &diary{lines: lines} }
}

func (d *diary) note(words ...any) {
	d.lines.Add(d.component + " " + strings.TrimSpace(fmt.Sprintln(words...)))
}

func (d *diary) Prepare(_ context.Context, task *topology.Task) error {
	d.component = task.Component()
	d.note("prepare")
	return nil
}

func (d *diary) Start(_ context.Context, worker topology.Worker) error {
	d.note("start", worker.Topology, worker.Tasks)
	return nil
}

func (d *diary) Cleanup(context.Context) error { d.note("cleanup"); return nil }
func (d *diary) Stop(context.Context) error    { d.note("stop"); return nil }
func (d *diary) Emitted(t *topology.Tuple)     { d.note("emitted", t.Value(0)) }
func (d *diary) Executed(in *topology.Tuple, took time.Duration) {
	d.note("executed", in.Value(0), took)
}
func (d *diary) Acked(in *topology.Tuple)                { d.note("acked", in.Value(0)) }
func (d *diary) Failed(in *topology.Tuple, cause string) { d.note("failed", in.Value(0), cause) }
func (d *diary) Outcome(id any, cause error)             { d.note("outcome", id, cause != nil) }

func linesOf(lines *testenv.List[string], component string) (own []string) {
	for _, line := range lines.All() {
		if rest, isOwn := strings.CutPrefix(line, component+" "); isOwn {
			own = append(own, rest)
		}
	}
	return own
}

func expectLines(t *testing.T, lines *testenv.List[string], component string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, linesOf(lines, component)); diff != "" {
		t.Errorf("the hook of %s (-want +got):\n%s", component, diff)
	}
}

func withHooks(build func(b *topology.Builder)) *topology.Topology {
	return topology.Define("hooked", func(b *topology.Builder, _ struct{}) error {
		build(b)
		return nil
	}).With(struct{}{})
}

func TestHooksHearOfEachEmitCallAckAndOutcomeOnce(t *testing.T) {
	lines := new(testenv.List[string])
	galetest.Topology(withHooks(func(b *topology.Builder) {
		b.Spout("source", newNumbers)
		b.BasicBolt("basic", topology.Func(passOn, "n")).ShuffleGrouping("source")
		b.BasicBolt("concurrent", topology.Func(passOn, "n")).ShuffleGrouping("basic").Concurrency(4)
		b.Bolt("plain", func() topology.Bolt { return new(failsEights) }).ShuffleGrouping("concurrent")
		b.TaskHook(diaryIn(lines))
		b.WorkerHook(&diary{lines: lines, component: "worker"})
	})).Feed("source").Test(t, func(_ *testing.T, run *galetest.Run) {
		for _, n := range []int{7, 8} {
			run.Emit("source", n)
			run.Advance(2 * time.Second)
		}
		run.Failed("source")
	})

	expectLines(t, lines, "source", "prepare", "emitted 7", "outcome 0 false", "emitted 8", "outcome 1 true", "cleanup")
	for _, id := range []string{"basic", "concurrent"} {
		expectLines(t, lines, id, "prepare", "emitted 7", "executed 7 0s", "acked 7", "emitted 8", "executed 8 0s", "acked 8", "cleanup")
	}
	expectLines(t, lines, "plain", "prepare", "acked 7", "executed 7 1s", "failed 8 even", "executed 8 1s", "cleanup")
	all := lines.All()
	if all[0] != "worker start test map[basic:[1] concurrent:[2] plain:[3] source:[4]]" || all[len(all)-1] != "worker stop" {
		t.Errorf("the worker's hook is not around all else: %q", all)
	}
}

func TestAHookOutlivesARollbackAndSeesTheReplay(t *testing.T) {
	lines := new(testenv.List[string])
	galetest.Topology(withHooks(func(b *topology.Builder) {
		b.Checkpoints(time.Second)
		b.Spout("source", newNumbers)
		b.BasicBolt("bolt", topology.Func(passOn, "n")).ShuffleGrouping("source")
		b.TaskHook(diaryIn(lines), "bolt")
		b.WorkerHook(&diary{lines: lines, component: "worker"})
	})).Feed("source").Test(t, func(_ *testing.T, run *galetest.Run) {
		run.Emit("source", 7)
		run.CrashTask()
		run.Checkpoint()
	})
	expectLines(t, lines, "bolt", "prepare", "emitted 7", "executed 7 0s", "acked 7", "emitted 7", "executed 7 0s", "acked 7", "cleanup")
	expectLines(t, lines, "worker", "start test map[bolt:[1] source:[2]]", "stop")
	expectLines(t, lines, "source")
}

func TestWrongHooksAreRefused(t *testing.T) {
	_, err := (*program.Bound)(withHooks(func(b *topology.Builder) {
		b.Spout("source", newNumbers)
		b.TaskHook(nil)
		b.WorkerHook(nil)
		b.TaskHook(diaryIn(nil), "sauce")
	})).Plan()
	for _, part := range []string{"TaskHook needs", "WorkerHook needs", `"sauce"`} {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("%s is missing from: %v", part, err)
		}
	}
}

func passOn(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.Int(0))
	return nil
}

// failsEights takes a second, and settles each tuple more than once.
type failsEights struct {
	topology.BaseBolt
	out *topology.Collector
}

func (b *failsEights) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	b.out = out
	return nil
}

func (b *failsEights) Execute(_ context.Context, in *topology.Tuple) {
	time.Sleep(time.Second)
	if in.Int(0) == 8 {
		b.out.Fail(in, errors.New("even"))
	}
	b.out.Ack(in)
	b.out.Ack(in)
}
