package lifecycle

import (
	"time"

	"github.com/galestream/gale/zkstate"
)

// Evict takes an eviction one step further. The first step pauses the spouts. Once that wait isOver, the second gives t
// the assignment stopped, which the scheduler has planned and which has no workers.
//
// A change that a user or the autoscaler began runs to its end first, but its pause lasts no longer than a drain.
func (r Rules) Evict(t zkstate.TopologyState, stopped zkstate.Assignment, isOver bool, now time.Time) zkstate.TopologyState {
	if t.Topology.IsBeingEvicted() {
		if !isOver {
			return t
		}
		t.Assignment = stopped
		return finish(t)
	}
	proposal := Unchanged(t)
	proposal.Automatic = true
	draining, err := r.Begin(t, proposal, now)
	if err == nil {
		draining.Topology.Change.EvictedBy = stopped.EvictedBy
		return draining
	}
	if t.Topology.Status == zkstate.Rebalancing && t.Topology.Change.Stage == zkstate.Draining {
		t.Topology.Pending = sooner(*t.Topology.Pending, pauseFor(t.Topology, nil), now)
	}
	return t
}

// Reprieve ends an eviction that is no longer needed. The workers run on.
func Reprieve(t zkstate.TopologyState) zkstate.TopologyState { return finish(t) }
