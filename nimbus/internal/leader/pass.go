package leader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

// pass brings the cluster one step nearer to what it should be. Trouble with one topology holds up no other.
func (t *Term) pass(ctx context.Context) error {
	if !time.Now().Before(t.clock.NextProof()) {
		if err := t.state.Sync(ctx); err != nil {
			return err
		}
		t.clock.Prove(time.Now())
	}
	cluster, err := t.state.Cluster(ctx)
	if err != nil {
		return err
	}
	pulses := make(map[string][]zkstate.Beat, len(cluster.Topologies))
	for _, topology := range cluster.Topologies {
		if pulses[topology.ID], err = t.state.Pulses(ctx, topology); err != nil {
			return err
		}
	}
	t.noteFinished(cluster, pulses)
	t.armWaits(cluster)
	watchErr := t.watchDrains(ctx, cluster, pulses)
	t.blameSlots(cluster)
	moved, err := t.reassign(ctx, cluster, pulses)
	if !moved { // or else cluster is out of date, and the writes bring another pass
		err = errors.Join(err, t.advanceChanges(ctx, cluster, pulses))
	}
	return errors.Join(watchErr, err, t.removeKilled(ctx, cluster, pulses))
}

func (t *Term) reassign(ctx context.Context, cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) (moved bool, _ error) {
	now := t.clock.Read(time.Now())
	t.dead = t.monitor.Dead(now, sightings(cluster, pulses))
	t.overdue.Store(t.monitor.Overdue(now, t.lateBeat))
	changes := t.policy.Plan(cluster, t.dead, t.shunned())
	var failures []error
	for _, topology := range cluster.Topologies {
		assignment, changed := changes[topology.ID]
		if assignment.EvictedBy != "" || topology.Topology.IsBeingEvicted() {
			wrote, err := t.advanceEviction(ctx, topology, assignment, pulses[topology.ID])
			moved = moved || wrote
			if err != nil {
				failures = append(failures, fmt.Errorf("evicting %s: %w", topology.ID, err))
			}
			continue
		}
		if !changed {
			continue
		}
		err := t.state.SetAssignment(ctx, topology.ID, assignment)
		t.Watch.Progress() // many writes to a slow ZooKeeper are no hang
		moved = moved || !errors.Is(err, zkstate.ErrTooLarge)
		if err != nil {
			failures = append(failures, fmt.Errorf("assigning %s: %w", topology.ID, err))
			continue
		}
		for _, w := range topology.Assignment.Workers {
			if t.dead[scheduler.KeyOf(topology.ID, w)] {
				t.log.Warn("replaced a silent worker", "topology", topology.ID, "slot", network.Address(w.Host, w.Port))
			}
		}
		topology.Assignment = assignment
		*cluster.ByID(topology.ID) = topology
		t.logAssignment(topology, cluster)
	}
	return moved, errors.Join(failures...)
}

func sightings(cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) []lifecycle.Sighting {
	present := make(map[string]bool, len(cluster.Supervisors))
	for _, s := range cluster.Supervisors {
		present[s.ID] = true
	}
	var seen []lifecycle.Sighting
	for _, topology := range cluster.Topologies {
		for i, w := range topology.Assignment.Workers {
			pulse := pulses[topology.ID][i]
			seen = append(seen, lifecycle.Sighting{
				Worker: scheduler.KeyOf(topology.ID, w), WriteID: pulse.WriteID, StatedAge: time.Since(pulse.Time), HasSupervisor: present[w.SupervisorID],
			})
		}
	}
	return seen
}

func (t *Term) logAssignment(topology zkstate.TopologyState, cluster *zkstate.Cluster) {
	log := t.log.With("topology", topology.ID, "workers", len(topology.Assignment.Workers), "generation", topology.Assignment.Generation)
	if shortfall := t.policy.Shortfall(topology, cluster); shortfall != "" {
		log.Warn("assigned a topology less than it asks for", "status", shortfall)
		return
	}
	log.Info("assigned a topology")
}

// sweep deletes the znodes that removed topologies, this leader's or a predecessor's, have left.
func (t *Term) sweep(ctx context.Context) error {
	if !t.needsSweep {
		return nil
	}
	err := t.state.Sweep(ctx)
	t.needsSweep = err != nil
	return err
}
