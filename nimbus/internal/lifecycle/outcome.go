package lifecycle

import (
	"errors"
	"fmt"

	"github.com/galestream/gale/zkstate"
)

// Knows reports whether a change of t, which may be nil, to a revision has been recorded.
func Knows(t *zkstate.TopologyState, revision int) bool {
	return t != nil && (t.Assignment.Revision == revision || awaits(*t, revision) || abandoned(*t, revision))
}

// Outcome reports whether a recorded change to a revision has ended, and why if it has failed. t is nil once removed.
func Outcome(t *zkstate.TopologyState, revision int) (ended bool, failure error) {
	switch {
	case t == nil || t.Topology.Status == zkstate.Killed:
		return true, errors.New("the topology was killed while it was being replaced")
	case abandoned(*t, revision):
		return true, rolledBack(t.Topology)
	case t.Assignment.Revision == revision:
		return !t.Topology.OnTrial(), nil
	case awaits(*t, revision):
		// During a trial the alternate is what ran before, so the change has succeeded and the next has come this far.
		return t.Topology.OnTrial(), nil
	}
	return true, fmt.Errorf("%s has been changed again since, by someone else", t.Topology.Name)
}

// Distributed reports whether the change that a user has just begun is past [zkstate.Distributing], and why if it has failed.
func Distributed(t *zkstate.TopologyState) (ended bool, failure error) {
	switch {
	case t == nil || t.Topology.Status == zkstate.Killed:
		return true, errors.New("the topology was killed meanwhile")
	case t.Topology.Abandoned != nil:
		return true, rolledBack(t.Topology)
	}
	return t.Topology.Change == nil || t.Topology.Change.Stage != zkstate.Distributing, nil
}

func rolledBack(t zkstate.Topology) error {
	return fmt.Errorf("%s was rolled back, and keeps its former code and settings: %s", t.Name, t.Abandoned.Reason)
}

func awaits(t zkstate.TopologyState, revision int) bool {
	return t.Assignment.Alternate != nil && t.Assignment.Alternate.Revision == revision
}

func abandoned(t zkstate.TopologyState, revision int) bool {
	return t.Topology.Abandoned != nil && t.Topology.Abandoned.Revision == revision
}
