package state_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/worker"
)

const input, subject = galetest.Input, galetest.Subject

type execute = func(context.Context, *topology.Tuple, *topology.BasicCollector) error

// byUser sets up a bolt that gets a user and an amount, and emits two values.
func byUser(bolt execute, states ...topology.State) galetest.Setup {
	return galetest.BasicBolt(topology.Func(bolt, "a", "b"), "user", "n").KeyedBy("user").Keeps(states...)
}

func want(t *testing.T, got any, text string) {
	t.Helper()
	if fmt.Sprint(got) != text {
		t.Errorf("got %v; want %s", got, text)
	}
}

func wantMention(t *testing.T, got any, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), text) {
		t.Errorf("got %v; want a mention of %q", got, text)
	}
}

var (
	spent  = state.NewValue[int64]("spent")
	orders = state.NewList[int64]("orders")
	prices = state.NewMap[int64, int]("prices")
	quiet  = state.NewTimer("quiet", state.Clock)
)

func bill(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	key := state.KeyOf(in)
	if quiet.Rang(in) {
		out.Emit(key.Value(0), spent.Take(key))
		return nil
	}
	*spent.Edit(key) += in.Int(1)
	quiet.Set(key, time.Now().Add(time.Hour))
	return nil
}

func TestATimerRingsOnceAtItsLatestTimeAlsoAfterACrash(t *testing.T) {
	byUser(bill, spent, quiet).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(input, "ann", 1)
		run.Emit(input, "bob", 5)
		run.Advance(30 * time.Minute)
		run.Emit(input, "ann", 2)
		run.Checkpoint()
		run.CrashWorker()
		run.Advance(31 * time.Minute)
		want(t, run.Emitted(subject), "[[bob 5]]")
		run.Rescale(subject, 3)
		run.Advance(2 * time.Hour)
		want(t, run.Emitted(subject), "[[bob 5] [ann 3]]")
		want(t, run.Acked(input), "[0 1 2]")
	})
}

func TestStateIsExactThroughCrashesAndRescales(t *testing.T) {
	keep := func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		key, n := state.KeyOf(in), in.Int(1)
		if n == 0 {
			spent.Delete(key)
			orders.Clear(key)
			prices.Clear(key)
			return nil
		}
		*spent.Edit(key) += n
		orders.Append(key, n)
		*prices.Edit(key, n)++
		return nil
	}
	byUser(keep, spent, orders, prices).Test(t, func(t *testing.T, run *galetest.Run) {
		const users = 40
		random, model := rand.New(rand.NewPCG(1, 2)), map[int][]int64{}
		rescale := func(tasks int) func() { return func() { run.Rescale(subject, tasks) } }
		for _, disturb := range []func(){
			run.CrashTask, rescale(2), run.CrashWorker, run.Checkpoint, run.CrashTask, rescale(7), run.CrashTask, rescale(3), rescale(200), run.CrashWorker,
		} {
			for range 40 {
				user, n := random.IntN(users), random.Int64N(6)
				run.Emit(input, user, n)
				model[user] = append(model[user], n)
				if n == 0 {
					delete(model, user)
				}
			}
			disturb()
			for user := range users {
				key, sum, counts := run.Key(subject, user), int64(0), map[int64]int{}
				for _, n := range model[user] {
					sum += n
					counts[n]++
				}
				want(t, []any{spent.Get(key), slices.Collect(orders.All(key)), maps.Collect(prices.All(key))}, fmt.Sprint([]any{sum, model[user], counts}))
			}
		}
	})
}

