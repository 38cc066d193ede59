package leader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/drain"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/zkstate"
)

// An armedWait is a topology's stored action, armed on this process's monotonic clock.
type armedWait struct {
	action     zkstate.Action
	armed, due time.Time
	// drain sees the topology become idle. quiet sees it stop with tuples still held.
	drain       lifecycle.Drain
	quiet       drain.Watch
	quietPeriod time.Duration
	// pulsesRead are the workers' pulses when quiet was last given figures.
	pulsesRead []zkstate.Beat
}

// arm returns the wait for a topology's action, which is new unless the last pass saw the same.
func (t *Term) arm(topology zkstate.TopologyState) *armedWait {
	var action zkstate.Action
	if pending := topology.Topology.Pending; pending != nil {
		action = *pending
	}
	if w := t.waits[topology.ID]; w != nil && w.action.Due.Equal(action.Due) {
		w.action = action
		return w
	}
	now := time.Now()
	return &armedWait{action: action, armed: now, due: now.Add(lifecycle.Remaining(action, now)), quietPeriod: drain.ShortestQuiet}
}

// armWaits leaves a wait for just those topologies that are killed or changing.
func (t *Term) armWaits(cluster *zkstate.Cluster) {
	waits := map[string]*armedWait{}
	for _, topology := range cluster.Topologies {
		if topology.Topology.Status == zkstate.Killed || topology.Topology.Change != nil {
			waits[topology.ID] = t.arm(topology)
		}
	}
	t.waits = waits
}

func (t *Term) removeKilled(ctx context.Context, cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) error {
	var failures []error
	for _, topology := range cluster.Topologies {
		w := t.waits[topology.ID]
		if topology.Topology.Status != zkstate.Killed || !w.isOver(pulses[topology.ID]) {
			continue
		}
		if err := t.remove(ctx, topology, w); err != nil {
			failures = append(failures, fmt.Errorf("removing %s: %w", topology.ID, err))
		}
	}
	return errors.Join(failures...)
}

func (w *armedWait) isOver(pulses []zkstate.Beat) bool {
	if !time.Now().Before(w.due) {
		return true
	}
	if !w.action.WhenDrained {
		return false
	}
	isIdle := w.drain.Observe(pulses)
	return isIdle || w.quiet.IsQuiet(w.quietPeriod) || lifecycle.CannotDrain(pulses, time.Since(w.armed))
}

func (t *Term) remove(ctx context.Context, topology zkstate.TopologyState, w *armedWait) error {
	if err := t.state.RemoveKilled(ctx, topology); err != nil {
		return err
	}
	t.log.Info("removed a topology", "topology", topology.ID, "waited", time.Since(w.armed).Round(time.Millisecond))
	t.needsSweep = true
	t.files.Released()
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
