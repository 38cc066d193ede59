package topology

import (
	"slices"

	"github.com/galestream/gale/internal/flow"
)

// Downstream returns the ids of the bolts that the task's tuples can reach, directly or through other bolts.
func (t *Task) Downstream() (bolts []string) {
	senders := []*flow.Component{t.component()}
	for i := 0; i < len(senders); i++ {
		for _, bolt := range t.surroundings().Layout.Components {
			if senders[i].Feeds(bolt) && !slices.Contains(bolts, bolt.ID) {
				bolts = append(bolts, bolt.ID)
				senders = append(senders, bolt)
			}
		}
	}
	return bolts
}
