// Package supervisor is the daemon that runs a node's workers: it follows the assignments in ZooKeeper, downloads
// what they name, and keeps one process alive in each assigned slot.
package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/internal/systemd"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/supervisor/internal/keeper"
	"github.com/galestream/gale/supervisor/internal/logs"
	"github.com/galestream/gale/supervisor/internal/slot"
	"github.com/galestream/gale/supervisor/internal/stormdist"
	"github.com/galestream/gale/zkstate"
)

// Run is storm supervisor. It returns when ctx ends, and leaves its workers running for the next one to adopt.
// It needs neither ZooKeeper nor nimbus to be up when it starts.
func Run(ctx context.Context, conf config.Config, log *slog.Logger) error {
	conf, err := checkSettings(conf)
	if err != nil {
		return err
	}
	build, err := release.Build()
	if err != nil {
		return err
	}
	tenancy, err := takeFolder(ctx, conf, log)
	if err != nil {
		return err
	}
	defer tenancy.end()
	home := tenancy.home

	listener, err := network.ListenHTTP(ctx, conf, config.LogviewerPort, log)
	if err != nil {
		return err
	}
	defer listener.Close()

	s := &supervisor{conf: conf, log: log, tenancy: tenancy, logs: logs.Dir(artifactsDir(conf)), self: zkstate.Supervisor{
		Host: config.LocalHostname.Get(conf), Ports: config.SlotPorts.Get(conf), HTTPPort: network.PortOf(listener),
		Platform: bundle.HostPlatform, Release: release.Version, Build: build, Started: time.Now(),
		StateRoute: vault.RouteVersion, SharedState: config.StateURL.Get(conf), FetchesBlobs: true,
		Resources: capacity(conf, log), Rack: config.Rack.Get(conf),
	}}
	if s.self.ID, err = home.supervisorID(s.self.Host, log); err != nil {
		return err
	}
	tenancy.identity = identity{identityVersion, s.self.ID, s.self.Host}
	if s.state, err = zkstate.Connect(ctx, conf, log); err != nil {
		return err
	}
	defer s.state.Close()
	s.progress = newProgress(s.state.SetProgress)
	s.keeper, err = keeper.New(keeper.Setup{
		Dir: home.path(stateDir), Self: s.self.StatePeer(), Config: conf, Cluster: s.state, IsRunHere: s.runsTopology, Log: log,
		HasWorkers: s.hasWorkers, IsUnhealthy: s.progress.isUnhealthy, ReportHandover: s.progress.setHandover,
	})
	if err != nil {
		return err
	}
	s.reporter = &reporter{s.state, s.self.Host, log, make(chan topologyError, maxQueuedReports)}
	blobs := stormdist.BlobSetup{Catalogue: s.state, Retention: config.BlobRetention.Get(conf), Report: s.reporter.reportBlob}
	if s.store, s.held, err = stormdist.Open(string(home), s.sources, blobs, log); err != nil {
		return err
	}
	defer s.store.Close()
	s.prefetcher = &prefetcher{store: s.store, progress: s.progress}
	defer s.prefetcher.running.Wait()
	if err := errors.Join(s.openSlots(ctx, home.workers()), checkWritable(string(s.logs))); err != nil {
		return err
	}
	log.Info("supervisor started", "id", s.self.ID, "host", s.self.Host, "ports", s.self.Ports, "http", listener.Addr().String(), "folder", home)
	return s.run(ctx, listener)
}

type supervisor struct {
	conf     config.Config
	log      *slog.Logger
	self     zkstate.Supervisor
	state    *zkstate.Client
	tenancy  *tenancy
	store    *stormdist.Store
	keeper   *keeper.Keeper
	reporter *reporter
	logs     logs.Dir
	// assigned is for [supervisor.workers].
	assigned  atomic.Value
	assigning wait.HangWatch

	progress   *progress
	prefetcher *prefetcher
	// slots has the configured ports, and any other on which a worker was found.
	slots map[int]*slot.Slot
	// held are the folders that are assigned here or, until ZooKeeper has been read, that were on disk.
	held []string
}

