// Package worker is the process that runs a share of a topology's tasks. It reads its assignment, ties an engine to its
// links, and reports heartbeats, errors and logs. In local mode it runs all the tasks, with no cluster. Programs do not
// call it themselves; package gale does.
package worker

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/worker/internal/engine"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/worker/internal/runner"
	"github.com/galestream/gale/zkstate"
)

// Run is a worker process. It returns nil once ctx ends or its slot is no longer assigned, and an error if it
// cannot start or go on.
func Run(ctx context.Context, spec launch.Worker, definitions []*program.Definition) error {
	return run(ctx, spec, func(submitted *graph.Topology) (*program.Plan, error) { return rebuild(submitted, definitions) })
}

// RunWithoutProgram is [Run] for a topology of shell and built-in components, whose plan planOf makes.
func RunWithoutProgram(ctx context.Context, spec launch.Worker, planOf func(*graph.Topology) *program.Plan) error {
	return run(ctx, spec, func(submitted *graph.Topology) (*program.Plan, error) { return planOf(submitted), nil })
}

func run(ctx context.Context, spec launch.Worker, plan planner) error {
	p := &process{spec: spec}
	if err := p.load(plan); err != nil {
		return err
	}
	listener, err := network.Listen(ctx, spec.Node, spec.Port)
	if err != nil {
		return err
	}
	defer listener.Close()
	state, err := zkstate.Connect(ctx, spec.Node, p.log)
	if err != nil {
		return err
	}
	defer state.Close()
	p.listener, p.reporter = listener, newReporter(spec, state, p.log)

	// Links and reports outlive ctx, to serve the tasks while they clean up.
	background, endBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer p.goroutines.Wait()
	defer endBackground()
	p.goroutines.Go(func() { p.reporter.touchAliveFile(background) })
	p.goroutines.Go(func() { p.followBlobs(background) })
	if spec.LogFile != "" {
		p.goroutines.Go(func() { newLogFile(spec.LogFile, spec.Node).keep(background) })
	}

	ctx, leave := context.WithCancel(ctx)
	defer leave()
	p.leave = leave
	state.WatchTopology(ctx, spec.TopologyID, func(topology *zkstate.TopologyState) {
		if !p.follow(background, topology) {
			p.log.Info("this worker is no longer assigned")
			leave()
		}
	})
	if p.engine != nil && p.wasKilled(background) {
		p.engine.SetWillResume(false)
		if p.runner != nil {
			p.runner.NoteKilled()
		}
	}
	return p.stop()
}

// wasKilled is for a worker that is about to stop. It asks ZooKeeper, since the supervisor's signal can overtake the news
// of a kill. That takes at most a small part of the time which the worker has to stop in.
func (p *process) wasKilled(ctx context.Context) bool {
	if p.hasHeardOfKill {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, config.ShutdownGrace.Get(p.spec.Node)/20)
	defer cancel()
	isKilled := false
	if p.reporter.state.Sync(ctx) == nil {
		p.reporter.state.WatchTopology(ctx, p.spec.TopologyID, func(topology *zkstate.TopologyState) {
			isKilled = isKilledOrGone(topology)
			cancel()
		})
	}
	return isKilled
}

func isKilledOrGone(topology *zkstate.TopologyState) bool {
	return topology == nil || topology.Topology.Status == zkstate.Killed
}

// A process ties an engine to the cluster.
type process struct {
	spec       launch.Worker
	log        *slog.Logger
	logLevels  logLevels
	listener   net.Listener
	reporter   *reporter
	goroutines sync.WaitGroup
	// leave makes [Run] stop the tasks and return.
	leave func()
	// hasHeardOfKill is as of the topology's last state that was followed.
	hasHeardOfKill bool

	submitted *graph.Topology
	conf      config.Config
	plan      *program.Plan
	blobs     []blob.Mapping

	// These are nil until the assignment has been read. A tracked topology then has a mesh, and a checkpointed one the rest.
	engine  *engine.Engine
	mesh    *mesh.Mesh
	runner  *runner.Runner
	storage *clusterStorage
}

