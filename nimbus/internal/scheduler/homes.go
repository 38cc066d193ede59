package scheduler

import (
	"slices"

	"github.com/galestream/gale/internal/vault"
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

// liveHomesOf is [homesOf], but for a worker whose machine is gone or out of service it has the host that its second
// copies went to. That follows from the rule by which workers choose it, so no manifest is read. It is only a good guess.
func (p *pool) liveHomesOf(t zkstate.TopologyState) []string {
	homes := homesOf(t)
	if len(homes) == 0 {
		return nil
	}
	heirs := map[string]string{}
	for i, w := range t.Assignment.Workers {
		if p.hasSupervisor(w) && !p.isOutOfService(w) {
			continue
		}
		if heirs[w.SupervisorID] == "" {
			heirs[w.SupervisorID] = p.heirOf(w, t.Topology.Name)
		}
		homes[i] = heirs[w.SupervisorID]
	}
	return homes
}

func (p *pool) heirOf(w zkstate.Worker, name string) (host string) {
	var peers []vault.Peer
	for _, s := range filter(p.cluster.Supervisors, keepsState) {
		peers = append(peers, s.StatePeer())
	}
	partners := vault.Partners(vault.Peer{ID: w.SupervisorID, Host: w.Host}, peers, vault.State{Name: name})
	if len(partners) == 0 {
		return w.Host
	}
	return partners[0].Host
}

// inOrderOfHomes puts a slot at each place whose home is its host. Executors are dealt by place, so while a topology
// keeps its shape, each then returns to its files.
func inOrderOfHomes(slots []zkstate.Worker, homes []string) []zkstate.Worker {
	byHost := map[string][]int{}
	for i, w := range slots {
		byHost[w.Host] = append(byHost[w.Host], i)
	}
	ordered, isUsed := make([]zkstate.Worker, len(slots)), make([]bool, len(slots))
	var unfilled []int
	for place := range ordered {
		if place >= len(homes) || len(byHost[homes[place]]) == 0 {
			unfilled = append(unfilled, place)
			continue
		}
		atHome := byHost[homes[place]]
		ordered[place], isUsed[atHome[0]] = slots[atHome[0]], true
		byHost[homes[place]] = atHome[1:]
	}
	for i, w := range slots {
		if !isUsed[i] {
			ordered[unfilled[0]], unfilled = w, unfilled[1:]
		}
	}
	return ordered
}

// NoStateRoute says why supervisors that are too old cannot run a checkpointed topology.
const NoStateRoute = "no supervisor can keep checkpoints, so upgrade them to this release of Gale"

// NoneKeepsState reports whether there are supervisors, and all are too old for a checkpointed topology.
func NoneKeepsState(supervisors []zkstate.Supervisor) bool {
	return len(supervisors) > 0 && !slices.ContainsFunc(supervisors, keepsState)
}

func keepsState(s zkstate.Supervisor) bool { return s.StateRoute > 0 }
