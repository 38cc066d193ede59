package sink_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
)

func defined(build func(b *topology.Builder)) *topology.Topology {
	return topology.Define("sinking", func(b *topology.Builder, _ struct{}) error {
		build(b)
		return nil
	}).With(struct{}{})
}

func into(newBolt func() topology.Bolt) *topology.Topology {
	return defined(func(b *topology.Builder) {
		b.Spout("in", newSource)
		b.Bolt("out", newBolt).FieldsGrouping("in", "key")
	})
}

// withFailures sends what s refuses to another store, with the row's JSON as the key.
func withFailures(s, failures *store) *topology.Topology {
	toFailure := func(in *topology.Tuple) (entry, error) {
		values, err := topology.Get[[]any](in, "values")
		return entry{Key: fmt.Sprint(values...)}, err
	}
	return defined(func(b *topology.Builder) {
		b.Spout("in", newSource)
		b.Bolt("out", boltOf(s)).Parallelism(2).FieldsGrouping("in", "key").FailuresTo("refused")
		b.Bolt("failures", sink.Bolt(func() sink.Sink[entry] { return failures }, toFailure)).ShuffleGrouping("out").OnStream("refused")
	})
}

func byKey(rows []entry) map[string][]int64 {
	all := map[string][]int64{}
	for _, row := range rows {
		all[row.Key] = append(all[row.Key], row.N)
	}
	return all
}

func wantRows(t *testing.T, s *store, want []entry) {
	t.Helper()
	if diff := cmp.Diff(byKey(want), byKey(s.rows())); diff != "" {
		t.Fatalf("each key's rows (-want +got):\n%s", diff)
	}
}

func TestEachRowIsWrittenOnceAndInItsKeysOrderThroughAnyFault(t *testing.T) {
	for seed := range testenv.Seeds(uint64(12)) {
		random := rand.New(rand.NewPCG(seed, 1))
		s, failures := newStore(), newStore()
		s.faults, failures.faults = rand.New(rand.NewPCG(seed, 2)), rand.New(rand.NewPCG(seed, 3))
		s.refuses = func(row entry) bool { return row.N%17 == 0 }
		galetest.Topology(withFailures(s, failures)).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
			run.Errors()
			var want, refused []entry
			for n := range int64(150) {
				row := entry{fmt.Sprint("key", random.IntN(6)), n}
				run.Emit("in", row.Key, row.N)
				if s.refuses(row) {
					refused = append(refused, entry{Key: fmt.Sprintf(`{"Key":%q,"N":%d}`, row.Key, row.N)})
				} else {
					want = append(want, row)
				}
				switch random.IntN(30) {
				case 0:
					run.CrashTask()
				case 1:
					run.CrashWorker()
				case 2:
					run.Rescale("out", 1+random.IntN(5))
				case 3, 4:
					s.change(func() { s.isDown = !s.isDown })
				case 5, 6, 7:
					run.Checkpoint()
				case 8, 9:
					run.Advance(time.Duration(random.IntN(3000)) * time.Millisecond)
				}
			}
			s.change(func() { s.isDown = false })
			run.Drain()
			wantRows(t, s, want)
			wantRows(t, failures, refused)
		})
	}
}

func TestNothingIsWrittenBeforeTheCommit(t *testing.T) {
	s := newStore()
	galetest.Topology(into(boltOf(s))).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", "a", 1)
		run.Advance(500 * time.Millisecond)
		wantRows(t, s, nil)
		run.Checkpoint()
		wantRows(t, s, []entry{{"a", 1}})
		if got := run.Metric("out", "sink.written"); got != 1 {
			t.Errorf("sink.written is %v, want 1", got)
		}
	})
}

