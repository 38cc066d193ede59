package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/zkstate"
)

const topologyName = "numbers"

// A view is a cluster at a calm moment.
type view struct {
	leader   *host
	topology zkstate.TopologyState
	// workers are in the assignment's order.
	workers []worker
	mark    ledger.Mark
	// run is that of the stateful topology.
	run int64
}

// A worker is a process that the assignment wants.
type worker struct {
	cluster.Process
	host *host
	port int
	// firstTask is the lowest that it runs.
	firstTask int
}

// isCoordinator reports whether w would coordinate checkpoints.
func (w worker) isCoordinator() bool { return w.firstTask == 1 }

func (w worker) slot() string   { return network.Address(w.host.name, w.port) }
func (w worker) String() string { return fmt.Sprintf("%s (pid %d)", w.slot(), w.PID) }

func (v view) has(w worker) bool {
	return slices.ContainsFunc(v.workers, func(other worker) bool { return other.PID == w.PID })
}

func (v view) workerOf(firstTask int) worker {
	return v.workers[slices.IndexFunc(v.workers, func(w worker) bool { return w.firstTask == firstTask })]
}

func (v view) coordinator() worker { return v.workerOf(1) }

// busyMachines are those with a worker.
func (v view) busyMachines() (machines []*host) {
	for _, w := range v.workers {
		if !slices.Contains(machines, w.host) {
			machines = append(machines, w.host)
		}
	}
	return machines
}

func (v view) workersOn(h *host) []worker {
	return slices.DeleteFunc(slices.Clone(v.workers), func(w worker) bool { return w.host != h })
}

// settle waits until the cluster is whole and every message so far is acked, and makes that the rig's calm.
func (t *trial) settle() {
	began := time.Now()
	t.awaitEnsemble()
	t.await("the daemons", t.checkDaemons)
	t.awaitFlow()
	// Once every worker has been heard again, nimbus has no ground left for a late reassignment.
	t.await("heartbeats", func() error { return t.checkHeartbeats(began) })
	t.await("only the assigned workers to run", func() (err error) {
		var strays []cluster.Worker
		t.calm, strays, err = t.look()
		return cmp.Or(err, unless(len(strays) == 0, "there are also %v", strays))
	})
	t.awaitFlow()
	t.calm.mark, t.calm.run = t.now(), t.currentRun()
}

// registry is what ZooKeeper says of the cluster.
type registry struct {
	*zkstate.Cluster
	nimbuses []zkstate.Nimbus
}

func (t *trial) registry() (r registry, err error) {
	r.Cluster, err = t.state.Cluster(t.ctx)
	if err == nil {
		r.nimbuses, err = t.state.Nimbuses(t.ctx)
	}
	return r, err
}

// lists reports whether h's daemon, and not just an earlier one there, is registered.
func (r registry) lists(h *host) bool {
	is := func(address string, started time.Time) bool { return address == h.address && started.After(h.started) }
	return slices.ContainsFunc(r.Supervisors, func(s zkstate.Supervisor) bool { return is(s.Host, s.Started) }) ||
		slices.ContainsFunc(r.nimbuses, func(n zkstate.Nimbus) bool { return is(n.Host, n.Started) })
}

// leader returns the address of the leading nimbus, or "".
func (r registry) leader() string {
	if len(r.nimbuses) == 0 || !r.nimbuses[0].Leader {
		return ""
	}
	return r.nimbuses[0].Host
}

func (t *trial) checkDaemons() error {
	r, err := t.registry()
	for _, h := range t.galeHosts() {
		t.check(context.Cause(h.running))
		if err == nil && !r.lists(h) {
			err = fmt.Errorf("%s is not registered", h.name)
		}
	}
	return cmp.Or(err, unless(r.leader() != "", "no nimbus leads"))
}

// awaitExpiry waits until ZooKeeper has ended the sessions of the daemons on hosts.
func (t *trial) awaitExpiry(hosts ...*host) {
	t.await("sessions to expire", func() error {
		r, err := t.registry()
		if err != nil {
			return err
		}
		return unless(!slices.ContainsFunc(hosts, r.lists), "a daemon is still registered")
	})
}

// topology returns the running topology, if it is active, is not changing, and has all the workers that it asks for.
func (t *trial) topology() (zkstate.TopologyState, registry, error) {
	r, err := t.registry()
	if err != nil {
		return zkstate.TopologyState{}, r, err
	}
	found := r.ByName(topologyName)
	if found == nil {
		return zkstate.TopologyState{}, r, errors.New("the topology is gone")
	}
	if change := found.Topology.Change; change != nil {
		return *found, r, fmt.Errorf("a change is %s", change.Stage)
	}
	status, workers := found.Topology.Status, len(found.Assignment.Workers)
	return *found, r, unless(status == zkstate.Active && workers == found.Topology.WantedWorkers, "it is %s on %d workers", status, workers)
}

func (t *trial) checkReassigned() error {
	topology, _, err := t.topology()
	return cmp.Or(err, unless(topology.Assignment.Generation > t.before.topology.Assignment.Generation, "the assignment is as it was"))
}

func (t *trial) checkHeartbeats(since time.Time) error {
	topology, _, err := t.topology()
	if err != nil {
		return err
	}
	beats, err := t.state.Heartbeats(t.ctx, topology)
	for task := 1; err == nil && task <= topology.Assignment.Tasks(); task++ {
		err = unless(beats[task].Time.After(since), "task %d has sent none", task)
	}
	if err != nil {
		t.hold(250 * time.Millisecond) // each look costs ZooKeeper a request for each task
	}
	return err
}

// look matches the assignment with the processes that really run. Strays are the workers that it does not want.
func (t *trial) look() (v view, strays []cluster.Worker, err error) {
	topology, r, err := t.topology()
	if err = cmp.Or(err, unless(r.leader() != "", "no nimbus leads")); err != nil {
		return v, nil, err
	}
	v = view{leader: t.hostAt(r.leader()), topology: topology}
	strays, err = cluster.Workers(t.dir)
	t.check(err)
	for _, wanted := range topology.Assignment.Workers {
		i := slices.IndexFunc(strays, func(w cluster.Worker) bool {
			return w.TopologyID == topology.ID && w.WorkerID == wanted.ID()
		})
		if i < 0 {
			return v, nil, fmt.Errorf("no worker runs at %s", network.Address(wanted.Host, wanted.Port))
		}
		firstTask := topology.Assignment.Tasks()
		for _, executor := range wanted.Executors {
			firstTask = min(firstTask, executor.First)
		}
		v.workers = append(v.workers, worker{strays[i].Process, t.hostAt(wanted.Host), wanted.Port, firstTask})
		strays = slices.Delete(strays, i, i+1)
	}
	return v, strays, nil
}
