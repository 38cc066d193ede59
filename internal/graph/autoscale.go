package graph

import (
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/config"
)

// checkBounds refuses bounds for the autoscaler that no size could meet.
func (v *validator) checkBounds(components []Component) {
	v.checkBound("the topology", v.conf, config.AutoscaleMinWorkers, config.AutoscaleMaxWorkers)
	v.checkBound("the topology", v.conf, config.AutoscaleMinTasks, config.AutoscaleMaxTasks)
	for _, c := range components {
		if c.Config[config.AutoscaleMinTasks.Name] != nil && c.Config[config.AutoscaleMaxTasks.Name] != nil {
			v.checkBound(describe(c), c.Config, config.AutoscaleMinTasks, config.AutoscaleMaxTasks)
		}
	}
}

func (v *validator) checkBound(who string, conf config.Config, lower, upper config.Key[int]) {
	most, isBounded := upper.Lookup(conf)
	if least := lower.Get(conf); isBounded && least > most {
		v.problem("%s has %s %d, which is above %s %d: change one", who, lower.Name, least, upper.Name, most)
	}
}

// AutoscaleDoubts warns of what a topology that sizes itself may lose without its user being there.
func AutoscaleDoubts(t *Topology, conf config.Config) []string {
	if !config.Autoscale.Get(conf) {
		return nil
	}
	var doubts, spouts []string
	if !t.Checkpointed() {
		doubts = append(doubts, fmt.Sprintf("%s restarts the workers at each step, and this topology keeps no state, so what its spouts and bolts "+
			"hold only in memory is lost then. Give Tasks(1) to a bolt that must see every tuple", config.Autoscale.Name))
	}
	for _, c := range t.sorted() {
		servesCalls := config.DRPCFunction.Get(c.Config) != "" // a call is never emitted again
		if t.Checkpointed() && c.Spout && !c.HasState() && !servesCalls {
			spouts = append(spouts, describe(c))
		}
	}
	if len(spouts) > 0 {
		doubts = append(doubts, fmt.Sprintf("%s restarts the workers at each step, and no position is kept in state by %s: what a spout "+
			"emits again after a restart counts twice", config.Autoscale.Name, strings.Join(spouts, " or ")))
	}
	return doubts
}