func TestAKeysOlderRowsAreWrittenFirstAfterARescale(t *testing.T) {
	s := newStore()
	s.downFor = func(writer string) bool { return strings.HasSuffix(writer, "-1of1") }
	galetest.Topology(into(boltOf(s))).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Errors()
		var want []entry
		for round, tasks := range []int{4, 3, 3} {
			for key := range 12 {
				want = append(want, entry{fmt.Sprint(key), int64(round)})
				run.Emit("in", fmt.Sprint(key), round)
			}
			run.Rescale("out", tasks)
		}
		run.Advance(time.Minute)
		wantRows(t, s, nil)
		s.change(func() { s.downFor = nil })
		run.Drain()
		wantRows(t, s, want)
	})
}

func TestAKeysOlderRowsAreWrittenFirstAfterAChangeOfGrouping(t *testing.T) {
	s := newStore()
	s.downFor = func(writer string) bool { return strings.HasSuffix(writer, "-1of3") }
	groupedBy := func(fields ...string) *topology.Topology {
		return defined(func(b *topology.Builder) {
			b.Spout("in", newSource)
			b.Bolt("out", boltOf(s)).Parallelism(3).FieldsGrouping("in", fields...)
		})
	}
	galetest.Topology(groupedBy("key", "n")).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Errors()
		var want []entry
		emitRound := func(round int64) {
			for key := range 24 {
				want = append(want, entry{fmt.Sprint(key), round})
				run.Emit("in", fmt.Sprint(key), round)
			}
		}
		emitRound(0)
		if err := run.Replace(groupedBy("key")); err != nil {
			t.Fatal(err)
		}
		emitRound(1)
		run.Advance(time.Minute)
		s.change(func() { s.downFor = nil })
		run.Drain()
		wantRows(t, s, want)
	})
}

func TestAFreshStartSkipsNoBatch(t *testing.T) {
	s := newStore()
	for n := range 2 {
		galetest.Topology(into(boltOf(s))).Feed("in").Test(t, func(_ *testing.T, run *galetest.Run) {
			run.Emit("in", "a", n)
			run.Drain()
		})
	}
	wantRows(t, s, []entry{{"a", 0}, {"a", 1}})
}

func TestARefusedRowBlocksTheSinkUntilNewCodeGivesItAWayOut(t *testing.T) {
	s, failures := newStore(), newStore()
	s.refuses = func(row entry) bool { return row.N == 2 }
	galetest.Topology(into(boltOf(s))).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		for n := range 4 {
			run.Emit("in", "a", n)
		}
		run.Advance(time.Minute)
		wantRows(t, s, nil)
		errs := fmt.Sprint(run.Errors())
		if !strings.Contains(errs, "2 is not allowed") || !strings.Contains(errs, "FailuresTo") {
			t.Errorf("the errors lack the cause or the way out: %s", errs)
		}
		if strings.Contains(errs, `"Key"`) {
			t.Errorf("the errors, which any reader sees, have the row: %s", errs)
		}
		if err := run.Replace(withFailures(s, failures)); err != nil {
			t.Fatal(err)
		}
		run.Drain()
		wantRows(t, s, []entry{{"a", 0}, {"a", 1}, {"a", 3}})
		wantRows(t, failures, []entry{{Key: `{"Key":"a","N":2}`}})
	})
}

func TestARollerGetsBatchesBySizeOrAge(t *testing.T) {
	s := newStore()
	galetest.Topology(into(boltOf(roller{s, 1000, time.Minute}))).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		wantSizes := func(want ...int) {
			t.Helper()
			if got := s.batchSizes(); !slices.Equal(got, want) {
				t.Fatalf("the batches have %v rows, want %v", got, want)
			}
		}
		for n := range 7 {
			run.Emit("in", strings.Repeat("x", 400), n)
			run.Advance(2 * time.Second)
		}
		wantSizes(3, 3)
		run.Advance(55 * time.Second)
		wantSizes(3, 3)
		run.Advance(5 * time.Second)
		wantSizes(3, 3, 1)

		run.Emit("in", "last", 7)
		began := time.Now()
		run.Drain()
		wantSizes(3, 3, 1, 1)
		if took := time.Since(began); took > time.Second {
			t.Errorf("the drain waited %v for the batch's age", took)
		}
	})
}

var position = state.NewTable[int64]("position")