// follow applies the topology's state, and reports whether it still has a place for this worker.
func (p *process) follow(background context.Context, topology *zkstate.TopologyState) bool {
	p.hasHeardOfKill = isKilledOrGone(topology)
	if p.engine != nil {
		p.engine.SetWillResume(isMeantToRun(topology))
	}
	if topology == nil {
		return false
	}
	assignment := topology.Assignment
	self := assignment.Worker(p.spec.SupervisorID, p.spec.Port)
	if self == nil || self.Generation != p.spec.Generation {
		// A ZooKeeper server that lags may not have this worker's assignment yet.
		return p.engine == nil && assignment.Generation < p.spec.Generation
	}
	p.logLevels.set(topology.Topology.LogLevels)
	shareCores(assignment.Workers, self.Host)
	if p.engine == nil {
		p.start(background, *self, topology)
	}
	if p.runner != nil {
		p.runner.Follow(assignment.Workers, topology.Topology.OnTrial())
	} else {
		p.mesh.Follow(assignment.Workers)
	}
	p.engine.SetActive(topology.Topology.Status == zkstate.Active)
	if topology.Topology.OnTrial() {
		p.engine.OpenComponents() // new code shows that it can start, while the spouts stay paused
	}
	p.reporter.follow(*topology)
	return true
}

func isMeantToRun(topology *zkstate.TopologyState) bool {
	return topology != nil && (topology.Topology.Status == zkstate.Active || topology.Topology.Status == zkstate.Rebalancing)
}

func (p *process) start(background context.Context, self zkstate.Worker, topology *zkstate.TopologyState) {
	p.log.Info("worker starting", "topology", p.spec.TopologyID, "port", p.spec.Port, "generation", self.Generation,
		"executors", self.Executors)
	budget.SizeHeap(p.conf)
	links := mesh.Setup{
		Self: self, Secret: topology.Assignment.LinkSecret, Dial: network.Secure(p.spec.Node, network.DialWatched),
		Log: p.log, Publish: p.reporter.errors.publish,
	}
	if p.submitted.Checkpointed() {
		p.startCheckpointed(background, links, topology.Topology.Name)
	} else {
		p.startTracked(background, links, topology.Assignment.Workers)
	}
	p.goroutines.Go(func() { p.reporter.errors.run(background) })
	p.goroutines.Go(func() { p.engine.WatchCalls(background) })
}

func (p *process) newEngine(self zkstate.Worker, remote engine.Remote) *engine.Engine {
	grace := config.ShutdownGrace.Get(p.spec.Node)
	return engine.New(engine.Setup{
		Plan: p.plan, Graph: p.submitted, Config: p.conf, Node: p.spec.Node, Executors: self.Executors,
		Grace: grace - grace/10, // the rest is for saying what hung, before the supervisor's SIGKILL
		Log:   p.log, Count: p.reporter.errors.count, Remote: remote, Claim: p.claim,
	})
}

func (p *process) startTracked(background context.Context, links mesh.Setup, workers []zkstate.Worker) {
	p.mesh = mesh.New(links)
	p.engine = p.newEngine(links.Self, p.mesh)
	p.mesh.Attach(p.engine)
	p.mesh.Follow(workers)
	p.engine.Start()
	p.goroutines.Go(func() { p.mesh.Accept(background, p.listener, inspector{p.engine}.serve) })
	p.goroutines.Go(func() { p.reporter.beat(background, p.engine.Stats) })
}

func (p *process) startCheckpointed(background context.Context, links mesh.Setup, name string) {
	runs := mesh.NewRuns(links)
	p.storage = &clusterStorage{spec: p.spec, name: name, zookeeper: p.reporter.state, vaults: map[string]*vault.Client{}}
	p.engine = p.newEngine(links.Self, alone{})
	p.engine.Start()
	p.runner = runner.Start(runner.Setup{
		Engine: p.engine, Plan: p.plan, Graph: p.submitted, Config: p.conf, Node: p.spec.Node, Storage: p.storage,
		Self: links.Self, Mesh: runs, Log: p.log,
		MayDropState: true, // nimbus has refused the topology unless its user agreed
	})
	p.goroutines.Go(func() { runs.Accept(background, p.listener, inspector{p.engine}.serve, p.runner.ServeCoordinator) })
	p.goroutines.Go(func() { p.reporter.beat(background, p.runner.Stats) })
	p.goroutines.Go(func() {
		select {
		case <-p.runner.Failed():
			p.leave()
		case <-background.Done():
		}
	})
}

func (p *process) claim(ctx context.Context, name string) (program.Journal, []byte, error) {
	return p.reporter.state.ClaimJournal(ctx, name, zkstate.Claimant{TopologyID: p.spec.TopologyID, WorkerID: p.spec.WorkerID})
}

// stop returns the error that made a checkpointed topology's worker give up, if one did.
func (p *process) stop() (failure error) {
	var err error
	switch {
	case p.engine == nil:
		return nil
	case p.runner != nil:
		failure, err = p.runner.Err(), p.runner.Stop()
		p.storage.close()
	default:
		err = p.engine.Stop()
		p.mesh.Close()
	}
	if err != nil {
		p.log.Error("the worker did not stop cleanly", "error", err)
	}
	p.log.Info("worker stopped")
	return failure
}
