// Package leader is what the leading nimbus does: it applies the decisions of packages scheduler and lifecycle.
package leader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// A change starts a pass at once, but in a large cluster heartbeats never stop: past a burst, passes keep this far apart.
const (
	passInterval = 50 * time.Millisecond
	passBurst    = 10
)

// retryAllowance is time enough to try again, once the former workers are sure to have gone.
const retryAllowance = 2 * time.Second

// Files is what a term needs of this nimbus's copies of the topologies' files.
type Files interface {
	// Lacks reports whether a folder is known to be lost or damaged here.
	Lacks(distID string) bool
	// QuietPeriod is [drain.QuietPeriod] for the topology in a folder, or the shortest if that cannot be read.
	QuietPeriod(ctx context.Context, distID string) time.Duration
	// Released is called when files may no longer be needed. It must not block.
	Released()
}

// A Term is one unbroken time as leader. It keeps nothing that the next could not learn from ZooKeeper.
type Term struct {
	// Watch follows Run, which never rests: a pass falls due at least twice a second.
	Watch wait.HangWatch

	state  *zkstate.Leader
	log    *slog.Logger
	host   string
	rules  lifecycle.Rules
	files  Files
	policy scheduler.Policy
	// overdue has the workers that have missed a heartbeat, by being silent for longer than lateBeat.
	overdue  atomic.Value
	lateBeat time.Duration
	// finished has, by the id of each job that has finished, the generation of the assignment under which it did.
	finished atomic.Value

	// mu is held from reading the cluster until the writes that follow from it are done.
	mu         sync.Mutex
	clock      lifecycle.Clock
	monitor    lifecycle.Monitor
	waits      map[string]*armedWait
	needsSweep bool
	// dead are the workers that the monitor had given up on in the latest pass.
	dead map[scheduler.WorkerKey]bool
	// blame is by the id of the files that run.
	blame map[string]*lifecycle.Blame
}

// NewTerm starts a term, in which nothing happens by itself until [Term.Run].
func NewTerm(state *zkstate.Leader, conf config.Config, log *slog.Logger, files Files) *Term {
	timeouts := lifecycle.Timeouts{
		Launch: config.TaskLaunchTimeout.Get(conf),
		Task:   config.TaskTimeout.Get(conf),
		// However short the session, the gap between two heartbeats is not silence.
		Orphan: max(config.ZooKeeperSessionTimeout.Get(conf), config.TaskHeartbeatInterval.Get(conf)*3/2),
	}
	return &Term{
		state: state, log: log, host: config.LocalHostname.Get(conf), files: files, needsSweep: true,
		policy:   scheduler.PolicyOf(conf),
		lateBeat: config.TaskHeartbeatInterval.Get(conf) + 2*time.Second,
		rules:    lifecycle.Rules{Launch: timeouts.Launch, Tolerance: config.ShutdownGrace.Get(conf) + retryAllowance},
		clock:    lifecycle.NewClock(timeouts, time.Now()), monitor: lifecycle.Monitor{Timeouts: timeouts},
	}
}

// Run makes a pass over the cluster whenever anything changes or falls due, until ctx ends.
func (t *Term) Run(ctx context.Context) {
	pace := rate.NewLimiter(rate.Every(passInterval), passBurst)
	complain := rate.Sometimes{Interval: 10 * time.Second}
	for pace.Wait(ctx) == nil {
		t.Watch.Progress()
		changed := t.state.Changed()
		t.mu.Lock()
		err := errors.Join(t.pass(ctx), t.sweep(ctx))
		next := t.nextDue()
		t.mu.Unlock()
		if err != nil && ctx.Err() == nil && !errors.Is(err, zkstate.ErrUnavailable) {
			complain.Do(func() { t.log.Error("cannot update the cluster; will keep trying", "error", err) })
		}
		select {
		case <-changed:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
}

// IsOverdue reports whether a worker has missed a heartbeat. It does not wait for a pass.
func (t *Term) IsOverdue(topologyID string, w zkstate.Worker) bool {
	overdue, _ := t.overdue.Load().(map[scheduler.WorkerKey]bool)
	return overdue[scheduler.KeyOf(topologyID, w)]
}

// NextSerial returns a number for a topology's id, or for a revision of its files.
func (t *Term) NextSerial(ctx context.Context) (int, error) { return t.state.NextSerial(ctx) }

// Create schedules a new topology and creates it, in one write, so that its workers start at once. That write
// also edits the record of its state, unless editState is nil.
func (t *Term) Create(ctx context.Context, topology zkstate.TopologyState, editState func(*zkstate.StateRecord) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, err := t.state.Cluster(ctx)
	if err != nil {
		return err
	}
	if name := topology.Topology.Name; cluster.ByName(name) != nil {
		return fmt.Errorf("%s is %w", name, thriftapi.ErrAlreadyAlive)
	}
	cluster.Topologies = append(cluster.Topologies, topology)
	if assignment, placed := t.policy.Plan(cluster, nil, t.shunned())[topology.ID]; placed {
		topology.Assignment = assignment
	}
	if err := t.state.Create(ctx, topology, editState); err != nil {
		return err
	}
	*cluster.ByID(topology.ID) = topology
	t.logAssignment(topology, cluster)
	return nil
}

// Change applies a transition to the topology called name. What that makes due is done before it returns.
func (t *Term) Change(ctx context.Context, name string, transition func(zkstate.Topology) (zkstate.Topology, error)) error {
	return t.alter(ctx, name, func(current zkstate.TopologyState) error {
		next, err := transition(current.Topology)
		if err != nil || reflect.DeepEqual(next, current.Topology) {
			return err
		}
		if err := t.state.SetTopology(ctx, current.ID, next); err != nil {
			return err
		}
		t.log.Info("changed a topology's status", "topology", current.ID, "status", next.Status)
		return nil
	})
}

// alter calls write with the topology called name, and then makes a pass.
func (t *Term) alter(ctx context.Context, name string, write func(zkstate.TopologyState) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, err := t.state.Cluster(ctx)
	if err != nil {
		return err
	}
	current := cluster.ByName(name)
	if current == nil {
		return thriftapi.NotAlive(name)
	}
	if err := write(*current); err != nil {
		return err
	}
	_ = t.pass(ctx) // the change is stored, and Run repeats and reports a pass that fails
	return nil
}
