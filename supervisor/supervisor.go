// Package supervisor is the daemon that runs a node's workers: it follows the assignments in ZooKeeper, downloads
// what they name, and keeps one process alive in each assigned slot.
package supervisor

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/supervisor/internal/slot"
	"github.com/galestream/gale/supervisor/internal/stormdist"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	// chunkTimeout stands in for a client's ten minutes, during which a frozen nimbus would hold up a download.
	chunkTimeout = 30 * time.Second
	// lookupTimeout is how long a download waits for ZooKeeper to say where nimbus is.
	lookupTimeout = time.Second
)

// Run is storm supervisor. It returns when ctx ends, and leaves its workers running for the next one to adopt.
// It needs neither ZooKeeper nor nimbus to be up when it starts.
func Run(ctx context.Context, conf config.Config, log *slog.Logger) error {
	conf, err := checkSettings(conf)
	if err != nil {
		return err
	}
	home, err := locateFolder(conf)
	if err == nil {
		err = os.MkdirAll(string(home), 0o755)
	}
	if err != nil {
		return fmt.Errorf("%w: set %s to a folder that this user can write", err, config.LocalDir.Name)
	}
	unlock, err := home.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock() //nolint:errcheck // nothing was written

	s := &supervisor{conf: conf, log: log, self: zkstate.Supervisor{
		Host: config.LocalHostname.Get(conf), Ports: config.SlotPorts.Get(conf),
		Platform: bundle.HostPlatform, Release: release.Version, Started: time.Now(),
	}}
	if s.self.ID, err = home.supervisorID(s.self.Host, log); err != nil {
		return err
	}
	if s.state, err = zkstate.Connect(ctx, conf, log); err != nil {
		return err
	}
	defer s.state.Close()
	if s.store, s.held, err = stormdist.Open(string(home), s.dialNimbus, log); err != nil {
		return err
	}
	defer s.store.Close()
	s.reporter = &reporter{s.state, s.self.Host, log, make(chan topologyError, maxQueuedReports)}
	if err := s.openSlots(ctx, home.workers()); err != nil {
		return err
	}
	log.Info("supervisor started", "id", s.self.ID, "host", s.self.Host, "ports", s.self.Ports, "folder", home)
	return s.run(ctx)
}

type supervisor struct {
	conf     config.Config
	log      *slog.Logger
	self     zkstate.Supervisor
	state    *zkstate.Client
	store    *stormdist.Store
	reporter *reporter
	// slots has the configured ports, and any other on which a worker was found.
	slots map[int]*slot.Slot
	// held are the topologies that are assigned here or, until ZooKeeper has been read, that were on disk.
	held []string
}

// openSlots gives each running worker back to its slot.
func (s *supervisor) openSlots(ctx context.Context, dirs slot.Dirs) error {
	found, err := dirs.Survey(s.log)
	if err != nil {
		return err
	}
	node := &slot.Node{
		SupervisorID: s.self.ID, Config: s.conf, Timing: timingOf(s.conf),
		Dirs: dirs, LogDir: artifactsDir(s.conf), Store: s.store, Report: s.reporter.report, Log: s.log,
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
	return dirs.Tidy(found, s.log)
}

// run gives each part its own goroutine, so that none can hold up another.
func (s *supervisor) run(ctx context.Context) error {
	parts, ctx := errgroup.WithContext(ctx)
	spawn := func(part func(context.Context)) {
		parts.Go(func() error { part(ctx); return nil })
	}
	for _, each := range s.slots {
		spawn(each.Run)
	}
	spawn(s.reporter.run)
	spawn(func(ctx context.Context) { s.state.WatchAssignments(ctx, s.assign) })
	parts.Go(func() error { return s.state.RegisterSupervisor(ctx, s.self) })
	return parts.Wait()
}

// assign tells every slot what it is to run.
func (s *supervisor) assign(assignments map[string]zkstate.Assignment) {
	orders := map[int]slot.Order{}
	var assigned []string
	for _, id := range slices.Sorted(maps.Keys(assignments)) {
		for _, worker := range assignments[id].Workers {
			switch _, taken := orders[worker.Port]; {
			case worker.SupervisorID != s.self.ID:
			case !stormdist.ValidID(id):
				s.log.Error("ignoring an assignment whose id cannot name a folder", "topology", id)
			case taken || !slices.Contains(s.self.Ports, worker.Port):
				s.log.Warn("ignoring an assignment to a slot that is taken, or no longer configured", "topology", id, "port", worker.Port)
			default:
				orders[worker.Port] = slot.Order{Job: slot.Job{TopologyID: id, Generation: worker.Generation}, Files: assignments[id].Files}
				assigned = append(assigned, id)
			}
		}
	}
	// Holding them here as well saves a download when a topology moves from one slot to another.
	s.store.Hold(assigned...)
	s.store.Release(s.held...)
	s.held = assigned
	for port, each := range s.slots {
		each.Assign(orders[port])
	}
}

// dialNimbus prefers the addresses in ZooKeeper to nimbus.seeds, which a supervisor therefore need not be given.
func (s *supervisor) dialNimbus(ctx context.Context) (*thriftapi.Client, error) {
	conf := config.Merge(config.Config{config.ClientTimeout.Name: chunkTimeout.Milliseconds()}, s.conf)
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if nimbuses, err := s.state.Nimbuses(lookup); err == nil && len(nimbuses) > 0 {
		var seeds []string
		for _, nimbus := range nimbuses {
			seeds = append(seeds, nimbus.Address())
		}
		conf = config.Overlay(conf, config.Config{"nimbus.seeds": seeds})
	}
	return thriftapi.Dial(ctx, conf)
}