// openSlots gives each running worker back to its slot.
func (s *supervisor) openSlots(ctx context.Context, dirs slot.Dirs) error {
	found, err := dirs.Survey(s.log)
	if err == nil {
		found, err = s.stopLockedOut(ctx, dirs, found)
	}
	if err != nil {
		return err
	}
	node := &slot.Node{
		SupervisorID: s.self.ID, Config: s.state.WorkerConfig(s.conf), Timing: timingOf(s.conf),
		Dirs: dirs, LogDir: artifactsDir(s.conf), Store: s.store, Log: s.log,
		StateDir: s.keeper.Dir,
		Report:   s.reporter.report, Failing: s.progress.setFailure,
	}
	s.slots = map[int]*slot.Slot{}
	var doubles []slot.Found
	for _, worker := range found {
		if s.slots[worker.Port] == nil {
			s.slots[worker.Port] = slot.New(node, worker.Port, &worker)
		} else {
			doubles = append(doubles, worker)
		}
	}
	for _, port := range s.self.Ports {
		if s.slots[port] == nil {
			s.slots[port] = slot.New(node, port, nil)
		}
	}
	if err := stopAll(ctx, doubles, node.Timing.Grace, s.log); err != nil {
		return err
	}
	node.ReportUnseenCrashes(found)
	return dirs.Tidy(found, s.log)
}

// run gives each part its own goroutine, so that none can hold up another.
func (s *supervisor) run(ctx context.Context, listener net.Listener) error {
	parts, ctx := errgroup.WithContext(ctx)
	spawn := func(part func(context.Context)) {
		parts.Go(func() error { part(ctx); return nil })
	}
	for _, each := range s.slots {
		spawn(each.Run)
	}
	spawn(s.reporter.run)
	spawn(s.cleanLogs)
	spawn(s.keeper.Run)
	spawn(s.store.KeepSweeping)
	spawn(func(ctx context.Context) { s.tenancy.keep(ctx, timingOf(s.conf).Probe) })
	spawn(func(ctx context.Context) { systemd.Notify(ctx, s.health) })
	parts.Go(func() error { return web.Server{Routes: s.routes(), Config: s.conf, Log: s.log}.Serve(ctx, listener) })
	spawn(func(ctx context.Context) {
		s.state.WatchAssignments(ctx, func(assignments map[string]zkstate.Assignment) { s.assign(ctx, assignments) })
	})
	parts.Go(func() error { return s.registerWhenChecked(ctx, spawn) })
	return parts.Wait()
}

// assign tells every slot what it is to run, and the prefetcher what they may run next.
func (s *supervisor) assign(ctx context.Context, assignments map[string]zkstate.Assignment) {
	s.assigning.Progress()
	defer s.assigning.Rest()
	orders, workers := map[int]slot.Order{}, map[int]assignedWorker{}
	var assigned []string
	var alternates []zkstate.Dist
	for _, id := range slices.Sorted(maps.Keys(assignments)) {
		assignment := assignments[id]
		if next := assignment.Alternate; next != nil && slices.Contains(next.Supervisors, s.self.ID) && stormdist.ValidID(id) {
			dist := zkstate.Dist{ID: zkstate.DistID(id, next.Revision), Files: next.Files}
			alternates, assigned = append(alternates, dist), append(assigned, dist.ID)
		}
		for _, worker := range assignment.Workers {
			switch _, taken := orders[worker.Port]; {
			case worker.SupervisorID != s.self.ID:
			case !stormdist.ValidID(id):
				s.log.Error("ignoring an assignment whose id cannot name a folder", "topology", id)
			case taken || !slices.Contains(s.self.Ports, worker.Port):
				s.log.Warn("ignoring an assignment to a slot that is taken, or no longer configured", "topology", id, "port", worker.Port)
			default:
				job := slot.Job{TopologyID: id, Generation: worker.Generation, Revision: assignment.Revision}
				orders[worker.Port] = slot.Order{
					Job: job, Files: assignment.Files, HeapMB: worker.HeapMB,
					PeersMayDiffer: len(assignment.Workers) > 1 && worker.Build != s.self.Build,
				}
				assigned = append(assigned, job.DistID())
				workers[worker.Port] = assignedWorker{id, worker.Port, handshake.IdentityOf(worker.Executors, worker.Generation), assignment.LinkSecret}
			}
		}
	}
	// Holding them here as well saves a download when a topology moves from one slot to another.
	s.store.Hold(assigned...)
	s.store.Release(s.held...)
	s.held = assigned
	s.assigned.Store(workers)
	for port, each := range s.slots {
		each.Assign(orders[port])
	}
	s.prefetcher.want(ctx, alternates)
}
