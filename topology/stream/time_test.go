package stream_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// A scriptedSource emits each event when its moment has come, and is idle when it has had none for a second.
type scriptedSource struct {
	topology.BaseSpout
	script []cue

	out                    stream.Output[event]
	opened, busyAt, latest time.Time
}

// A cue is an event, and how long after the source's start it is emitted.
type cue struct {
	after time.Duration
	event event
}

var unusedPosition = state.NewTable[int]("position")

func scripted(b *topology.Builder, id string, script []cue) *stream.Stream[event] {
	newSource := func() stream.Source[event] { return &scriptedSource{script: script} }
	return stream.From(b, id, newSource).Timed(timeOf, 0, window.DropLate())
}

func (*scriptedSource) Keeps() []topology.State    { return []topology.State{unusedPosition} }
func (*scriptedSource) UseEventTime(time.Duration) {}

func (s *scriptedSource) Open(_ context.Context, _ *topology.Task, out stream.Output[event]) error {
	s.out, s.opened, s.busyAt = out, time.Now(), time.Now()
	return nil
}

func (s *scriptedSource) Next(context.Context) error {
	if len(s.script) == 0 {
		return topology.ErrEnd
	}
	if time.Since(s.opened) >= s.script[0].after {
		s.latest, s.busyAt = s.out.Emit(s.script[0].event), time.Now()
		s.script = s.script[1:]
	}
	return nil
}

func (s *scriptedSource) Watermark(context.Context) (time.Time, bool) {
	return s.latest, time.Since(s.busyAt) >= time.Second
}

func wholeStream[T any](s *stream.Stream[T]) *stream.Keyed[struct{}, T] {
	return stream.KeyBy(s, func(T) struct{} { return struct{}{} })
}

func TestTheLastWindowsOfASourceThatEndsFirstAreNotLate(t *testing.T) {
	type count = stream.Result[string, int64]
	short := []cue{{0, event{Key: "k", At: at(1)}}}
	var long []cue
	for minute := range 10 {
		long = append(long, cue{time.Duration(minute) * 100 * time.Millisecond, event{Key: "k", At: at(60 * minute)}})
	}
	job := define(func(b *topology.Builder) {
		minutes := window.Tumbling(time.Minute)
		few := stream.Count(stream.KeyBy(scripted(b, "short", short), keyOf), "few", minutes).Peek(func(count) { time.Sleep(time.Second) })
		many := stream.Count(stream.KeyBy(scripted(b, "long", long), keyOf), "many", minutes)
		stream.InnerJoin(wholeStream(few), wholeStream(many), "both", minutes, func(l, r count) int64 { return l.Value + r.Value }).Print("out")
	})
	galetest.Topology(job).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(5 * time.Second)
		wantInOrder(t, "the first minute", galetest.Written[int64](run, "out"), []int64{2})
	})
}

func TestASourceThatWakesMakesNoRecordLateOnItsSlowerPath(t *testing.T) {
	script := []cue{
		{0, event{Key: "first", At: at(0)}},
		{3 * time.Second, event{Key: "slow", At: at(60)}},
		{3 * time.Second, event{Key: "fast", At: at(120)}},
		{8 * time.Second, event{Key: "last", At: at(180)}},
	}
	isSlow := func(e event) bool { return e.Key == "slow" }
	delay := func(e event) {
		if isSlow(e) {
			time.Sleep(2 * time.Second)
		}
	}
	paths := map[string]func(in *stream.Stream[event]) *stream.Stream[event]{
		"one of an operator's tasks": func(in *stream.Stream[event]) *stream.Stream[event] {
			return stream.Distinct(stream.KeyBy(in, keyOf), "unique", time.Hour).Parallelism(8).Peek(delay)
		},
		"one of two branches": func(in *stream.Stream[event]) *stream.Stream[event] {
			slow, fast := in.Branch(isSlow)
			return stream.Merge(fast, stream.Distinct(stream.KeyBy(slow, keyOf), "unique", time.Hour).Peek(delay))
		},
	}
	for name, path := range paths {
		job := define(func(b *topology.Builder) {
			b.Checkpoints(time.Hour) // a barrier would make the faster path wait
			counts := stream.Count(wholeStream(path(scripted(b, "in", script))), "count", window.Tumbling(time.Minute))
			stream.Map(counts, func(r stream.Result[struct{}, int64]) int64 { return r.Value }).Print("out")
		})
		t.Run(name, func(t *testing.T) {
			galetest.Topology(job).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
				run.Advance(10 * time.Second)
				wantInOrder(t, "counts", galetest.Written[int64](run, "out"), []int64{1, 1, 1, 1})
			})
		})
	}
}

