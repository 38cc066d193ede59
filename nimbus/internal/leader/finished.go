package leader

import (
	"slices"

	"github.com/galestream/gale/zkstate"
)

// noteFinished records the jobs whose coordinators say that they have finished.
func (t *Term) noteFinished(cluster *zkstate.Cluster, pulses map[string][]zkstate.Beat) {
	saysFinished := func(pulse zkstate.Beat) bool {
		return pulse.Stats.Checkpoints != nil && pulse.Stats.Checkpoints.Finished
	}
	generations := map[string]int64{}
	for _, topology := range cluster.Topologies {
		if slices.ContainsFunc(pulses[topology.ID], saysFinished) {
			generations[topology.ID] = topology.Assignment.Generation
		}
	}
	t.finished.Store(generations)
}

// HasFinished reports whether all a topology's spouts have ended, and its sinks have delivered. It does not wait for a pass.
//
// It is false during a change, and while a worker is silent: the spouts are then opened again, and may find more input.
func (t *Term) HasFinished(topology zkstate.TopologyState) bool {
	generations, _ := t.finished.Load().(map[string]int64)
	generation, hasFinished := generations[topology.ID]
	if !hasFinished || generation != topology.Assignment.Generation {
		return false
	}
	isChanging := topology.Topology.Change != nil || topology.Topology.Status == zkstate.Rebalancing
	isSilent := func(w zkstate.Worker) bool { return t.IsOverdue(topology.ID, w) }
	return !isChanging && !slices.ContainsFunc(topology.Assignment.Workers, isSilent)
}