// numbers emits that many rows with a key of that length, and then ends.
type numbers struct {
	source
	count    int64
	keyBytes int
	out      *topology.SpoutCollector
	task     *topology.Task
}

func (*numbers) Keeps() []topology.State { return []topology.State{position} }

func (s *numbers) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.task, s.out = task, out
	return nil
}

func (s *numbers) NextTuple(ctx context.Context) error {
	next := position.Get(ctx, "next")
	if next == s.count {
		return topology.ErrEnd
	}
	s.out.Emit(strings.Repeat("k", s.keyBytes), next)
	position.Set(ctx, "next", next+1)
	s.task.Gauge("next").Set(float64(next + 1))
	return nil
}

func TestAStoreThatIsDownPushesBackAndLosesNothing(t *testing.T) {
	const count, rowBytes = 1200, 100 << 10
	s := newStore()
	s.isDown = true
	large := defined(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return &numbers{count: count, keyBytes: rowBytes} })
		b.Bolt("out", boltOf(s)).ShuffleGrouping("in")
	})
	galetest.Topology(large).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Errors()
		run.Advance(5 * time.Minute)
		if waiting := run.Metric("out", "sink.undelivered") * rowBytes / (1 << 20); waiting < 64 || waiting > 100 {
			t.Errorf("%.0f MiB wait for the store, want a little over 64", waiting)
		}
		s.change(func() { s.isDown = false })
		run.Advance(time.Minute)
		rows := s.rows()
		if len(rows) != count || !slices.IsSortedFunc(rows, func(a, b entry) int { return int(a.N - b.N) }) || rows[count-1].N != count-1 {
			t.Errorf("the store has %d rows, want %d in order", len(rows), count)
		}
	})
}

type renamedEntry struct{ Name string }

type discard[T any] struct{}

func (discard[T]) Write(context.Context, *sink.Batch[T]) error { return nil }

func discarding[T any]() func() topology.Bolt {
	return sink.Bolt(func() sink.Sink[T] { return discard[T]{} }, func(*topology.Tuple) (row T, err error) { return row, nil })
}

func TestNewCodeDoesNotMisreadUndeliveredRows(t *testing.T) {
	s := newStore()
	s.isDown = true
	galetest.Topology(into(boltOf(s))).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", "a", 1)
		if err := run.Replace(into(discarding[renamedEntry]())); err != nil {
			t.Fatal(err)
		}
		if errs := fmt.Sprint(run.Errors()); !strings.Contains(errs, "undelivered rows") {
			t.Errorf("the new code started without complaint: %s", errs)
		}
	})
}

type misconfigured struct{ discard[entry] }

func (misconfigured) Check() error { return errors.New("it needs a table") }

func TestASinkThatCannotWorkIsRefusedAtSubmit(t *testing.T) {
	for want, newBolt := range map[string]func() topology.Bolt{
		"it needs a table": boltOf(misconfigured{}),
		"Anything":         discarding[struct{ Anything any }](),
		"needs a function": sink.Bolt[entry](nil, nil),
	} {
		cluster := gale.NewLocalCluster()
		err := cluster.Submit(t.Context(), "refused", into(newBolt), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	}
}

type panicky struct {
	*store
	calls *int
}

func (p panicky) Write(ctx context.Context, batch *sink.Batch[entry]) error {
	*p.calls++
	switch *p.calls {
	case 1:
		panic("a bug")
	case 2:
		<-ctx.Done()
		return ctx.Err()
	}
	return p.store.Write(ctx, batch)
}

func TestAWriteThatPanicsOrHangsIsTriedAgain(t *testing.T) {
	s := newStore()
	galetest.Topology(into(boltOf(panicky{s, new(int)}))).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", "a", 1)
		run.Drain()
		wantRows(t, s, []entry{{"a", 1}})
		if errs := fmt.Sprint(run.Errors()); !strings.Contains(errs, "panic: a bug") || !strings.Contains(errs, "deadline") {
			t.Errorf("the errors lack the panic or the timeout: %s", errs)
		}
	})
}
