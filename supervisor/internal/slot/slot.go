package slot

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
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
	// StateDir is the absolute path of the folder in which workers keep state.
	StateDir string
	Store    *stormdist.Store
	// Report adds to a topology's errors. The headline is "" unless the text's first line would not do as one. It must not block.
	Report func(topologyID string, port int, text, headline string)
	// Failing is told whenever a slot's run of failures grows or ends. It must not block.
	Failing func(port int, failure zkstate.Failure)
	Log     *slog.Logger
}

// An Order is a job, and the SHA-256 of each of its files. The zero Order empties a slot.
type Order struct {
	Job
	Files map[string]string
	// PeersMayDiffer says that the topology has other workers, and was not placed for this supervisor's build.
	PeersMayDiffer bool
	// HeapMB replaces the topology's setting, unless it is 0.
	HeapMB float64
}

// A Slot runs the workers of one port, one after another.
type Slot struct {
	// Watch follows Run, which waits for downloads and workers only while it rests.
	Watch wait.HangWatch

	node   *Node
	port   int
	dir    dir
	log    *slog.Logger
	orders chan Order

	restarts atomic.Int64
	holdup   atomic.Value

	// The rest belongs to Run.
	state   State
	order   Order
	session process.Session
	output  output
	// contract is the text of the worker's launch file.
	contract []byte
	// startedIn is the worker's working folder, which need no longer be the one at dir.
	startedIn fs.FileInfo
	// vacate tells the store that the worker has ended.
	vacate func()
	// nextLook is when a probe may next look for damage to the topology's files.
	nextLook time.Time
	complain rate.Sometimes
	// latest is the job that was last started, and memoryMB its setting.
	latest    Job
	memoryMB  float64
	held      []string
	stopFetch context.CancelFunc
	// fetches is new for each fetch, so that a cancelled one is not heard.
	fetches chan event
	exits   chan exited
	helpers sync.WaitGroup
}

// New returns the slot of port, which takes over found unless that is nil.
func New(node *Node, port int, found *Found) *Slot {
	s := &Slot{
		node: node, port: port, dir: node.Dirs.of(port), log: node.Log.With("port", port),
		orders: make(chan Order, 1), exits: make(chan exited, 1),
		state: State{timing: node.Timing}, complain: rate.Sometimes{Interval: time.Minute}, vacate: func() {},
	}
	if found != nil {
		s.state, s.session = adopting(node.Timing, found.Job, time.Now()), found.Session
		s.output = output{path: node.logPath(found.Job, port)}
		// These are nil if they were lost while no supervisor ran.
		s.startedIn, _ = os.Stat(string(s.dir))
		s.contract, _ = os.ReadFile(s.dir.launchFile(found.Job))
		program, _ := node.Store.Program(found.DistID()) // without the files, its memory is not watched
		s.latest, s.memoryMB = found.Job, program.MemoryMB
		s.holdFiles()
		if found.Job != (Job{}) {
			s.vacate = node.Store.Occupy(found.DistID())
		}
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
		s.Watch.Progress()
		var actions []action
		before := s.state.failure()
		s.state, actions = s.state.step(time.Now(), e)
		if failure := s.state.failure(); failure != before {
			s.node.Failing(s.port, failure)
		}
		s.holdup.Store(s.state.holdup())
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
	s.Watch.Rest()
	select {
	case s.order = <-s.orders:
		return assigned{s.order.Job}
	case e := <-s.fetches:
		return e
	case end := <-s.exits:
		s.Watch.Progress()
		job := s.state.worker.job
		s.log.Info("the worker "+end.how, "topology", job.TopologyID, "pid", s.session.PID)
		s.dir.remove(s.log)
		s.vacate()
		end.changed = job != Job{} && s.node.Store.Changed(job.DistID())
		return end
	case <-s.awaitOutdated():
		s.log.Info("restarting a worker for a blob's new version", "topology", s.state.worker.job.TopologyID)
		return outdated{}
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
		s.vacate = s.node.Store.Occupy(a.job.DistID())
		if err := s.start(a.job); err != nil {
			s.vacate()
			s.dir.remove(s.log)
			return exited{how: fmt.Sprintf("could not be started: %v", err), failed: true, changed: s.node.Store.Changed(a.job.DistID())}
		}
		s.log.Info("started a worker", "topology", a.job.TopologyID, "pid", s.session.PID, "log", s.output.path)
		s.watchWorker(ctx)
	case probe:
		return s.probe()
	case terminate:
		s.session.Signal(syscall.SIGTERM)
	case kill:
		s.log.Warn("killing a worker that did not stop in time", "topology", s.state.worker.job.TopologyID, "pid", s.session.PID)
		s.session.Signal(syscall.SIGKILL)
	case report:
		s.node.Report(a.topologyID, s.port, a.text, a.headline)
	}
	return nil
}

// Restarts counts the times that the present topology's worker has had to be started again.
func (s *Slot) Restarts() int64 { return s.restarts.Load() }

// Holdup says why the assigned worker cannot answer yet, or returns "" if it should be able to.
func (s *Slot) Holdup() string {
	holdup, _ := s.holdup.Load().(string)
	return holdup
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
	session, output := s.session, s.output
	s.helpers.Go(func() {
		if exit, err := session.Wait(ctx); err == nil {
			s.exits <- output.explain(exit)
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
