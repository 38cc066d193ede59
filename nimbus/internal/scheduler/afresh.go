package scheduler

import (
	"github.com/galestream/gale/zkstate"
)

// Afresh places from scratch, each in its alternate shape, the topologies that are changing. It also names those that
// are not, and would get more workers if they did. No two are promised the same slot.
//
// Every worker has the next generation, even one with the same executors in the same slot: only a process that has
// just started holds its spouts back until it has reached its peers.
func Afresh(cluster *zkstate.Cluster, shunned Shunned) (placements map[string][]zkstate.Worker, couldGrow []string) {
	slots := newPool(cluster, shunned)
	placements = map[string][]zkstate.Worker{}
	for _, t := range cluster.Topologies {
		if t.Topology.Change != nil {
			t.Topology.Shape, t.Assignment.Revision = t.Topology.Change.Alternate, t.Assignment.Alternate.Revision
			placements[t.ID] = placeAfresh(t, slots, 0)
		}
	}
	for _, t := range cluster.Topologies {
		has := len(t.Assignment.Workers)
		if t.Topology.Change == nil && t.Topology.Status != zkstate.Killed && has > 0 && len(placeAfresh(t, slots, has)) > 0 {
			couldGrow = append(couldGrow, t.ID)
		}
	}
	return placements, couldGrow
}

// placeAfresh returns no workers unless there can be more than least.
func placeAfresh(t zkstate.TopologyState, slots *pool, least int) []zkstate.Worker {
	wanted := workersWanted(t.Topology)
	if wanted <= least {
		return []zkstate.Worker{}
	}
	offer := slots.offer(t, t.Assignment.Workers, nil)
	count := min(wanted, offer.size())
	if count <= least {
		return []zkstate.Worker{}
	}
	return deal(executorsOf(t.Topology), nil, offer.take(count, nil), t.Assignment.Generation+1)
}
