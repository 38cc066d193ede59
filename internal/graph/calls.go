package graph

import "github.com/galestream/gale/internal/config"

// ServingCalls returns t's DRPC spouts, and all the bolts that come after them.
func (t *Topology) ServingCalls(paths Paths) map[string]bool {
	var spouts []string
	for _, c := range t.Components {
		if c.Spout && config.DRPCFunction.Get(c.Config) != "" {
			spouts = append(spouts, c.ID)
		}
	}
	serving := paths.Downstream(spouts...)
	for _, id := range spouts {
		serving[id] = true
	}
	return serving
}

// checkCallsStandApart keeps DRPC's requests away from all that a checkpoint covers. A request cannot be replayed, so a
// rollback would lose what it had done to state; and one that crashed a bolt with other input would force a rollback.
func (v *validator) checkCallsStandApart(t *Topology, components []Component) {
	const remedy = "to answer from state, mark it queryable, and call that with drpc.Call if need be"
	serving := t.ServingCalls(t.Paths())
	for _, c := range components {
		if !serving[c.ID] {
			continue
		}
		if c.HasState() || config.Buffers.Get(c.Config) {
			v.problem("%s gets DRPC requests, so it cannot keep state, which a request could roll back: %s", describe(c), remedy)
			continue
		}
		for _, in := range c.Inputs {
			if !serving[in.Source] {
				v.problem("%s gets DRPC requests, so in a checkpointed topology it cannot also read %.80q: give the requests a bolt of their own; %s",
					describe(c), in.Source, remedy)
			}
		}
	}
}
