package lifecycle

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/zkstate"
)

// A replacement is a checkpointed topology and its state, with new code on trial.
type replacement struct {
	t        *testing.T
	topology zkstate.TopologyState
	record   zkstate.StateRecord
}

func someState() zkstate.StateRecord {
	return zkstate.StateRecord{ID: "id", Lineage: "lineage", Committed: &manifest.Checkpoint{Number: 7}}
}

func tryReplacing(t *testing.T, origin *graph.Origin, fresh bool) *replacement {
	t.Helper()
	r := &replacement{t: t, record: someState()}
	r.topology.Topology = zkstate.Topology{Status: zkstate.Active, Shape: zkstate.Shape{Origin: &graph.Origin{}}}
	proposal := Proposal{Shape: zkstate.Shape{Origin: origin}, Revision: 1, Replace: true, Fresh: fresh}
	if fresh {
		proposal.Forgotten = []string{"forgotten"}
	}
	var err error
	r.topology, err = Rules{}.Begin(r.topology, proposal, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	r.advance(stats.Task{})
	if pins := r.record.Pins(); !r.topology.Topology.OnTrial() || len(pins) != 1 || pins[0].Number != 7 {
		t.Fatalf("the trial began with the pins %+v", pins)
	}
	return r
}

// advance ends the present stage, with a worker that reports these figures.
func (r *replacement) advance(figures stats.Task) {
	pulse := zkstate.Beat{Heartbeat: zkstate.Heartbeat{Stats: figures}}
	next := Rules{Launch: time.Minute}.Advance(r.topology, Facts{Over: true, Placement: []zkstate.Worker{{}}, Pulses: []zkstate.Beat{pulse}})
	if edit := StateEdit(r.topology, next); edit != nil {
		if err := edit(&r.record); err != nil {
			r.t.Fatal(err)
		}
	}
	r.topology = next
}

func TestARollbackFindsTheStateAsItWas(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		r := tryReplacing(t, &graph.Origin{}, fresh)
		if startsEmpty := r.record.Committed == nil; startsEmpty != fresh {
			t.Errorf("with fresh %v, the new code starts from %+v", fresh, r.record.Committed)
		}
		r.advance(stats.Task{StartError: "no such table"})
		r.record.Run = 0 // which only grows
		if r.topology.Topology.Abandoned == nil || !reflect.DeepEqual(r.record, someState()) {
			t.Errorf("with fresh %v, the rollback left %+v", fresh, r.record)
		}
	}
}

func TestATrialLastsWhileStateIsRestored(t *testing.T) {
	r := tryReplacing(t, &graph.Origin{}, false)
	r.advance(stats.Task{Checkpoints: &stats.Checkpoints{Restoring: true}})
	if !r.topology.Topology.OnTrial() {
		t.Fatal("the trial ended during a download")
	}
	r.advance(stats.Task{Started: true})
	if r.topology.Topology.Change != nil || !reflect.DeepEqual(r.record, someState()) {
		t.Errorf("a trial that was passed left %+v", r.record)
	}
}

func TestATrialEndsWhenItsRestoreStandsStill(t *testing.T) {
	r := tryReplacing(t, &graph.Origin{}, false)
	r.advance(stats.Task{Checkpoints: &stats.Checkpoints{Restoring: true, StillMillis: 45_000}})
	if pending := r.topology.Topology.Pending; pending == nil || pending.WaitSecs != 15 {
		t.Fatalf("after 45 s of a minute, the trial waits for %+v", pending)
	}
	r.advance(stats.Task{Checkpoints: &stats.Checkpoints{Restoring: true, StillMillis: 60_000}})
	if abandoned := r.topology.Topology.Abandoned; abandoned == nil || !strings.Contains(abandoned.Reason, "made no progress") {
		t.Errorf("after a minute, the outcome is %+v", abandoned)
	}
}

func TestATrackedSuccessorLeavesNoStateBehind(t *testing.T) {
	r := tryReplacing(t, nil, true)
	if r.record.IsDropped("id") {
		t.Fatal("the files were dropped before the trial had ended")
	}
	r.advance(stats.Task{Started: true})
	if r.record.Committed != nil || !r.record.IsDropped("id") {
		t.Errorf("it left %+v", r.record)
	}
}

func TestAFreshStartKeepsTheLineageOfItsTrial(t *testing.T) {
	r := tryReplacing(t, &graph.Origin{}, true)
	onTrial := r.record
	if onTrial.Lineage == someState().Lineage || !onTrial.Fresh {
		t.Fatalf("the trial began with %+v", onTrial)
	}
	r.advance(stats.Task{Started: true})
	if r.record.Lineage != onTrial.Lineage || !r.record.Fresh {
		t.Errorf("the trial had %+v, and left %+v", onTrial, r.record)
	}
}

func TestAFreshStartDropsForgottenStateOnlyIfItPassesItsTrial(t *testing.T) {
	for _, passes := range []bool{false, true} {
		r := tryReplacing(t, &graph.Origin{}, true)
		r.advance(stats.Task{Started: passes})
		if r.record.IsDropped("forgotten") != passes {
			t.Errorf("a trial that passed (%v) dropped %q", passes, r.record.Dropped)
		}
	}
}
