package galetest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// drainTimeouts is how many message timeouts [Run.Drain] lets pass without progress.
const drainTimeouts = 10

// drainRollbacks is how many rollbacks [Run.Drain] sits through.
const drainRollbacks = 100

// A Run is a topology under test. Each method that acts on it returns once all has been done that can be done without
// time passing. They are for the test's own goroutine, and end the test if they are misused.
type Run struct {
	t       *testing.T
	graph   *graph.Topology
	timeout time.Duration
	local   *worker.Local
	record  *record
	feeders map[string]*feeder
	// captures are by sink, and ports are those of the latest plan.
	captures map[string]*capture
	ports    program.Ports

	setup  Setup
	conf   config.Config
	doubts []string
	// blobDir has a file for each blob. It is "" until there is one.
	blobDir string
	// stateDir is "" for a tracked topology. state is that of the latest run, and edits its count of them when it last settled.
	stateDir string
	state    atomic.Pointer[keyed.Worker]
	edits    uint64
	// expectsErrors says that the test has asked about errors or failures.
	expectsErrors bool
}

// Test starts the topology, calls test, and stops the topology, so that every Close and Cleanup has run when it returns.
// The clock starts at midnight UTC on 1 January 2000.
//
// An error that a component reports, a panic or a bad emit included, fails the test, unless it has
// called [Run.Errors] or been given a failure by [Run.Failed].
func (s Setup) Test(t *testing.T, test func(t *testing.T, run *Run)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Helper()
		run := s.start(t)
		defer run.stop()
		run.settle()
		test(t, run)
	})
}

func (s Setup) start(t *testing.T) *Run {
	t.Helper()
	r := &Run{t: t, record: newRecord(), feeders: map[string]*feeder{}, captures: map[string]*capture{}}
	if err := r.open(s); err != nil {
		t.Fatal(err)
	}
	for _, doubt := range r.doubts {
		t.Log("warning:", doubt)
	}
	return r
}

// open starts a worker, which goes on from the state and the input of any earlier one.
func (r *Run) open(s Setup) error {
	plan, conf, err := s.plan()
	if err != nil {
		return err
	}
	conf, err = r.withBlobs(s, conf)
	if err != nil {
		return err
	}
	doubts := graph.Doubts(plan.Graph, conf)
	plan.Probe = program.Probe{Emitted: r.record.emitted, Reported: r.record.reported, Inputs: map[string]<-chan time.Time{}}
	plan.State.IsChecked, plan.State.Opened = true, r.state.Store
	timed := plan.Graph.Timed(plan.Graph.Paths())
	isCheckpointed := plan.Graph.Checkpointed()
	for _, id := range s.fed {
		if r.feeders[id] == nil {
			r.feeders[id] = &feeder{changed: make(chan time.Time, 1)}
		}
		r.feeders[id].replace(plan, plan.Graph.Component(id), timed[id], isCheckpointed)
		dropDeadLetters(plan, id)
	}
	for _, id := range s.holding {
		replaceWithHolder(plan, plan.Graph.Component(id), r.record)
	}
	if err := r.usePorts(plan, s); err != nil {
		return err
	}
	watchSpouts(plan, r.record)
	if isCheckpointed && r.stateDir == "" {
		r.stateDir = r.t.TempDir()
	}
	log := slog.New(slog.NewTextHandler(r.t.Output(), nil))
	local, err := worker.OpenLocal(topologyName, plan, conf, log, worker.LocalOptions{StateDir: r.stateDir, Resume: true, BlobsAreStill: true})
	if err != nil {
		return err
	}
	r.setup, r.graph, r.conf, r.doubts, r.local = s, plan.Graph, conf, doubts, local
	r.ports = plan.Ports
	r.timeout = config.MessageTimeout.Get(conf)
	return nil
}

func (r *Run) stop() {
	r.t.Helper()
	unexpected := !r.expectsErrors
	reported := r.Errors()
	close(r.record.ended)
	if err := r.local.Abort(); err != nil {
		r.t.Error(err)
	}
	if unexpected && len(reported) > 0 {
		r.t.Errorf("%d errors were reported; call Errors or Failed if the test expects that. The first is from %v", len(reported), reported[0])
	}
}

// settle sends the batches that would wait for their timers, until nothing more happens.
func (r *Run) settle() {
	r.t.Helper()
	synctest.Wait()
	for before := int64(-1); ; {
		now := r.flush()
		synctest.Wait()
		if r.record.overflowed() {
			r.t.Fatalf("more than %d tuples were emitted. If a spout is endless, replace it with Feed, or hold its tuples and set %s",
				maxTuples, config.MaxSpoutPending.Name)
		}
		if now == before {
			r.edits = r.countEdits()
			return
		}
		before = now
	}
}

// flush returns a count that grows with every emit, execution and verdict.
func (r *Run) flush() (events int64) {
	for _, tasks := range r.local.Stats() {
		for _, task := range tasks {
			events += task.Progress
			for _, in := range task.Inputs {
				events += in.Acked + in.Failed
			}
			for _, out := range task.Outputs {
				events += out.Acked + out.Failed
			}
		}
	}
	return events
}

