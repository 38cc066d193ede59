package leader

import (
	"context"
	"reflect"

	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/zkstate"
)

// SetScaling replaces the autoscaler's record, which was worked out from basis. It does nothing if someone has changed
// the topology since.
func (t *Term) SetScaling(ctx context.Context, basis zkstate.TopologyState, record scaling.Record) error {
	return t.alter(ctx, basis.Topology.Name, func(current zkstate.TopologyState) error {
		if current.ID != basis.ID || !reflect.DeepEqual(current.Topology, basis.Topology) {
			return nil
		}
		current.Topology.Scaling = record
		return t.state.SetTopology(ctx, current.ID, current.Topology)
	})
}
