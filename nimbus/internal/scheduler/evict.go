package scheduler

import (
	"slices"

	"github.com/galestream/gale/zkstate"
)

// makeRoom returns the topologies that must stop for t, which does not fit, to run. It books the room that t will have.
// It evicts none if that would not be enough, or if the topologies that are being killed will free enough.
//
// ordered is the cluster's topologies by rank.
func (p *pool) makeRoom(t zkstate.TopologyState, ordered []zkstate.TopologyState, ranks map[string]rank) []zkstate.TopologyState {
	var killed, lower []zkstate.TopologyState
	for _, other := range slices.Backward(ordered) {
		switch {
		case len(other.Assignment.Workers) == 0:
		case other.Topology.Status == zkstate.Killed:
			killed = append(killed, other)
		case ranks[other.ID].compare(ranks[t.ID]) > 0:
			lower = append(lower, other)
		}
	}
	offerWithout := func(victims []zkstate.TopologyState) offer {
		return p.offer(t, moves{leaving: t.Assignment.Workers, victims: slices.Concat(killed, victims)})
	}
	isEnough := func(victims []zkstate.TopologyState) bool { return len(offerWithout(victims).whole(t)) > 0 }
	if len(killed)+len(lower) == 0 || !isEnough(lower) {
		return nil
	}
	count := 0
	for !isEnough(lower[:count]) {
		count++
	}
	victims := lower[:count]
	// One that came before the last may have been on the wrong nodes, or too small to matter.
	for i := count - 2; i >= 0; i-- {
		spared := slices.Delete(slices.Clone(victims), i, i+1)
		if isEnough(spared) {
			victims = spared
		}
	}
	coming := offerWithout(victims)
	coming.book(coming.whole(t))
	return victims
}

// stopped returns t's assignment without workers. It remembers where they had their state.
func stopped(t zkstate.TopologyState, evictedBy string) zkstate.Assignment {
	next := withWorkers(t, []zkstate.Worker{})
	next.EvictedBy = evictedBy
	if t.Topology.Origin != nil {
		next.Homes = homesOf(t)[:len(t.Assignment.Workers)]
	}
	return next
}
