package autoscale

import (
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
)

// Advise words a step for the operator of the topology t, which is called name.
func Advise(step scaling.Step, t *graph.Topology, name string) *scaling.Advice {
	advice := &scaling.Advice{Step: step, Command: step.Command(name)}
	if t.Checkpointed() {
		return advice
	}
	advice.Caution = "The workers restart, so what spouts and bolts hold only in memory is lost."
	isFirstSplit := func(c scaling.Change) bool { return c.From == 1 && c.To > 1 }
	if i := slices.IndexFunc(step.Changes, isFirstSplit); i >= 0 {
		advice.Caution += fmt.Sprintf(" No task of %s will see every tuple, as its one task does now.", step.Changes[i].Component)
	}
	return advice
}
