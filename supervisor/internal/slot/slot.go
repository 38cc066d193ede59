package slot

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/supervisor/internal/process"
	"github.com/galestream/gale/supervisor/internal/stormdist"
	"github.com/galestream/gale/zkstate"
)

// A Node is what a supervisor's slots share.
type Node struct {
	SupervisorID string
	// Config is handed to workers.
	Config config.Config
	Timing Timing
	Dirs   Dirs
	// LogDir is the absolute path of workers-artifacts.
	LogDir string
	Store  *stormdist.Store
	// Report adds to a topology's errors. It must not block.
	Report func(topologyID string, port int, text string)
	// Failing is told whenever a slot's run of failures grows or ends. It must not block.
	Failing func(port int, failure zkstate.Failure)
	Log     *slog.Logger
}

// An Order is a job, and the SHA-256 of each of its files. The zero Order empties a slot.
type Order struct {
	Job
	Files map[string]string
}

// A Slot runs the workers of one port, one after another.
type Slot struct {
	node   *Node
	port   int
	dir    dir
	log    *slog.Logger
	orders chan Order

	restarts atomic.Int64

	// The rest belongs to Run.
	state   State
	order   Order
	session process.Session
	output  output
	// latest is the job that was last started, and memoryMB its setting.
	latest    Job
	memoryMB  float64
	held      []string
	stopFetch context.CancelFunc
	// fetches is new for each fetch, so that a cancelled one is not heard.
	fetches chan event
	exits   chan process.Exit
	helpers sync.WaitGroup
}

// New returns the slot of port, which takes over found unless that is nil.
func New(node *Node, port int, found *Found) *Slot {
	s := &Slot{
		node: node, port: port, dir: node.Dirs.of(port), log: node.Log.With("port", port),
		orders: make(chan Order, 1), exits: make(chan process.Exit, 1),
		state: State{timing: node.Timing},
	}
	if found != nil {
		s.state, s.session = adopting(node.Timing, found.Job, time.Now()), found.Session
		s.output = output{path: s.logPath(found.Job)}
		program, _ := node.Store.Program(found.DistID()) // without the files, its memory is not watched
		s.latest, s.memoryMB = found.Job, program.MemoryMB
		s.holdFiles()
		s.log.Info("found a running worker", "topology", found.TopologyID, "pid", found.PID)
	}
	return s
}

// Assign replaces the slot's order, without waiting. Only one goroutine may call it.
func (s *Slot) Assign(order Order) {
	select {
	case <-s.orders:
	default:
	}
	s.orders <- order
}

// Run follows orders until ctx ends, and leaves the worker running.
func (s *Slot) Run(ctx context.Context) {
	defer s.helpers.Wait()
	if s.state.worker.phase != empty {
		s.watchWorker(ctx)
	}
	for e := event(woke{}); ctx.Err() == nil; {
		var actions []action
		before := s.state.failure()
		s.state, actions = s.state.step(time.Now(), e)
		if failure := s.state.failure(); failure != before {
			s.node.Failing(s.port, failure)
		}
		s.holdFiles()
		e = nil
		for _, a := range actions {
			if result := s.perform(ctx, a); result != nil {
				e = result
			}
		}
		if e == nil {
			e = s.await(ctx)
		}
	}
}

func (s *Slot) await(ctx context.Context) event {
	var alarm <-chan time.Time
	if at := s.state.wakeAt(); !at.IsZero() {
		alarm = time.After(time.Until(at))
	}
	select {
	case s.order = <-s.orders:
		return assigned{s.order.Job}
	case e := <-s.fetches:
		return e
	case exit := <-s.exits:
		s.log.Info("the worker "+exit.String(), "topology", s.state.worker.job.TopologyID, "pid", s.session.PID)
		s.dir.remove(s.log)
		return exited{how: exit.String(), failed: exit.Failed(), output: s.output.tail()}
	case <-alarm:
	case <-ctx.Done():
	}
	return woke{}
}

// perform returns the action's result, if it has one at once. A step asks for at most one such action.
func (s *Slot) perform(ctx context.Context, a action) event {
	switch a := a.(type) {
	case fetch:
		s.fetch(ctx, a.recheck)
	case cancelFetch:
		s.stopFetch()
		s.fetches = nil
	case start:
		if a.job == s.latest {
			s.restarts.Add(1)
		} else if a.job.TopologyID != s.latest.TopologyID {
			s.restarts.Store(0)
		}
		s.latest = a.job
		if err := s.start(a.job); err != nil {
			s.dir.remove(s.log)
			return exited{how: fmt.Sprintf("could not be started: %v", err), failed: true}
		}
		s.log.Info("started a worker", "topology", a.job.TopologyID, "pid", s.session.PID, "log", s.output.path)
		s.watchWorker(ctx)
	case probe:
		return probed{beat: s.dir.lastBeat(), excess: s.excess()}
	case terminate:
		s.session.Signal(syscall.SIGTERM)
	case kill:
		s.log.Warn("killing a worker that did not stop in time", "topology", s.state.worker.job.TopologyID, "pid", s.session.PID)
		s.session.Signal(syscall.SIGKILL)
	case report:
		s.node.Report(a.topologyID, s.port, a.text)
	}
	return nil
}

// Restarts counts the times that the present topology's worker has had to be started again.
func (s *Slot) Restarts() int64 { return s.restarts.Load() }

// spareMemoryMB is for what a worker needs however small its setting.
const spareMemoryMB = 128

// excess says how far the worker has outgrown its memory setting, or "" unless that is too far.
func (s *Slot) excess() string {
	usedMB := float64(s.session.Memory() >> 20)
	if s.memoryMB == 0 || usedMB <= 2*s.memoryMB+spareMemoryMB {
		return ""
	}
	return fmt.Sprintf("used %.0f MB of memory, far more than its %s (%g)", usedMB, config.WorkerMemoryMB.Name, s.memoryMB)
}

func (s *Slot) fetch(ctx context.Context, recheck bool) {
	ctx, cancel := context.WithCancel(ctx)
	order, result := s.order, make(chan event, 1)
	s.stopFetch, s.fetches = cancel, result
	s.node.Store.Hold(order.DistID())
	s.helpers.Go(func() {
		defer cancel()
		defer s.node.Store.Release(order.DistID())
		var outcome fetched
		if err := s.node.Store.Fetch(ctx, order.DistID(), order.Files, recheck); err != nil {
			outcome.problem = err.Error()
		}
		result <- outcome
	})
}

func (s *Slot) watchWorker(ctx context.Context) {
	session := s.session
	s.helpers.Go(func() {
		if exit, err := session.Wait(ctx); err == nil {
			s.exits <- exit
		}
	})
}

// holdFiles keeps on disk the topology that the slot wants, and the one that it still runs.
func (s *Slot) holdFiles() {
	var used []string
	for _, job := range []Job{s.state.goal.job, s.state.worker.job} {
		if job != (Job{}) {
			used = append(used, job.DistID())
		}
	}
	s.node.Store.Hold(used...)
	s.node.Store.Release(s.held...)
	s.held = used
}
