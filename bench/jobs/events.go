package main

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type eventParams struct {
	Meter string `help:"folder of the meter's files" required:"" type:"path"`
}

// An eventJob is the two ends of a job on events, in one worker: the stream of the events' numbers, and the digest of its results.
// Each worker must have a task of the source, which opens the meter.
type eventJob struct {
	numbers *stream.Stream[int64]
	results *workload.Digest
	meter   atomic.Pointer[meter]
}

func newEventJob(b *topology.Builder, meterDir string) *eventJob {
	j, shared := &eventJob{results: new(workload.Digest)}, shareMeter(meterDir)
	j.numbers = stream.From(b, "numbers", func() stream.Source[int64] { return &numberSource{job: j, shared: shared} }).Parallelism(2)
	return j
}

func defineQuery(name string, query func(*eventJob)) *topology.Definition[eventParams] {
	return topology.Define(name, func(b *topology.Builder, p eventParams) error {
		query(newEventJob(b, p.Meter))
		return nil
	})
}

// timed gives the numbers their events' times. The joins need none, but their sources are then kept abreast.
func timed(numbers *stream.Stream[int64]) *stream.Stream[int64] {
	timeOf := func(n int64) time.Time { return time.UnixMilli(workload.MillisOf(n)) }
	return numbers.Timed(timeOf, workload.DisorderMillis*time.Millisecond, window.DropLate())
}

// timeResult times a window's result from when the event was due that let the watermark pass its end.
func (j *eventJob) timeResult(endMillis int64) {
	m := j.meter.Load()
	if m == nil {
		return
	}
	if current := m.phase.Load(); current.rate > 0 {
		m.arrived(current.dueTime(workload.NumberAt(endMillis + workload.DisorderMillis)))
	}
}

var nextNumbers = state.NewTable[int64]("next")

// A numberSource emits the numbers of events, on the meter's schedule. Its tasks take the rounds in turn.
type numberSource struct {
	topology.BaseSpout
	job    *eventJob
	shared sharedMeter

	out      stream.Output[int64]
	meter    *meter
	progress *progress
	name     string
	// stride is how far apart the task's rounds start.
	stride                        int64
	next, atCheckpoint, committed int64
	round                         [workload.Round]int64
}

var _ topology.CheckpointSpout = (*numberSource)(nil)

func (*numberSource) Keeps() []topology.State { return []topology.State{nextNumbers} }

func (s *numberSource) Open(ctx context.Context, task *topology.Task, out stream.Output[int64]) (err error) {
	s.meter, err = s.shared.Get(ctx)
	if err != nil {
		return err
	}
	s.job.meter.Store(s.meter)
	s.out, s.progress, s.name = out, s.meter.newSource(s.job.results), strconv.Itoa(task.Index())
	s.stride = int64(len(task.TasksOf(task.Component()))) * workload.Round
	s.next = max(nextNumbers.Get(ctx, s.name), int64(task.Index())*workload.Round)
	return nil
}

func (s *numberSource) Next(context.Context) error {
	if !s.isDue() {
		return nil
	}
	for i := range s.round {
		s.round[i] = s.next + int64(i)
	}
	s.out.EmitAll(s.round[:])
	s.next += s.stride
	s.progress.next.n = s.next
	return nil
}

func (s *numberSource) isDue() bool {
	current := s.meter.phase.Load()
	if current.rate <= 0 {
		return current.rate == 0
	}
	return s.next < current.from || current.dueTime(s.next) <= now()
}

func (s *numberSource) BeforeCheckpoint(ctx context.Context, _ int64) error {
	nextNumbers.Set(ctx, s.name, s.next)
	s.atCheckpoint = s.next
	return nil
}

func (s *numberSource) AfterCommit(context.Context, int64) {
	s.progress.settled.Store(s.committed)
	s.committed = s.atCheckpoint
}