func TestAnEventTimerFollowsTheWatermarkAndKnowsItsKey(t *testing.T) {
	due := state.NewTimer("due", state.EventTime)
	remind := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if key := state.KeyOf(in); due.Rang(in) {
			out.Emit(key.Values(), in.Time(1).Unix())
		} else {
			due.Set(key, time.Unix(in.Int(2), 0))
		}
		return nil
	}
	setup := galetest.BasicBolt(topology.Func(remind, "key", "at"), "day", "level", "at").KeyedBy("day", "level").Keeps(due)
	setup.Test(t, func(t *testing.T, run *galetest.Run) {
		day := time.Unix(0, 0).In(time.FixedZone("", 3600))
		run.Emit(input, day, math.Copysign(0, -1), 200)
		run.Emit(input, day.UTC(), 0.0, 100)
		run.Checkpoint()
		run.CrashTask()
		run.Watermark(input, time.Unix(99, 0))
		want(t, run.Emitted(subject), "[]")
		run.Watermark(input, time.Unix(300, 0))
		want(t, run.Emitted(subject), "[[[1970-01-01 00:00:00 +0000 UTC 0] 100]]")
	})
}

func TestATickCanWalkTheKeysThatHaveNotExpired(t *testing.T) {
	recent := state.NewValue[int64]("recent", state.ExpireAfter(time.Minute))
	report := func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if !in.IsTick() {
			recent.Set(state.KeyOf(in), in.Int(1))
			return nil
		}
		for key, n := range recent.All(ctx) {
			out.Emit(key.Value(0), n)
		}
		return nil
	}
	byUser(report, recent).Set("topology.tick.tuple.freq.secs", 70).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(input, "ann", 1)
		run.Advance(30 * time.Second)
		run.Emit(input, "bob", 2)
		run.Advance(45 * time.Second)
		want(t, run.Emitted(subject), "[[bob 2]]")
	})
}

func TestSeededStateSurvivesACrashAndItsTimersRing(t *testing.T) {
	byUser(bill, spent, quiet).Test(t, func(t *testing.T, run *galetest.Run) {
		spent.Set(run.Key(subject, "ann"), 7)
		run.CrashTask()
		quiet.Set(run.Key(subject, "ann"), time.Now().Add(time.Minute))
		run.Advance(time.Minute)
		want(t, run.Emitted(subject), "[[ann 7]]")
	})
}

var offsets = state.NewTable[int]("offsets")

// A counter emits 0, 1 and 2, and stores its place only when it is told of a checkpoint.
type counter struct {
	topology.BaseSpout
	out  *topology.SpoutCollector
	next int
}

func (c *counter) Outputs() []topology.Stream         { return topology.Fields("user", "n") }
func (c *counter) AfterCommit(context.Context, int64) {}

func (c *counter) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	c.out, c.next = out, offsets.Get(ctx, "next")
	return nil
}

func (c *counter) NextTuple(context.Context) error {
	if c.next < 3 {
		c.out.Emit("ann", c.next)
		c.next++
	}
	return nil
}

func (c *counter) BeforeCheckpoint(ctx context.Context, _ int64) error {
	offsets.Set(ctx, "next", c.next)
	return nil
}

func counted(bolt execute, states ...topology.State) *topology.Topology {
	return topology.Define("counted", func(b *topology.Builder, _ struct{}) error {
		b.Spout("counter", func() topology.Spout { return new(counter) }).Keeps(offsets)
		b.BasicBolt("bolt", topology.Func(bolt)).FieldsGrouping("counter", "user").Keeps(states...)
		return nil
	}).With(struct{}{})
}

func appendOrder(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	orders.Append(state.KeyOf(in), in.Int(1))
	return nil
}

func TestASpoutGoesOnFromItsTable(t *testing.T) {
	galetest.Topology(counted(appendOrder, orders)).Test(t, func(t *testing.T, run *galetest.Run) {
		run.CrashWorker()
		run.Checkpoint()
		run.CrashWorker()
		want(t, run.Emitted("counter"), "[[ann 0] [ann 1] [ann 2] [ann 0] [ann 1] [ann 2]]")
		want(t, slices.Collect(orders.All(run.Key("bolt", "ann"))), "[0 1 2]")
		want(t, maps.Collect(offsets.All(run.Context("counter", 0))), "map[next:3]")
	})
}

func ignore(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil }

