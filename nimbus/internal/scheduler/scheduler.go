// Package scheduler decides where executors run. It is pure: the same cluster gives the same plan.
//
// A topology runs on as many workers as it asks for, has executors for and can get slots for. Its workers' executor
// counts differ by at most one. A live worker whose count fits that split is left alone, since any change restarts it.
//
// If its executors ask for resources, it is dealt in the same way wherever that fits, and is otherwise packed. It is
// placed whole or not at all, and no supervisor is given more than it offers. A [Policy] adds ranks and isolation.
package scheduler

import (
	"cmp"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/zkstate"
)

// A WorkerKey names one life of a worker, among those of all topologies.
type WorkerKey struct {
	TopologyID string
	launch.WorkerID
}

// KeyOf names a worker of the given topology.
func KeyOf(topologyID string, w zkstate.Worker) WorkerKey {
	return WorkerKey{topologyID, w.ID()}
}

// Plan returns the assignments that must change, by topology id. Each can be applied without the others, because what
// one topology gives up is offered to the rest only by the next plan. Killed topologies stay as they are, and so do those
// that merely could have more workers, or should leave a host: they must drain first, and are placed by [Policy.Afresh].
//
// An assignment with EvictedBy is to be written once that topology has drained. Until then each plan repeats it, for as
// long as the eviction is needed.
func (p Policy) Plan(cluster *zkstate.Cluster, dead map[WorkerKey]bool, shunned Shunned) map[string]zkstate.Assignment {
	slots, ranks := p.newPool(cluster, shunned), p.ranks(cluster.Topologies)
	ordered := inOrder(cluster.Topologies, ranks)
	changes := map[string]zkstate.Assignment{}
	// What victims free beyond the need shows only in the next plan, so a second eviction in this one might be in vain.
	mayEvict := p.ResourceAware
	for _, t := range trialsFirst(ordered) {
		if _, isEvicted := changes[t.ID]; isEvicted || t.Topology.Status == zkstate.Killed {
			continue
		}
		if name := slots.displacedBy(t); name != "" {
			changes[t.ID] = stopped(t, name)
			continue
		}
		workers, changed := slots.place(t, dead)
		switch {
		case changed && len(workers) > 0:
			changes[t.ID] = withWorkers(t, workers)
		case changed:
			changes[t.ID] = stopped(t, "")
		case len(t.Assignment.Workers) == 0 && mayEvict:
			for _, victim := range slots.makeRoom(t, ordered, ranks) {
				changes[victim.ID], mayEvict = stopped(victim, t.Topology.Name), false
			}
		}
		slots.keepRoomToRollBack(t)
	}
	return changes
}

func withWorkers(t zkstate.TopologyState, workers []zkstate.Worker) zkstate.Assignment {
	next := t.Assignment
	next.Generation++
	next.Workers, next.EvictedBy = workers, ""
	return next
}

// place returns t's new workers, if they must change. There are none if it has lost one, and no longer fits.
func (p *pool) place(t zkstate.TopologyState, dead map[WorkerKey]bool) (_ []zkstate.Worker, changed bool) {
	shunned := p.shunnedBy(t)
	var m moves
	for _, w := range t.Assignment.Workers {
		switch {
		case dead[KeyOf(t.ID, w)] || p.withdrawn(w, t.Topology.Shape):
			m.lost = append(m.lost, w)
		case slices.Contains(shunned, SlotOf(w)):
			m.leaving = append(m.leaving, w)
		default:
			m.staying = append(m.staying, w)
		}
	}
	if len(m.staying) == len(t.Assignment.Workers) && len(m.staying) > 0 {
		return nil, false
	}
	var workers []zkstate.Worker
	if p.policy.demandOf(t.Topology.Shape).isForSlotsAlone() {
		workers = p.placeEvenly(t, m)
	} else {
		workers = p.placeByResources(t, m)
	}
	// Even a slot that keeps failing is better than none.
	return workers, len(workers) > 0 || len(m.lost) > 0
}

