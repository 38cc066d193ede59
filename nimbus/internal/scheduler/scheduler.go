// Package scheduler decides where executors run. It is pure: the same cluster gives the same plan.
//
// A topology runs on as many workers as it asks for, has executors for and can get slots for. Its workers' executor
// counts differ by at most one. A live worker whose count fits that split is left alone, since any change restarts it.
package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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

// Plan returns the assignments that must change, by topology id. Each can be applied without the others, because a slot
// that one topology gives up is offered to the rest only by the next plan. Killed topologies stay as they are, and so
// do those that merely could have more workers: they must drain first, and are placed by [Afresh].
func Plan(cluster *zkstate.Cluster, dead map[WorkerKey]bool, shunned Shunned) map[string]zkstate.Assignment {
	slots := newPool(cluster, shunned)
	// Those that do not run at all come first, and otherwise the oldest.
	topologies := slices.SortedStableFunc(slices.Values(cluster.Topologies), func(a, b zkstate.TopologyState) int {
		return cmp.Compare(min(len(a.Assignment.Workers), 1), min(len(b.Assignment.Workers), 1))
	})
	changes := map[string]zkstate.Assignment{}
	for _, t := range topologies {
		if t.Topology.Status == zkstate.Killed {
			continue
		}
		if workers, changed := place(t, dead, slots); changed {
			t.Assignment.Generation++
			t.Assignment.Workers = workers
			changes[t.ID] = t.Assignment
		}
	}
	return changes
}

// place returns t's new workers, if they must change.
func place(t zkstate.TopologyState, dead map[WorkerKey]bool, slots *pool) (_ []zkstate.Worker, changed bool) {
	current, wanted := t.Assignment.Workers, workersWanted(t.Topology)
	shunned := slots.shunnedBy(t)
	var held, lost []zkstate.Worker
	for _, w := range current {
		if dead[KeyOf(t.ID, w)] || slots.withdrawn(w, t.Topology.Shape) {
			lost = append(lost, w)
		} else if !slices.Contains(shunned, SlotOf(w)) {
			held = append(held, w)
		}
	}
	if len(held) == len(current) && len(held) > 0 {
		return nil, false
	}
	offer := slots.offer(t, held, nil, lost)
	kept, redealt, count := divide(held, slots, executorCount(t.Topology), wanted, offer.size())
	if count == 0 && len(lost) == 0 { // even a slot that keeps failing is better than none
		return nil, false
	}
	fresh := offer.take(count-len(kept)-len(redealt), slices.Concat(kept, redealt))
	dealt := deal(executorsOf(t.Topology), kept, slices.Concat(redealt, fresh), t.Assignment.Generation+1)
	workers := append(append([]zkstate.Worker{}, kept...), dealt...)
	slices.SortFunc(workers, func(a, b zkstate.Worker) int { return cmp.Compare(a.Executors[0].First, b.Executors[0].First) })
	return workers, true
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
	hands := make([][]graph.Range, len(open))
	for i, executor := range filter(executors, func(executor graph.Range) bool { return !taken[executor] }) {
		hands[i%len(hands)] = append(hands[i%len(hands)], executor)
	}
	for i, hand := range hands {
		if !slices.Equal(hand, open[i].Executors) {
			open[i].Executors, open[i].Generation = hand, generation
		}
	}
	return open
}

// Shortfall says why t has fewer workers than it asked for, or returns "".
func Shortfall(t zkstate.TopologyState, supervisors []zkstate.Supervisor) string {
	has, asked, platforms := len(t.Assignment.Workers), t.Topology.WantedWorkers, t.Topology.Platforms
	suitable := filter(supervisors, func(s zkstate.Supervisor) bool { return hasPlatform(s, platforms) })
	var reason string
	switch {
	case has >= asked || t.Topology.Status == zkstate.Killed || t.Topology.Status == zkstate.Rebalancing:
		return ""
	case has == executorCount(t.Topology):
		return fmt.Sprintf("running on %d of %d workers: it has no more executors than that", has, asked)
	case len(supervisors) == 0:
		reason = "no supervisor is running"
	case t.Topology.Origin != nil && NoneKeepsState(supervisors):
		reason = NoStateRoute
	case t.Topology.Origin != nil && len(filter(suitable, keepsState)) < len(suitable):
		reason = "too few slots are free on supervisors that can keep checkpoints, which those of the first release cannot"
	case len(t.Topology.Blobs) > 0 && len(filter(suitable, fetchesBlobs)) < len(suitable):
		reason = "too few slots are free on supervisors that can fetch blobs, which those of the first release cannot"
	case len(suitable) < len(supervisors):
		reason = "too few slots are free on supervisors that run " + strings.Join(platforms, " or ")
	case needsOneBuild(t.Topology) && haveSeveralBuilds(supervisors):
		reason = "too few slots are free on supervisors that run one build of Gale, which a topology without Go code needs"
	default:
		reason = "too few slots are free"
	}
	if has == 0 {
		return fmt.Sprintf("waiting, with 0 of %d workers: %s; it starts when a slot appears", asked, reason)
	}
	return fmt.Sprintf("running on %d of %d workers: %s; it spreads out when more appear", has, asked, reason)
}

func workersWanted(t zkstate.Topology) int { return min(t.WantedWorkers, executorCount(t)) }

func executorCount(t zkstate.Topology) (count int) {
	for _, c := range t.Components {
		count += c.Executors
	}
	return count
}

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
