package state_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
)

var (
	place = state.NewTable[int64]("place")
	seen  = state.NewValue[int64]("seen")
)

// A pacedSource emits one record of 10 kB in each 10 ms, up to the number in allowed. Record n has the time n seconds.
type pacedSource struct {
	topology.BaseSpout
	name    string
	allowed *atomic.Int64
	isIdle  *atomic.Bool
	out     *topology.SpoutCollector
	dueAt   time.Time
}

func (*pacedSource) Outputs() []topology.Stream { return topology.Fields("name", "padding") }
func (*pacedSource) Keeps() []topology.State    { return []topology.State{place} }

func (s *pacedSource) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *pacedSource) NextTuple(ctx context.Context) error {
	next := place.Get(ctx, "next")
	if next < s.allowed.Load() && !time.Now().Before(s.dueAt) {
		s.out.Emit(s.name, strings.Repeat("x", 10_000))
		place.Set(ctx, "next", next+1)
		s.dueAt = time.Now().Add(10 * time.Millisecond)
	}
	return nil
}

func (s *pacedSource) Watermark(ctx context.Context) (time.Time, bool) {
	return time.Unix(place.Get(ctx, "next"), 0), s.isIdle.Load()
}

// A pacedTable is loading until it has emitted that many records.
type pacedTable struct {
	pacedSource
	records, next int64
}

func (s *pacedTable) NextTuple(ctx context.Context) error {
	err := s.pacedSource.NextTuple(ctx)
	s.next = place.Get(ctx, "next")
	return err
}

func (s *pacedTable) IsLoading() bool { return s.next < s.records }

func newPacedSource(name string, allowed int64) pacedSource {
	s := pacedSource{name: name, allowed: new(atomic.Int64), isIdle: new(atomic.Bool)}
	s.allowed.Store(allowed)
	return s
}

func countByName(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	*seen.Edit(state.KeyOf(in))++
	return nil
}

// meeting feeds one bolt from two spouts, and another from a third.
func meeting(first, second, apart func() topology.Spout) galetest.Setup {
	return galetest.Topology(topology.Define("meeting", func(b *topology.Builder, _ struct{}) error {
		b.Spout("first", first)
		b.Spout("second", second)
		b.Spout("apart", apart)
		b.BasicBolt("meet", topology.Func(countByName)).FieldsGrouping("first", "name").FieldsGrouping("second", "name").Keeps(seen)
		b.BasicBolt("alone", topology.Func(countByName)).FieldsGrouping("apart", "name").Keeps(seen)
		return nil
	}).With(struct{}{}))
}

func copiesOf(s pacedSource) func() topology.Spout { return func() topology.Spout { return new(s) } }

func TestASourceThatRunsAheadWaitsForTheSlowest(t *testing.T) {
	const records = 1500
	for name, release := range map[string]func(slow pacedSource){
		"catches up": func(slow pacedSource) { slow.allowed.Store(records) },
		"turns idle": func(slow pacedSource) { slow.isIdle.Store(true) },
	} {
		t.Run("until it "+name, func(t *testing.T) {
			fast, slow, apart := newPacedSource("fast", records), newPacedSource("slow", 5), newPacedSource("apart", records)
			meeting(copiesOf(fast), copiesOf(slow), copiesOf(apart)).Set("gale.spout.lead.mb", 5).Test(t, func(t *testing.T, run *galetest.Run) {
				run.Advance(25 * time.Second)
				if got := seen.Get(run.Key("meet", "fast")); got < 500 || got > 800 {
					t.Errorf("the fast source has read %d records of 10 kB, want a little over 5 MB", got)
				}
				if got := seen.Get(run.Key("alone", "apart")); got != records {
					t.Errorf("a source that feeds other state has read %d records, want %d", got, records)
				}
				release(slow)
				run.Advance(30 * time.Second)
				if got := seen.Get(run.Key("meet", "fast")); got != records {
					t.Errorf("the fast source has read %d records in the end, want %d", got, records)
				}
			})
		})
	}
}

type discardingSink struct{}

func (discardingSink) Write(context.Context, *sink.Batch[string]) error { return nil }

