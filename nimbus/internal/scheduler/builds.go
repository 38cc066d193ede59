package scheduler

import (
	"slices"

	"github.com/galestream/gale/zkstate"
)

// needsOneBuild reports whether the supervisors' own executable is t's worker. The links between workers have no
// versions, so all the supervisors of such a topology must run one build.
func needsOneBuild(t zkstate.Topology) bool { return len(t.Platforms) == 0 }

// straddlesBuilds reports whether t must be placed afresh because one of its supervisors has been upgraded: the next
// worker that starts there might not understand its peers.
func straddlesBuilds(t zkstate.TopologyState, supervisors []zkstate.Supervisor) bool {
	if !needsOneBuild(t.Topology) || len(t.Assignment.Workers) < 2 {
		return false
	}
	return slices.ContainsFunc(t.Assignment.Workers, func(w zkstate.Worker) bool {
		return slices.ContainsFunc(supervisors, func(s zkstate.Supervisor) bool { return s.ID == w.SupervisorID && s.Build != w.Build })
	})
}

// ofOneBuild narrows an offer to the build of the workers that stay, or else to the best one.
func (o offer) ofOneBuild(staying []zkstate.Worker, wanted int) offer {
	var build string
	if len(staying) > 0 {
		build = staying[0].Build
	} else {
		build = o.bestBuild(wanted)
	}
	o.nodes = filter(o.nodes, func(n *node) bool { return n.Build == build })
	o.build = build
	return o
}

// bestBuild has the most of the wanted slots. Among equals it is that of the supervisor that started last, which during
// an upgrade is the one that will stay.
func (o offer) bestBuild(wanted int) (best string) {
	slots := map[string]int{}
	for _, n := range o.nodes {
		slots[n.Build] = min(wanted, slots[n.Build]+len(n.free)+len(n.suspect))
	}
	most := 0
	for _, n := range o.nodes { // newest first
		if slots[n.Build] > most {
			best, most = n.Build, slots[n.Build]
		}
	}
	return best
}

func haveSeveralBuilds(supervisors []zkstate.Supervisor) bool {
	return slices.ContainsFunc(supervisors, func(s zkstate.Supervisor) bool { return s.Build != supervisors[0].Build })
}