func TestNewCodeUpgradesStateOrIsRefused(t *testing.T) {
	type order struct{ cents int64 }
	type notedOrder struct {
		cents int64
		note  string
	}
	upgraded := state.NewList[order]("orders", state.Upgrade(func(n int64) order { return order{100 * n} }))
	noted := state.NewList[notedOrder]("orders")
	galetest.Topology(counted(appendOrder, orders)).Test(t, func(t *testing.T, run *galetest.Run) {
		wantMention(t, run.Replace(counted(ignore, noted)), `state "orders": the value was int64 and is now struct`)
		wantMention(t, run.Replace(counted(ignore, spent)), `state "orders" is stored, but no longer kept`)
		want(t, run.Replace(counted(ignore, upgraded)), "<nil>")
		want(t, run.Replace(counted(ignore, noted)), "<nil>")
		want(t, noted.Take(run.Key("bolt", "ann")), fmt.Sprint([]notedOrder{{0, ""}, {100, ""}, {200, ""}}))
	})
}

func TestMisuseIsReported(t *testing.T) {
	tags := state.NewValue[[]string]("tags")
	for text, misuse := range map[string]func(context.Context, *topology.Tuple){
		`does not keep this state "spent"`: func(_ context.Context, in *topology.Tuple) { spent.Get(state.KeyOf(in)) },
		"zero Key":                         func(context.Context, *topology.Tuple) { tags.Get(state.Key{}) },
		"needs the context":                func(context.Context, *topology.Tuple) { tags.All(context.Background()) },
		"the key has no value 1":           func(_ context.Context, in *topology.Tuple) { state.KeyOf(in).Value(1) },
		"a tick has no key":                func(_ context.Context, in *topology.Tuple) { state.KeyOf(in) },
		"changed without Edit":             func(_ context.Context, in *topology.Tuple) { tags.Get(state.KeyOf(in))[0] += "!" },
	} {
		bolt := func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
			misuse(ctx, in)
			return nil
		}
		byUser(bolt, tags).Set("topology.tick.tuple.freq.secs", 1).Test(t, func(t *testing.T, run *galetest.Run) {
			tags.Set(run.Key(subject, "ann"), []string{"new"})
			run.Emit(input, "ann", 1)
			run.Advance(time.Second)
			wantMention(t, run.Errors(), text)
		})
	}
	for text, setup := range map[string]galetest.Setup{
		"only one that reached a bolt by a fields": galetest.BasicBolt(topology.Func(appendOrder), "user", "n").Keeps(offsets),
		"declare it with Keeps":                    byUser(appendOrder),
	} {
		setup.Test(t, func(t *testing.T, run *galetest.Run) {
			run.Emit(input, "ann", 1)
			wantMention(t, run.Errors(), text)
		})
	}
}

func TestWrongDeclarationsAreRefusedAtSubmit(t *testing.T) {
	type job struct{ Run func() }
	toText := state.Upgrade(func(n int) string { return fmt.Sprint(n) })
	for text, declared := range map[string]topology.State{
		"field Run is of type func()":   state.NewValue[job]("s"),
		"cannot be the key of a map":    state.NewMap[float64, int]("s"),
		`two states called "spent"`:     state.NewList[int]("spent"),
		"its name must be":              state.NewValue[int]("__retries"),
		"needs at least 1ms":            state.NewValue[int]("s", state.ExpireAfter(60)),
		"do not expire":                 state.NewTable[int]("s", state.ExpireAfter(time.Hour)),
		"from int returns string":       state.NewValue[bool]("s", toText),
		"two upgrades":                  state.NewValue[string]("s", toText, toText),
		"would never run":               state.NewValue[int64]("s", state.Upgrade(func(n int) int64 { return int64(n) })),
		"neither state.Clock":           state.NewTimer("s", 7),
		"keeps a state that is nil":     (*state.Timer)(nil),
		"that is nil or zero: make it ": new(state.Value[int]),
	} {
		_, err := (*program.Bound)(counted(ignore, spent, declared)).Plan()
		wantMention(t, err, text)
	}
	_, err := (*program.Bound)(topology.Define("d", func(b *topology.Builder, _ struct{}) error {
		b.Spout("counter", func() topology.Spout { return new(counter) }).Keeps(spent)
		return nil
	}).With(struct{}{})).Plan()
	wantMention(t, err, `not the value "spent"`)
}