func TestASourceWaitsForNoneThatOnlySharesItsSink(t *testing.T) {
	const records = 1500
	newSink := func() sink.Sink[string] { return discardingSink{} }
	nameOf := func(in *topology.Tuple) (string, error) { return in.String(0), nil }
	galetest.Topology(topology.Define("sharing", func(b *topology.Builder, _ struct{}) error {
		b.Spout("busy", copiesOf(newPacedSource("busy", records)))
		b.Spout("quiet", copiesOf(newPacedSource("quiet", 5)))
		b.Bolt("out", sink.Bolt(newSink, nameOf)).ShuffleGrouping("busy").ShuffleGrouping("quiet")
		return nil
	}).With(struct{}{})).Set("gale.spout.lead.mb", 5).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(25 * time.Second)
		if got := run.Metric("out", "sink.written"); got != records+5 {
			t.Errorf("%v rows were written, want %d", got, records+5)
		}
	})
}

func TestOtherSpoutsWaitUntilATableHasLoaded(t *testing.T) {
	table, lookups := newPacedSource("table", 5), newPacedSource("lookups", 3)
	newTable := func() topology.Spout { return &pacedTable{pacedSource: table, records: 10} }
	meeting(newTable, copiesOf(lookups), copiesOf(newPacedSource("apart", 3))).Test(t, func(t *testing.T, run *galetest.Run) {
		wantSeen := func(wantTable, wantLookups int64) {
			t.Helper()
			gotTable, gotLookups := seen.Get(run.Key("meet", "table")), seen.Get(run.Key("meet", "lookups"))
			if gotTable != wantTable || gotLookups != wantLookups {
				t.Fatalf("%d of the table and %d look-ups have come, want %d and %d", gotTable, gotLookups, wantTable, wantLookups)
			}
		}
		run.Advance(3 * time.Second)
		wantSeen(5, 0)
		if got := seen.Get(run.Key("alone", "apart")); got != 3 {
			t.Errorf("a source that feeds other state has read %d records, want 3", got)
		}
		run.CrashWorker()
		run.Advance(3 * time.Second)
		wantSeen(5, 0)

		table.allowed.Store(10)
		run.Advance(300 * time.Millisecond)
		wantSeen(10, 3)
		run.CrashTask()
		lookups.allowed.Store(4)
		run.Advance(300 * time.Millisecond)
		wantSeen(10, 4)
	})
}

// An adder acks at once, and emits its sum only before a checkpoint.
type adder struct {
	topology.BaseBolt
	out *topology.Collector
	sum int64
}

func (*adder) Outputs() []topology.Stream { return topology.Fields("sum") }

func (a *adder) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	a.out = out
	return nil
}

func (a *adder) Execute(_ context.Context, in *topology.Tuple) {
	a.sum += in.Int(1)
	a.out.Ack(in)
}

func (a *adder) BeforeCheckpoint(context.Context, int64) error {
	if a.sum != 0 {
		a.out.Emit(nil, a.sum)
	}
	a.sum = 0
	return nil
}

func TestABoltThatBuffersUntilTheCheckpointIsExact(t *testing.T) {
	var calls atomic.Int64
	total := func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		if calls.Add(1)%3 == 0 {
			return context.DeadlineExceeded
		}
		*seen.Edit(state.KeyOf(in)) += in.Int(0)
		return nil
	}
	summed := topology.Define("summed", func(b *topology.Builder, _ struct{}) error {
		b.Spout("numbers", copiesOf(newPacedSource("", 0)))
		b.Bolt("add", func() topology.Bolt { return new(adder) }).Parallelism(2).ShuffleGrouping("numbers")
		b.BasicBolt("total", topology.Func(total)).GlobalGrouping("add").Keeps(seen)
		return nil
	}).With(struct{}{})
	galetest.Topology(summed).Feed("numbers").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Errors()
		for n := 1; n <= 40; n++ {
			run.Emit("numbers", "", n)
			if n%3 == 0 {
				run.Checkpoint()
			}
			if n%7 == 0 {
				run.CrashTask()
			}
		}
		run.Drain()
		if got := seen.Get(run.Key("total")); got != 40*41/2 {
			t.Errorf("the total is %d, want %d", got, 40*41/2)
		}
	})
}
