package lifecycle

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/zkstate"
)

func TestAUsersChangeOverridesTheAutoscaler(t *testing.T) {
	running := zkstate.TopologyState{Topology: zkstate.Topology{Status: zkstate.Active, Scaling: scaling.Record{
		Decisions: []scaling.Decision{{Outcome: scaling.Pending}}, Bans: []scaling.Ban{{Component: "a"}},
		UsersTasks: map[string]int{"a": 1, "b": 1}, UsersWorkers: 1,
	}}}
	running.Topology.Components = []zkstate.Component{{ID: "a", Tasks: graph.Range{First: 1, Last: 4}}, {ID: "b", Tasks: graph.Range{First: 5, Last: 8}}}
	proposal := Unchanged(running)
	proposal.Shape.Components = []zkstate.Component{{ID: "a", Tasks: graph.Range{First: 1, Last: 2}}, {ID: "b", Tasks: graph.Range{First: 3, Last: 6}}}
	next, err := Rules{}.Begin(running, proposal, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	got := next.Topology.Scaling
	want := scaling.Record{
		Decisions:  []scaling.Decision{{Outcome: scaling.Superseded, Result: got.Decisions[0].Result}},
		UsersTasks: map[string]int{"b": 1}, UsersWorkers: 1,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestATopologyCanBeDeactivatedInAStepOfTheAutoscaler(t *testing.T) {
	running := zkstate.TopologyState{Topology: zkstate.Topology{Status: zkstate.Active}}
	next, err := Rules{}.Begin(running, Proposal{Scaling: &scaling.Record{}}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	paused, err := SetActive(next.Topology, false)
	if err != nil || paused.Status != zkstate.Rebalancing || paused.Change.Resume != zkstate.Inactive {
		t.Errorf("got %+v, %v", paused, err)
	}
}
