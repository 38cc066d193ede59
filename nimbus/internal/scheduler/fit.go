package scheduler

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

// whole places all of t's executors in new workers, or returns none.
func (o offer) whole(t zkstate.TopologyState) []zkstate.Worker {
	wanted := o.workersWanted(t.Topology)
	count := min(wanted, o.size())
	if count < o.demand.leastWorkers() || !o.demand.total.FitsIn(o.room()) {
		return nil
	}
	executors, generation := executorsOf(t.Topology), t.Assignment.Generation+1
	if o.demand.isForSlotsAlone() {
		return deal(executors, nil, o.take(count, nil), generation)
	}
	var workers []zkstate.Worker
	if hands := o.dealApart(executors, count); hands != nil {
		workers = o.seat(hands, nil)
	}
	if workers == nil {
		workers = o.seat(dealHands(executors, count), nil)
	}
	if workers == nil {
		workers = o.packSomehow(executors, nil, wanted)
	}
	return o.started(workers, generation)
}

// dealApart gives the executors that ask for named resources hands of their own, so that the others do not use up the
// few nodes that have those. It returns nil if there are not both kinds.
func (o offer) dealApart(executors []graph.Range, count int) [][]graph.Range {
	if len(o.demand.total.Named) == 0 || count < 2 {
		return nil
	}
	special := filter(executors, func(e graph.Range) bool { return len(o.demand.of(e).Named) > 0 })
	plain := filter(executors, func(e graph.Range) bool { return len(o.demand.of(e).Named) == 0 })
	if len(plain) == 0 {
		return nil
	}
	// The share is rounded up, and leaves the plain executors a hand.
	share := min((count*len(special)+len(executors)-1)/len(executors), count-1)
	return append(dealHands(special, share), dealHands(plain, count-share)...)
}

// replace places the executors of workers that have to go, beside those that stay, or returns none.
func (o offer) replace(t zkstate.TopologyState, m moves) []zkstate.Worker {
	var hands [][]graph.Range
	for _, w := range slices.Concat(m.leaving, m.lost) {
		hands = append(hands, w.Executors)
	}
	workers := o.seat(hands, m.staying)
	if workers == nil {
		workers = o.packSomehow(slices.Concat(hands...), m.staying, len(hands))
	}
	return o.started(workers, t.Assignment.Generation+1)
}

// started completes new workers, and puts them in the order of their tasks.
func (o offer) started(workers []zkstate.Worker, generation int64) []zkstate.Worker {
	for i, w := range workers {
		workers[i].Generation, workers[i].HeapMB = generation, o.demand.heapFor(w.Executors)
	}
	return inTaskOrder(workers)
}

// seat gives each hand of executors a worker, the largest first, or returns none.
func (o offer) seat(hands [][]graph.Range, existing []zkstate.Worker) []zkstate.Worker {
	needs, order := make([]resource.Amounts, len(hands)), make([]int, len(hands))
	for i, hand := range hands {
		needs[i], order[i] = o.demand.sum(hand), i
		if !o.demand.allows(hand, needs[i]) {
			return nil
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return largestFirst(needs[a], needs[b]) })
	p, workers := o.picker(existing, false), make([]zkstate.Worker, len(hands))
	for _, i := range order {
		w, on := p.pick(needs[i])
		if on == nil {
			return nil
		}
		workers[i] = w
	}
	if len(existing) == 0 && len(o.homes) > 0 {
		if atHome := inOrderOfHomes(workers, o.homes); o.hasRoomFor(atHome, needs) {
			workers = atHome
		}
	}
	for i, hand := range hands {
		workers[i].Executors = hand
	}
	return workers
}

// hasRoomFor reports whether each worker can have the need at its place.
func (o offer) hasRoomFor(workers []zkstate.Worker, needs []resource.Amounts) bool {
	loads := map[string]resource.Amounts{}
	for i, w := range workers {
		loads[w.SupervisorID] = loads[w.SupervisorID].Plus(needs[i])
	}
	return !slices.ContainsFunc(o.nodes, func(n *node) bool { return !loads[n.ID].FitsIn(n.room) })
}

// largestFirst puts named resources, which few nodes have, before memory and CPU.
func largestFirst(a, b resource.Amounts) int {
	return cmp.Or(cmp.Compare(len(b.Named), len(a.Named)), cmp.Compare(b.MemoryMB, a.MemoryMB), cmp.Compare(b.CPU, a.CPU))
}
