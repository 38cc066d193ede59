package leader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/zkstate"
)

// A wait is a topology's stored action, armed on this process's monotonic clock.
type wait struct {
	action     zkstate.Action
	armed, due time.Time
	drain      lifecycle.Drain
}

// arm returns the wait for a topology's action, which is new unless the last pass saw the same.
func (t *Term) arm(topology zkstate.TopologyState) *wait {
	var action zkstate.Action
	if pending := topology.Topology.Pending; pending != nil {
		action = *pending
	}
	if w := t.waits[topology.ID]; w != nil && w.action.Due.Equal(action.Due) {
		w.action = action
		return w
	}
	now := time.Now()
	return &wait{action: action, armed: now, due: now.Add(lifecycle.Remaining(action, now))}
}

func (t *Term) removeKilled(ctx context.Context, cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) error {
	waits := map[string]*wait{}
	var failures []error
	for _, topology := range cluster.Topologies {
		if topology.Topology.Status != zkstate.Killed {
			continue
		}
		w := t.arm(topology)
		over, err := t.isOver(ctx, w, topology, pulses[topology.ID])
		if over {
			err = t.remove(ctx, topology.ID, w)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("removing %s: %w", topology.ID, err))
		}
		if !over || err != nil {
			waits[topology.ID] = w
		}
	}
	t.waits = waits
	return errors.Join(failures...)
}

func (t *Term) isOver(ctx context.Context, w *wait, topology zkstate.TopologyState, pulses []zkstate.Beat) (bool, error) {
	switch {
	case !time.Now().Before(w.due):
		return true, nil
	case !w.action.WhenDrained:
		return false, nil
	case lifecycle.NeverRan(pulses, time.Since(w.armed)):
		return true, nil
	case !w.drain.StartRound(pulses):
		return false, nil
	}
	beats, err := t.state.Heartbeats(ctx, topology)
	return err == nil && w.drain.Observe(beats, topology.Assignment.Tasks()), err
}

func (t *Term) remove(ctx context.Context, id string, w *wait) error {
	if err := t.state.Remove(ctx, id); err != nil {
		return err
	}
	t.log.Info("removed a topology", "topology", id, "waited", time.Since(w.armed).Round(time.Millisecond))
	t.needsSweep = true
	t.removed()
	return nil
}

// nextDue is when to make a pass even if nothing changes.
func (t *Term) nextDue() time.Time {
	next := t.clock.NextProof()
	for _, w := range t.waits {
		if w.due.Before(next) {
			next = w.due
		}
	}
	return next
}
