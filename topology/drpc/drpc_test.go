package drpc_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
	"github.com/galestream/gale/topology/state"
)

func define(build func(b *topology.Builder)) *topology.Topology {
	return topology.Define("test", func(b *topology.Builder, _ struct{}) error {
		build(b)
		return nil
	}).With(struct{}{})
}

type caller = func(function, args string) (string, error)

func expectResult(t *testing.T, call caller, function, args, want string) {
	t.Helper()
	if got, err := call(function, args); got != want || err != nil {
		t.Errorf("%s(%q) = %q, %v; want %q", function, args, got, err, want)
	}
}

func expectFailure(t *testing.T, call caller, function, args string, kind error, text string) {
	t.Helper()
	if got, err := call(function, args); !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("%s(%q) = %q, %v; want %q with %q", function, args, got, err, kind, text)
	}
}

func startLocal(t *testing.T, build func(b *topology.Builder)) (*gale.LocalCluster, caller) {
	t.Helper()
	cluster := gale.NewLocalCluster()
	t.Cleanup(func() { testenv.Must(t, cluster.Close()) })
	testenv.Must(t, cluster.Submit(t.Context(), "test", define(build), nil))
	return cluster, func(function, args string) (string, error) { return cluster.Call(t.Context(), function, args) }
}

// obey does what its arguments say.
func obey(ctx context.Context, args string) (string, error) {
	switch args {
	case "fail":
		return "", errors.New("out of cheese")
	case "panic":
		panic("redo from start")
	case "hang":
		<-ctx.Done()
		return "", ctx.Err()
	}
	return args + "!", nil
}

// A manualBolt is obey between Storm's two components.
type manualBolt struct {
	topology.BaseBolt
	out *topology.Collector
}

func (*manualBolt) Outputs() []topology.Stream { return topology.Fields("result", "return-info") }

func (m *manualBolt) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	m.out = out
	return nil
}

func (m *manualBolt) Execute(ctx context.Context, in *topology.Tuple) {
	ctx, cancel, err := drpc.CallContext(ctx, in.String(1))
	if err != nil {
		panic(err)
	}
	defer cancel()
	m.out.ResetTimeout(in)
	switch in.String(0) {
	case "hold":
		return
	case "drop":
	case "number":
		m.out.Emit(in, 7, in.String(1))
	default:
		result, err := obey(ctx, in.String(0))
		if err != nil {
			m.out.Fail(in, err)
			return
		}
		m.out.Emit(in, result, in.String(1))
	}
	m.out.Ack(in)
}

// serveThreeWays serves obey as "func", "manual" and "steps".
func serveThreeWays(b *topology.Builder) {
	drpc.Func(b, "func", obey).Parallelism(2)

	b.Spout("requests", drpc.Spout("manual")).Parallelism(2)
	b.Bolt("work", func() topology.Bolt { return new(manualBolt) }).ShuffleGrouping("requests")
	b.BasicBolt("return", drpc.ReturnResults).ShuffleGrouping("work")

	copies := drpc.Each(drpc.Requests(b, "steps"), "copy", 2, func(_ context.Context, args string, emit func(string)) error {
		emit(args)
		emit(args)
		return nil
	})
	results := drpc.Each(copies, "obey", 3, func(ctx context.Context, args string, emit func(string)) error {
		result, err := obey(ctx, args)
		emit(result)
		return err
	})
	drpc.Return(results, "first", 2, func(_ context.Context, results []string) (string, error) { return results[0], nil })
}

var seen = state.NewValue[int]("seen")

// A counter is a bolt with state, which gets a new instance at each rollback.
type counter struct {
	topology.BaseBasicBolt
	instances *atomic.Int64
}

func (c counter) Prepare(context.Context, *topology.Task) error {
	c.instances.Add(1)
	return nil
}

func (counter) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	*seen.Edit(state.KeyOf(in))++
	return nil
}

type silentSpout struct{ topology.BaseSpout }

func (silentSpout) Outputs() []topology.Stream                                           { return topology.Fields("word") }
func (silentSpout) Open(context.Context, *topology.Task, *topology.SpoutCollector) error { return nil }
func (silentSpout) NextTuple(context.Context) error                                      { return nil }

