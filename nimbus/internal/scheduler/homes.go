package scheduler

import (
	"slices"

	"github.com/galestream/gale/zkstate"
)

// homesOf returns the hosts that should have a checkpointed topology's files. They are in the order of the workers
// that wrote them.
func homesOf(t zkstate.TopologyState) []string {
	if t.Topology.Origin == nil {
		return nil
	}
	var homes []string
	for _, w := range t.Assignment.Workers {
		homes = append(homes, w.Host)
	}
	return append(homes, t.Assignment.Homes...)
}

// inOrderOfHomes puts a slot at each place whose home is its host. Executors are dealt by place, so while a topology
// keeps its shape, each then returns to its files.
func inOrderOfHomes(slots []zkstate.Worker, homes []string) []zkstate.Worker {
	ordered := make([]zkstate.Worker, len(slots))
	rest := slices.Clone(slots)
	var unfilled []int
	for place := range ordered {
		i := slices.IndexFunc(rest, func(w zkstate.Worker) bool { return place < len(homes) && w.Host == homes[place] })
		if i < 0 {
			unfilled = append(unfilled, place)
			continue
		}
		ordered[place] = rest[i]
		rest = slices.Delete(rest, i, i+1)
	}
	for i, place := range unfilled {
		ordered[place] = rest[i]
	}
	return ordered
}

// distance is 0 for a host that has some of the topology's files, and otherwise 1.
func (o offer) distance(n *node) int {
	if slices.Contains(o.homes, n.Host) {
		return 0
	}
	return 1
}

// NoStateRoute says why supervisors that are too old cannot run a checkpointed topology.
const NoStateRoute = "no supervisor can keep checkpoints, so upgrade them to this release of Gale"

// NoneKeepsState reports whether there are supervisors, and all are too old for a checkpointed topology.
func NoneKeepsState(supervisors []zkstate.Supervisor) bool {
	return len(supervisors) > 0 && !slices.ContainsFunc(supervisors, keepsState)
}

func keepsState(s zkstate.Supervisor) bool { return s.StateRoute > 0 }
