package nimbus

import (
	"context"
	"slices"

	"github.com/galestream/gale/zkstate"
)

// History is [thriftapi.Nimbus.History].
func (d *daemon) History(ctx context.Context, owner string) ([]string, error) {
	// A topology joins the history before it leaves the cluster, so reading in this order misses none.
	cluster, err := d.cluster(ctx)
	if err != nil {
		return nil, err
	}
	known, err := d.state.History(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range cluster.Topologies {
		known = append(known, zkstate.PastTopology{ID: t.ID, Owner: t.Topology.Owner})
	}
	var ids []string
	for _, t := range known {
		if (owner == "" || t.Owner == owner) && !slices.Contains(ids, t.ID) {
			ids = append(ids, t.ID)
		}
	}
	return ids, nil
}