// placeEvenly deals the executors over as many slots as t wants and can get.
func (p *pool) placeEvenly(t zkstate.TopologyState, m moves) []zkstate.Worker {
	o := p.offer(t, m)
	kept, redealt, count := divide(m.staying, p, t.Topology.Executors(), workersWanted(t.Topology), o.size())
	if count == 0 {
		return nil
	}
	fresh := o.take(count-len(kept)-len(redealt), slices.Concat(kept, redealt))
	o.book(fresh)
	dealt := deal(executorsOf(t.Topology), kept, slices.Concat(redealt, fresh), t.Assignment.Generation+1)
	return inTaskOrder(slices.Concat(kept, dealt))
}

// placeByResources leaves the workers that can stay alone if the other executors fit, and otherwise starts over.
func (p *pool) placeByResources(t zkstate.TopologyState, m moves) []zkstate.Worker {
	if len(m.staying) > 0 {
		o := p.offer(t, m)
		if fresh := o.replace(t, m); len(fresh) > 0 {
			o.book(fresh)
			return inTaskOrder(slices.Concat(m.staying, fresh))
		}
	}
	o := p.offer(t, moves{leaving: slices.Concat(m.staying, m.leaving), lost: m.lost})
	workers := o.whole(t)
	o.book(workers)
	return workers
}

func inTaskOrder(workers []zkstate.Worker) []zkstate.Worker {
	slices.SortFunc(workers, func(a, b zkstate.Worker) int { return cmp.Compare(a.Executors[0].First, b.Executors[0].First) })
	return workers
}

// divide settles the number of workers, and which of those held keep their executors or are dealt others.
// A worker whose supervisor is away can run on, but cannot be restarted: if it does not fit, its slot is given up.
func divide(held []zkstate.Worker, slots *pool, executors, wanted, free int) (kept, redealt []zkstate.Worker, count int) {
	isStranded := func(w zkstate.Worker) bool { return !slots.hasSupervisor(w) }
	held = slices.Concat(filter(held, isStranded), filter(held, slots.hasSupervisor)) // the stranded get the first chance to fit
	for {
		count = min(wanted, len(held)+free)
		if count == 0 {
			return nil, nil, 0
		}
		size, larger := executors/count, executors%count
		room := map[int]int{size: count - larger, size + 1: larger}
		kept, redealt = nil, nil
		for _, w := range held {
			if room[len(w.Executors)] > 0 {
				room[len(w.Executors)]--
				kept = append(kept, w)
			} else {
				redealt = append(redealt, w)
			}
		}
		if !slices.ContainsFunc(redealt, isStranded) {
			return kept, redealt[:min(len(redealt), count-len(kept))], count
		}
		held = slices.Concat(kept, slices.DeleteFunc(redealt, isStranded))
	}
}

// deal hands the executors that no kept worker has to the open ones, in turn. That spreads each component, since its
// executors are consecutive.
func deal(executors []graph.Range, kept, open []zkstate.Worker, generation int64) []zkstate.Worker {
	if len(open) == 0 {
		return nil
	}
	taken := map[graph.Range]bool{}
	for _, w := range kept {
		for _, executor := range w.Executors {
			taken[executor] = true
		}
	}
	loose := filter(executors, func(executor graph.Range) bool { return !taken[executor] })
	for i, hand := range dealHands(loose, len(open)) {
		if !slices.Equal(hand, open[i].Executors) {
			open[i].Executors, open[i].Generation, open[i].HeapMB = hand, generation, 0
		}
	}
	return open
}

// dealHands deals executors in turn into count hands, as one deals cards. A hand is what one worker is to run.
func dealHands(executors []graph.Range, count int) [][]graph.Range {
	hands := make([][]graph.Range, count)
	for i, executor := range executors {
		hands[i%count] = append(hands[i%count], executor)
	}
	return hands
}

func workersWanted(t zkstate.Topology) int { return min(t.WantedWorkers, t.Executors()) }

func executorsOf(t zkstate.Topology) []graph.Range {
	var executors []graph.Range
	for _, c := range t.Components {
		executors = append(executors, c.Tasks.Split(c.Executors)...)
	}
	return executors
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
