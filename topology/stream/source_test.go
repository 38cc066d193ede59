package stream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func TestASliceEndsAndFiresEveryWindow(t *testing.T) {
	var events []event
	for i := range 1000 {
		events = append(events, event{Key: "k", At: at(i)})
	}
	job := define(func(b *topology.Builder) {
		in := stream.From(b, "in", stream.Slice(events))
		asText(stream.Count(stream.KeyBy(in.Timed(timeOf, 0, window.DropLate()), keyOf), "count", window.Tumbling(time.Hour)), "counts")
		byClock := stream.Count(stream.KeyBy(in, keyOf), "by-clock", window.Tumbling(time.Hour))
		stream.Map(byClock, func(r stream.Result[string, int64]) int64 { return r.Value }).Print("total")
	})
	galetest.Topology(job).Capture("counts", "total").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Second)
		run.CrashWorker()
		run.Advance(time.Second)
		wantInOrder(t, "counts", galetest.Written[string](run, "counts"), []string{"2024-03-01T00:00:00Z/2024-03-01T01:00:00Z k 1000"})
		wantInOrder(t, "total", galetest.Written[int64](run, "total"), []int64{1000})
		if tuples := len(run.Tuples("in", "to count")); tuples > 10 {
			t.Errorf("%d tuples carried one key's 1000 records, which should have been folded", tuples)
		}
	})
}

// A queue is a source with no position, which emits again what has failed. Its lines are seconds after the epoch.
type queue struct {
	topology.BaseSpout
	out stream.Output[int]

	mu             sync.Mutex
	waiting, acked []string
}

func (q *queue) Open(_ context.Context, _ *topology.Task, out stream.Output[int]) error {
	q.out = out
	return nil
}

func (q *queue) Next(context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	line := q.waiting[0]
	n, err := strconv.Atoi(line)
	if err == nil {
		q.out.EmitTracked(line, n)
	} else if err := q.out.RejectTracked(line, stream.BadRecord{Place: "queue:1", Raw: []byte(line), Cause: errors.New("no number")}); err != nil {
		return err
	}
	q.waiting = q.waiting[1:]
	return nil
}

func (q *queue) Ack(_ context.Context, id any) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.acked = append(q.acked, id.(string))
}

func (q *queue) Fail(_ context.Context, id any, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, id.(string))
}

func (q *queue) ackedSoFar() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.acked)
}

func TestASourceWithNoPositionIsAckedOnceACheckpointCoversIt(t *testing.T) {
	lines := []string{"1", "2", "x", "3", "100", "200"}
	q := &queue{waiting: slices.Clone(lines)}
	job := define(func(b *topology.Builder) {
		b.Checkpoints(time.Hour)
		in := stream.From(b, "in", func() stream.Source[int] { return q }).Filter(func(n int) bool { return n != 2 }).Timed(at, 0, window.DropLate())
		twice := stream.FlatMap(in, func(n int, emit func(int)) error { emit(n); emit(n); return nil })
		counts := stream.Count(stream.KeyBy(twice, func(int) struct{} { return struct{}{} }), "count", window.Tumbling(time.Minute))
		stream.Map(counts, func(r stream.Result[struct{}, int64]) int64 { return r.Value }).Print("out")
		stream.Failures(b).Print("failed")
	})
	galetest.Topology(job).Capture("out", "failed").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Second)
		wantInOrder(t, "acks before a checkpoint", q.ackedSoFar(), nil)
		run.CrashTask()
		run.Advance(time.Second)
		wantInOrder(t, "out", galetest.Written[int64](run, "out"), []int64{4, 2})
		wantInOrder(t, "failed", galetest.Written[stream.Failure](run, "failed"), []stream.Failure{{"in", "queue:1", "x", "no number"}})
		wantInOrder(t, "acks", q.ackedSoFar(), lines)
		run.Errors()
	})
}

func TestABadRecordWithNoWayOutStopsTheSource(t *testing.T) {
	q := &queue{waiting: []string{"1", "x", "2"}}
	job := define(func(b *topology.Builder) { stream.From(b, "in", func() stream.Source[int] { return q }) })
	galetest.Topology(job).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Second)
		wantInOrder(t, "in", galetest.Records[int](run, "in"), []int{1})
		wantError(t, run, `queue:1 is a bad record: no number. It starts "x"`, "stream.Failures")
	})
}