func TestABoltWithAnyStateCannotBeConcurrent(t *testing.T) {
	for _, declared := range []topology.State{spent, state.NewTable[int]("rules")} {
		_, err := (*program.Bound)(topology.Define("d", func(b *topology.Builder, _ struct{}) error {
			b.Spout("counter", func() topology.Spout { return new(counter) })
			b.BasicBolt("bill", topology.Func(ignore)).FieldsGrouping("counter", "user").Concurrency(4).Keeps(declared)
			return nil
		}).With(struct{}{})).Plan()
		wantMention(t, err, "remove Concurrency")
	}
}

func TestAHotEditAllocatesNothing(t *testing.T) {
	// The bolt is not under galetest, whose checks allocate.
	measured := make(chan float64, 3)
	measure := func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		measured <- testing.AllocsPerRun(1000, func() { *spent.Edit(state.KeyOf(in)) += 1 })
		return nil
	}
	runLocally(t, counted(measure, spent))
	want(t, <-measured, "0")
}

func BenchmarkEditWithKeyOf(b *testing.B) {
	done := make(chan struct{})
	runLocally(b, counted(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		if in.Int(1) == 0 {
			defer close(done)
			for b.Loop() {
				*spent.Edit(state.KeyOf(in)) += 1
			}
		}
		return nil
	}, spent))
	<-done
}

func runLocally(t testing.TB, bound *topology.Topology) {
	plan, err := (*program.Bound)(bound).Plan()
	if err != nil {
		t.Fatal(err)
	}
	local := worker.StartLocal("test", plan, nil, slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = local.Abort() })
}

func TestReplayedTuplesStillComeBeforeTheirWatermarks(t *testing.T) {
	closing := state.NewTimer("closing", state.EventTime)
	total := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if key := state.KeyOf(in); closing.Rang(in) {
			out.Emit(key.Value(0), spent.Take(key))
		} else {
			*spent.Edit(key) += in.Int(1)
			closing.Set(key, time.Unix(100, 0))
		}
		return nil
	}
	byUser(total, spent, closing).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(input, "ann", 1)
		run.Checkpoint()
		run.Emit(input, "ann", 2)
		run.Watermark(input, time.Unix(100, 0))
		run.CrashTask()
		run.Checkpoint()
		run.CrashWorker()
		want(t, run.Emitted(subject), "[[ann 3] [ann 3]]")
	})
}

func TestAPanicAfterAnEditLeavesNoTrace(t *testing.T) {
	hasPanicked := false
	flaky := func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		*spent.Edit(state.KeyOf(in)) += in.Int(1)
		if in.Int(1) == 2 && !hasPanicked {
			hasPanicked = true
			panic("once")
		}
		return nil
	}
	byUser(flaky, spent).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(input, "ann", 1)
		run.Emit(input, "ann", 2)
		run.Drain()
		wantMention(t, run.Errors(), "once")
		want(t, spent.Get(run.Key(subject, "ann")), "3")
	})
}

func TestABroadcastTableReachesTheTasksOfARescale(t *testing.T) {
	limits := state.NewTable[int64]("limits")
	//nolint:unparam // a basic bolt's function must return an error
	judge := func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if in.Source() == "rules" {
			limits.Set(ctx, in.String(0), in.Int(1))
		} else if in.Int(1) > limits.Get(ctx, "most") {
			out.Emit(in.String(0))
		}
		return nil
	}
	judged := topology.Define("judged", func(b *topology.Builder, _ struct{}) error {
		b.Spout("rules", func() topology.Spout { return new(counter) })
		b.Spout("orders", func() topology.Spout { return new(counter) })
		b.BasicBolt("judge", topology.Func(judge, "user")).AllGrouping("rules").FieldsGrouping("orders", "user").Keeps(limits)
		return nil
	}).With(struct{}{})
	galetest.Topology(judged).Feed("rules", "orders").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("rules", "most", 18)
		run.Rescale("judge", 4)
		for n := range 20 {
			run.Emit("orders", fmt.Sprint("user", n), n)
		}
		want(t, run.Emitted("judge"), "[[user19]]")
	})
}