func addCounter(b *topology.Builder, instances *atomic.Int64) *topology.BoltDeclarer {
	b.Spout("words", func() topology.Spout { return silentSpout{} })
	return b.BasicBolt("count", func() topology.BasicBolt { return counter{instances: instances} }).FieldsGrouping("words", "word").Keeps(seen)
}

func TestEveryOutcomeReachesTheCallerAndNoneRollsBack(t *testing.T) {
	for _, mode := range []string{"tracked", "untracked", "checkpointed"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			var instances atomic.Int64
			setup := galetest.Topology(define(func(b *topology.Builder) {
				serveThreeWays(b)
				b.MessageTimeout(2 * time.Second)
				switch mode {
				case "checkpointed":
					addCounter(b, &instances)
				case "untracked":
					b.Set("topology.acker.executors", 0)
				}
			}))
			setup.Test(t, func(t *testing.T, run *galetest.Run) {
				began := time.Now()
				expectFailure(t, run.Call, "nobody", "", drpc.ErrNotServed, `"nobody"`)
				expectFailure(t, run.Call, "manual", "number", drpc.ErrFailed, "must be a string")
				for _, function := range []string{"func", "manual", "steps"} {
					expectResult(t, run.Call, function, "wind \xff", "wind \xff!")
					expectFailure(t, run.Call, function, "fail", drpc.ErrFailed, "out of cheese")
					// A crash fails the tuples that a plain bolt holds only if they are tracked.
					if mode != "untracked" || function == "func" {
						expectFailure(t, run.Call, function, "panic", drpc.ErrFailed, "redo from start")
					}
				}
				if waited := time.Since(began); waited > time.Second {
					t.Errorf("those calls took %v of the test's clock", waited)
				}
				for _, function := range []string{"func", "manual", "steps"} {
					expectFailure(t, run.Call, function, "hang", drpc.ErrTimeout, "topology.message.timeout.secs")
					expectResult(t, run.Call, function, "", "!")
				}
				expectFailure(t, run.Call, "manual", "hold", drpc.ErrTimeout, "no result within 2s")
				expectFailure(t, run.Call, "manual", "drop", drpc.ErrTimeout, "no result within 2s")
				run.Drain()
				expectResult(t, run.Call, "func", "again", "again!")
				if mode == "checkpointed" && instances.Load() != 1 {
					t.Errorf("the bolt with state had %d instances", instances.Load())
				}
			})
		})
	}
}

func TestWorkMayOutlastAMinuteIfTheTimeoutAllows(t *testing.T) {
	t.Parallel()
	galetest.Topology(define(func(b *topology.Builder) {
		b.MessageTimeout(2 * time.Minute)
		drpc.Func(b, "slow", func(context.Context, string) (string, error) {
			time.Sleep(90 * time.Second)
			return "done", nil
		})
	})).Test(t, func(t *testing.T, run *galetest.Run) { expectResult(t, run.Call, "slow", "", "done") })
}

func TestASlowCallHoldsUpNoCheckpointAndARollbackFailsIt(t *testing.T) {
	t.Parallel()
	outcome := make(chan error, 1)
	galetest.Topology(define(func(b *topology.Builder) {
		addCounter(b, new(atomic.Int64))
		drpc.Func(b, "func", obey)
		b.Spout("trigger", func() topology.Spout { return silentSpout{} })
		b.BasicBolt("caller", topology.Func(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) error {
			go func() {
				_, err := drpc.Call(context.WithoutCancel(ctx), "func", "hang")
				outcome <- err
			}()
			return nil
		})).ShuffleGrouping("trigger")
	})).Feed("words", "trigger").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("trigger", "now")
		run.Emit("words", "gale")
		run.Checkpoint()
		if len(outcome) > 0 || len(run.Acked("words")) != 1 {
			t.Fatalf("the checkpoint covered %v, and %d calls have ended", run.Acked("words"), len(outcome))
		}
		run.CrashTask()
		if err := <-outcome; !errors.Is(err, drpc.ErrFailed) {
			t.Errorf("the call ended with %v", err)
		}
		expectResult(t, run.Call, "func", "later", "later!")
		run.Errors()
	})
}