// A counter emits one number, and stores its position only before a checkpoint.
type counter struct {
	topology.BaseSpout
	out       stream.Output[int]
	next      int
	committed *atomic.Bool
}

func (*counter) Keeps() []topology.State { return []topology.State{tablePosition} }

func (c *counter) Open(_ context.Context, _ *topology.Task, out stream.Output[int]) error {
	c.out = out
	return nil
}

func (c *counter) Next(context.Context) error {
	if c.next == 0 && time.Now().Second() == 30 {
		c.out.Emit(c.next)
		c.next++
	}
	return nil
}

func (c *counter) BeforeCheckpoint(ctx context.Context, _ int64) error {
	tablePosition.Set(ctx, "next", c.next)
	return nil
}

func (c *counter) AfterCommit(context.Context, int64) { c.committed.Store(c.next > 0) }

func TestASourceWhoseRecordsAreAllDroppedStillGetsCheckpoints(t *testing.T) {
	var committed atomic.Bool
	job := define(func(b *topology.Builder) {
		stream.From(b, "in", func() stream.Source[int] { return &counter{committed: &committed} }).Filter(func(int) bool { return false })
	})
	galetest.Topology(job).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(35 * time.Second)
		if !committed.Load() {
			t.Error("no checkpoint covers the record")
		}
	})
}

type change = stream.Change[string, int]

// A slowTable loads one row a second.
type slowTable struct {
	topology.BaseSpout
	rows []change
	out  stream.Output[change]
	next int
}

var tablePosition = state.NewTable[int]("position")

func (*slowTable) Keeps() []topology.State { return []topology.State{tablePosition} }

func (s *slowTable) IsLoading() bool { return s.next < len(s.rows) }

func (s *slowTable) Open(ctx context.Context, _ *topology.Task, out stream.Output[change]) error {
	s.out, s.next = out, tablePosition.Get(ctx, "next")
	return nil
}

func (s *slowTable) Next(ctx context.Context) error {
	if s.IsLoading() {
		time.Sleep(time.Second)
		s.out.Emit(s.rows[s.next])
		s.next++
		tablePosition.Set(ctx, "next", s.next)
	}
	return nil
}

func lookUpJob(rows ...change) *topology.Topology {
	return define(func(b *topology.Builder) {
		table := stream.NewTable(b, "table", func() stream.TableSource[string, int] { return &slowTable{rows: rows} })
		byName := stream.KeyBy(fed[string](b, "in"), func(name string) string { return name })
		join := func(name string, row int, found bool) string { return fmt.Sprint(name, row, found) }
		stream.Lookup(byName, "look-up", table, join).Parallelism(2).Print("out")
	})
}

func TestALookUpWaitsForItsTableAndKeepsIt(t *testing.T) {
	job := lookUpJob(change{Key: "a", Value: 1}, change{Key: "b", Value: 2}, change{Key: "a", Value: 3}, change{Key: "b", Delete: true})
	galetest.Topology(job).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "in", "a", "b")
		run.Advance(10 * time.Second)
		run.Rescale("look-up", 3)
		run.CrashWorker()
		galetest.Send(run, "in", "a")
		run.Advance(10 * time.Second)
		wantInAnyOrder(t, "out", galetest.Written[string](run, "out"), []string{"a3 true", "b0 false", "a3 true"})
	})
}

func TestASweepDeletesTheRowsOfEarlierVersions(t *testing.T) {
	galetest.Topology(lookUpJob()).Feed("in", "table").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		names := []string{"a", "b", "c", "d", "e", "f"}
		want := []string{"a9 true"}
		for _, name := range names {
			galetest.Send(run, "table", change{Key: name, Value: 1, Version: 1})
		}
		for _, name := range names[1:] {
			want = append(want, name+"0 false")
		}
		galetest.Send(run, "table", change{Key: "a", Value: 9, Version: 2}, change{Version: 2, Sweep: true})
		galetest.Send(run, "in", names...)
		run.Drain()
		wantInAnyOrder(t, "out", galetest.Written[string](run, "out"), want)
	})
}
