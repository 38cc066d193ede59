package lifecycle

import (
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/zkstate"
)

// scalingAfter returns the autoscaler's record once a proposal has begun. After a user's change, the last step can no longer
// be judged, what did not help before may help now, and the sizes that the user has set are the user's.
func scalingAfter(t zkstate.Topology, p Proposal) scaling.Record {
	switch {
	case p.Scaling != nil:
		return *p.Scaling
	case p.Automatic:
		return t.Scaling
	}
	record := t.Scaling.Settled(scaling.Superseded, "A user changed the topology before it had been measured.")
	record.Bans, record.UsersTasks = nil, nil
	if p.Shape.WantedWorkers != t.WantedWorkers {
		record.UsersWorkers = 0
	}
	present := map[string]int{}
	for _, c := range t.Components {
		present[c.ID] = c.Tasks.Len()
	}
	for _, c := range p.Shape.Components {
		users := t.Scaling.UsersTasks[c.ID]
		if users == 0 || c.Tasks.Len() != present[c.ID] {
			continue
		}
		if record.UsersTasks == nil {
			record.UsersTasks = map[string]int{}
		}
		record.UsersTasks[c.ID] = users
	}
	return record
}