func TestDistinctKeepsTheRecordsOfASourceThatIsFarBehindAnother(t *testing.T) {
	job := define(func(b *topology.Builder) {
		both := stream.Merge(timed(b, "ahead"), timed(b, "behind"))
		unique := stream.Distinct(stream.KeyBy(both, keyOf), "unique", time.Minute)
		stream.Map(unique, func(e event) string { return e.ID }).Print("out")
	})
	galetest.Topology(job).Feed("ahead").Feed("behind").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		send := func(source string, seconds ...int) {
			for _, second := range seconds {
				galetest.Send(run, source, event{ID: fmt.Sprint(second), Key: "k", At: at(second)})
			}
		}
		send("ahead", 1000, 1010, 2000)
		send("behind", 0, 59)
		run.Checkpoint()
		run.CrashWorker()
		send("behind", 59, 60, 500, 941, 1059, 1060, 1999, 2060)
		wantInOrder(t, "passed", galetest.Written[string](run, "out"), []string{"1000", "2000", "0", "60", "500", "1060", "2060"})
	})
}

func TestATableThatNeverEndsHoldsBackNoWindowOfASourceThatHas(t *testing.T) {
	events := []event{{Key: "k", At: at(0)}, {Key: "k", At: at(60)}}
	job := define(func(b *topology.Builder) {
		b.Checkpoints(time.Hour) // the end itself must bring the next one
		table := stream.NewTable(b, "table", func() stream.TableSource[string, int] { return &slowTable{rows: []change{{Key: "k", Value: 7}}} })
		in := stream.From(b, "in", stream.Slice(events)).Timed(timeOf, 0, window.DropLate())
		rows := stream.Lookup(stream.KeyBy(in, keyOf), "look-up", table, func(_ event, row int, _ bool) int64 { return int64(row) })
		sums := stream.Sum(wholeStream(rows), "sum", window.Tumbling(time.Minute), func(row int64) int64 { return row })
		stream.Map(sums, func(r stream.Result[struct{}, int64]) int64 { return r.Value }).Print("out")
	})
	galetest.Topology(job).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(10 * time.Second)
		wantInOrder(t, "sums", galetest.Written[int64](run, "out"), []int64{7, 7})
		run.CrashWorker()
		run.Advance(10 * time.Second)
		wantInOrder(t, "sums after a crash", galetest.Written[int64](run, "out"), []int64{7, 7})
	})
}

// A plainSource makes no watermarks of its own. Only its first task has events, and it never ends.
type plainSource struct {
	topology.BaseSpout
	scripted scriptedSource
}

func plain(b *topology.Builder, id string, script []cue) *stream.Stream[event] {
	newSource := func() stream.Source[event] { return &plainSource{scripted: scriptedSource{script: script}} }
	return stream.From(b, id, newSource).Parallelism(2).Timed(timeOf, 0, window.DropLate())
}

func (s *plainSource) Keeps() []topology.State { return s.scripted.Keeps() }

func (s *plainSource) Open(ctx context.Context, task *topology.Task, out stream.Output[event]) error {
	if task.Index() > 0 {
		s.scripted.script = nil
	}
	return s.scripted.Open(ctx, task, out)
}

func (s *plainSource) Next(ctx context.Context) error {
	if len(s.scripted.script) == 0 {
		return nil
	}
	return s.scripted.Next(ctx)
}

func TestAQuietSourceIsWaitedForAndItsSilentTaskIsNot(t *testing.T) {
	type count = stream.Result[string, int64]
	quiet := []cue{{0, event{Key: "k", At: at(1)}}, {100 * time.Second, event{Key: "k", At: at(300)}}}
	var busy []cue
	for step := range 10 {
		busy = append(busy, cue{time.Duration(step) * 10 * time.Second, event{Key: "k", At: at(60 * step)}})
	}
	job := define(func(b *topology.Builder) {
		minutes := window.Tumbling(time.Minute)
		few := stream.Count(stream.KeyBy(plain(b, "quiet", quiet), keyOf), "few", minutes)
		many := stream.Count(stream.KeyBy(plain(b, "busy", busy), keyOf), "many", minutes)
		stream.InnerJoin(wholeStream(few), wholeStream(many), "both", minutes, func(l, r count) int64 { return l.Value + r.Value }).Print("out")
	})
	galetest.Topology(job).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(105 * time.Second)
		wantInOrder(t, "the first minute", galetest.Written[int64](run, "out"), []int64{2})
	})
}