// Emit has a fed component emit a tracked tuple on its default stream: see [Setup.Feed]. It returns the tuple's id,
// which counts that component's tuples from 0. A tuple waits its turn while a real spout would not be asked for one.
func (r *Run) Emit(component string, values ...any) (id int) {
	r.t.Helper()
	return r.EmitOn(component, topology.DefaultStream, values...)
}

// EmitOn is [Run.Emit] on a named stream.
func (r *Run) EmitOn(component, stream string, values ...any) (id int) {
	r.t.Helper()
	if fields := r.stream(component, stream).Fields; len(fields) != len(values) {
		r.t.Fatalf("got %d values, but the fields of stream %q of %q are %q", len(values), stream, component, fields)
	}
	if r.feeders[component] == nil {
		r.t.Fatalf("the test cannot emit for %q: give that id to the setup's Feed", component)
	}
	if _, isTyped := r.ports.Sources[component]; isTyped {
		r.t.Fatalf("%q is the source of a typed stream: use galetest.Send", component)
	}
	r.keepSeeds()
	id = r.feeders[component].push(stream, slices.Clone(values))
	r.local.SetActive(true)
	r.settle()
	return id
}

// Watermark moves on the event time of a fed component, behind the tuples that it has emitted. Windows that end by
// then fire, once every other source of theirs has got as far.
func (r *Run) Watermark(component string, watermark time.Time) {
	r.t.Helper()
	if r.feeders[component] == nil || !config.Watermarks.Get(r.component(component).Config) {
		r.t.Fatalf("the test cannot set a watermark for %q: it must be fed, in place of a component that has watermarks", component)
	}
	r.keepSeeds()
	r.feeders[component].setWatermark(watermark)
	r.local.SetActive(true)
	r.settle()
}

// Advance lets d pass on the clock, with every tick, timeout and sleep that falls in it.
func (r *Run) Advance(d time.Duration) {
	r.t.Helper()
	r.keepSeeds()
	r.local.SetActive(true)
	time.Sleep(d)
	r.settle()
}

// Drain lets time pass until all input has been emitted, and every tuple processed and its tree acked or failed,
// and until the open windows by the clock have fired.
// It deactivates the spouts, until the next Emit or Advance. It ends the test after ten message timeouts in vain.
func (r *Run) Drain() {
	r.t.Helper()
	r.keepSeeds()
	patience := drainTimeouts * r.timeout
	// A rollback on the way makes the feeders start again from its checkpoint.
	for rollbacks := 0; rollbacks == 0 || r.hasUnsent(); rollbacks++ {
		if rollbacks == drainRollbacks {
			r.t.Fatalf("the topology has rolled back %d times while draining: is a tuple poison?", rollbacks)
		}
		r.awaitFeeders(patience)
		r.awaitIdle(patience)
	}
	for next, isOpen := r.nextWindowByClock(); isOpen; next, isOpen = r.nextWindowByClock() {
		time.Sleep(max(time.Until(next), time.Millisecond))
		r.settle()
		r.awaitIdle(patience)
	}
}

func (r *Run) hasUnsent() bool {
	for _, f := range r.feeders {
		if f.unsent() > 0 {
			return true
		}
	}
	return false
}

func (r *Run) awaitFeeders(patience time.Duration) {
	r.t.Helper()
	for id, f := range r.feeders {
		for unsent, since := f.unsent(), time.Now(); unsent > 0; {
			if r.Advance(10 * time.Millisecond); f.unsent() < unsent {
				unsent, since = f.unsent(), time.Now()
			} else if time.Since(since) > patience {
				r.t.Fatalf("%q still has %d tuples to emit after %v: is a bolt stuck?", id, unsent, patience)
			}
		}
	}
}

func (r *Run) awaitIdle(patience time.Duration) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	if errors.Is(r.local.AwaitIdle(ctx), context.DeadlineExceeded) {
		r.t.Fatalf("tuples are still in flight after %v: does a spout replay one for ever, or is a bolt stuck?", patience)
	}
	r.settle()
}

// Held returns, in order of arrival, the tuples that await [Run.Ack] or [Run.Fail]: see [Setup.Hold] and [Spout].
func (r *Run) Held() (tuples []*topology.Tuple) {
	for _, held := range read(r.record, func() []heldTuple { return r.record.held }) {
		tuples = append(tuples, held.tuple)
	}
	return tuples
}

// Ack acks tuples from [Run.Held].
func (r *Run) Ack(tuples ...*topology.Tuple) {
	r.t.Helper()
	r.keepSeeds()
	for _, tuple := range tuples {
		r.release(tuple).Ack(tuple)
	}
	r.settle()
}

// Fail fails a tuple from [Run.Held].
func (r *Run) Fail(tuple *topology.Tuple, cause error) {
	r.t.Helper()
	r.keepSeeds()
	r.release(tuple).Fail(tuple, cause)
	r.settle()
}

func (r *Run) release(tuple *topology.Tuple) (holder *topology.Collector) {
	r.t.Helper()
	r.record.change(func() {
		if i := slices.IndexFunc(r.record.held, func(h heldTuple) bool { return h.tuple == tuple }); i >= 0 {
			holder = r.record.held[i].holder
			r.record.held = slices.Delete(r.record.held, i, i+1)
		}
	})
	if holder == nil {
		r.t.Fatal("that tuple is not held: take it from Held, and ack or fail it once")
	}
	return holder
}
