package leader

import (
	"context"
	"reflect"
	"time"

	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/zkstate"
)

// advanceEviction begins, finishes or calls off a topology's eviction, by whether the plan still asks for it.
// It reports whether it tried to write.
func (t *Term) advanceEviction(ctx context.Context, topology zkstate.TopologyState, planned zkstate.Assignment, pulses []zkstate.Beat) (bool, error) {
	if planned.EvictedBy == "" {
		return true, t.update(ctx, topology, lifecycle.Reprieve(topology))
	}
	isOver := topology.Topology.IsBeingEvicted() && t.waits[topology.ID].isOver(pulses)
	next := t.rules.Evict(topology, planned, isOver, time.Now())
	if reflect.DeepEqual(next, topology) {
		return false, nil
	}
	t.log.Warn("evicting a topology", "topology", topology.ID, "for", planned.EvictedBy, "drained", isOver)
	return true, t.update(ctx, topology, next)
}