func TestAHangUpCancelsTheRunningCallAndSkipsTheQueuedOnes(t *testing.T) {
	t.Parallel()
	var started testenv.List[string]
	cluster, call := startLocal(t, func(b *topology.Builder) {
		drpc.Func(b, "func", func(ctx context.Context, args string) (string, error) {
			started.Add(args)
			return obey(ctx, args)
		})
	})
	running, hangUp := context.WithCancel(t.Context())
	var calling sync.WaitGroup
	calling.Go(func() {
		if _, err := cluster.Call(running, "func", "hang"); !errors.Is(err, context.Canceled) {
			t.Errorf("the call ended with %v", err)
		}
	})
	testenv.Eventually(t, "the first call to start", func() bool { return started.Len() == 1 })
	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := cluster.Call(impatient, "func", "queued"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the queued call ended with %v", err)
	}
	hangUp()
	calling.Wait()
	expectResult(t, call, "func", "last", "last!")
	if got := fmt.Sprint(started.All()); got != "[hang last]" {
		t.Errorf("the function ran for %s", got)
	}
}

func TestALocalClusterSharesFunctionsAndServesThemOnlyWhileActive(t *testing.T) {
	t.Parallel()
	cluster, call := startLocal(t, func(b *topology.Builder) { drpc.Func(b, "inner", obey) })
	testenv.Must(t, cluster.Submit(t.Context(), "second", define(func(b *topology.Builder) {
		drpc.Func(b, "outer", func(ctx context.Context, args string) (string, error) {
			result, err := drpc.Call(ctx, "inner", args)
			if err != nil {
				return "", fmt.Errorf("asking inner: %w", err)
			}
			return result + "?", nil
		})
	}), nil))
	expectResult(t, call, "outer", "gale", "gale!?")
	testenv.Must(t, cluster.Deactivate("test"))
	testenv.Eventually(t, "the function to be withdrawn", func() bool {
		_, err := call("inner", "")
		return errors.Is(err, drpc.ErrNotServed)
	})
	expectFailure(t, call, "outer", "", drpc.ErrFailed, "asking inner: no active topology")
	testenv.Must(t, cluster.Kill(t.Context(), "second"))
	expectFailure(t, call, "outer", "", drpc.ErrNotServed, `"outer"`)
}

func TestMistakesAreRefusedAtSubmit(t *testing.T) {
	t.Parallel()
	pass := func(_ context.Context, item string, emit func(string)) error { emit(item); return nil }
	for want, build := range map[string]func(b *topology.Builder){
		"cannot keep state": func(b *topology.Builder) {
			b.Spout("requests", drpc.Spout("f"))
			addCounter(b, new(atomic.Int64)).FieldsGrouping("requests", "args")
		},
		`cannot also read "words"`: func(b *topology.Builder) {
			addCounter(b, new(atomic.Int64))
			drpc.Func(b, "f", obey).ShuffleGrouping("words")
		},
		"needs a function's name": func(b *topology.Builder) { b.Spout("requests", drpc.Spout("")) },
		"needs a result and then the return-info": func(b *topology.Builder) {
			b.Spout("words", func() topology.Spout { return silentSpout{} })
			b.BasicBolt("return", drpc.ReturnResults).ShuffleGrouping("words")
		},
		"give its items to drpc.Return": func(b *topology.Builder) { drpc.Each(drpc.Requests(b, "f"), "only", 1, pass) },
		"must form one chain": func(b *topology.Builder) {
			requests := drpc.Requests(b, "f")
			drpc.Each(requests, "left", 1, pass)
			drpc.Each(requests, "right", 1, pass)
		},
	} {
		cluster := gale.NewLocalCluster()
		if err := cluster.Submit(t.Context(), "test", define(build), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		testenv.Must(t, cluster.Close())
	}
}

func TestAProgramWithoutCallsDoesNotLinkThem(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../examples/streams").Output()
	testenv.Must(t, err)
	if !strings.Contains(string(packages), "gale/worker\n") {
		t.Fatalf("the program has no worker:\n%s", packages)
	}
	for name := range strings.Lines(string(packages)) {
		if strings.Contains(name, "drpc") || strings.Contains(name, "gale/internal/calls/") {
			t.Errorf("it links %s", name)
		}
	}
}
