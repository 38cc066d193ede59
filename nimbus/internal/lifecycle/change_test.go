package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/zkstate"
)

// workerOn returns the one worker of a topology.
func workerOn(host string, generation int64) []zkstate.Worker {
	return []zkstate.Worker{{SupervisorID: host, Host: host, Port: 1, Generation: generation, Executors: []graph.Range{{First: 1, Last: 1}}}}
}

func running(host string, generation int64) zkstate.TopologyState {
	return zkstate.TopologyState{
		ID: "t", Topology: zkstate.Topology{Name: "t", Status: zkstate.Active, Shape: zkstate.Shape{WantedWorkers: 1}},
		Assignment: zkstate.Assignment{Generation: generation, Workers: workerOn(host, generation)},
	}
}

// failing is a supervisor's report of its worker.
func failing(host string, generation int64, count int) []zkstate.Supervisor {
	failure := zkstate.Failure{TopologyID: "t", Generation: generation, Count: count, Problem: "it crashed"}
	return []zkstate.Supervisor{{ID: host, Progress: zkstate.Progress{Failing: map[int]zkstate.Failure{1: failure}}}}
}

func TestTheStagesOfAReplace(t *testing.T) {
	type step func(*Facts)
	progress := func(p zkstate.Progress) step {
		return func(f *Facts) { f.Supervisors = []zkstate.Supervisor{{ID: "a", Progress: p}} }
	}
	late := func(s step) step { return func(f *Facts) { s(f); f.Waited = 5 * second } }
	var (
		nothing   step = func(*Facts) {}
		over      step = func(f *Facts) { f.Over = true }
		noSlots   step = func(f *Facts) { f.Over, f.Placement = true, nil }
		started   step = func(f *Facts) { f.Pulses[0].Stats.Started = true }
		unopened  step = func(f *Facts) { f.Pulses[0].Stats.StartError = "no such table" }
		crashing  step = func(f *Facts) { f.Supervisors = failing("a", 2, 2) }
		oldCrash  step = func(f *Facts) { f.Supervisors = failing("a", 1, 2) }
		fetched        = progress(zkstate.Progress{Fetched: []string{"t-r7"}})
		unfetched      = progress(zkstate.Progress{Unfetched: map[string]string{"t-r7": "the disk is full"}})
	)
	// want is the status, stage, revision, wanted workers and generation.
	for name, test := range map[string]struct {
		steps        []step
		want, reason string
	}{
		"it waits for the files":           {[]step{late(nothing)}, "ACTIVE distributing 0 1 1", ""},
		"a fetch may fail at first":        {[]step{unfetched}, "ACTIVE distributing 0 1 1", ""},
		"but not for long":                 {[]step{late(unfetched)}, "ACTIVE - 0 1 1", "the disk is full"},
		"nor hang":                         {[]step{over}, "ACTIVE - 0 1 1", "within 2m0s"},
		"it waits for the drain":           {[]step{fetched, late(nothing)}, "REBALANCING draining 0 1 1", ""},
		"it never swaps for no slot":       {[]step{fetched, noSlots}, "ACTIVE - 0 1 1", "has a slot"},
		"it waits for a slow start":        {[]step{fetched, over, late(nothing)}, "REBALANCING trying 7 2 2", ""},
		"a start may fail at first":        {[]step{fetched, over, unopened, crashing, started}, "ACTIVE - 7 2 2", ""},
		"an old worker's crash is ignored": {[]step{fetched, over, late(oldCrash)}, "REBALANCING trying 7 2 2", ""},
		"a failed Open rolls back":         {[]step{fetched, over, late(unopened)}, "ACTIVE - 0 1 3", "no such table"},
		"a crash rolls back":               {[]step{fetched, over, late(crashing)}, "ACTIVE - 0 1 3", "on a:1, it crashed"},
		"a hang rolls back":                {[]step{fetched, over, over}, "ACTIVE - 0 1 3", "did not start all its tasks"},
	} {
		rules := Rules{Launch: 2 * time.Minute, Tolerance: 5 * second}
		state, err := rules.Begin(running("a", 1), Proposal{Shape: zkstate.Shape{WantedWorkers: 2}, Revision: 7, DistributeFirst: true}, start)
		if err != nil {
			t.Fatal(err)
		}
		for _, alter := range test.steps {
			facts := Facts{
				Now: start, Placement: workerOn("a", state.Assignment.Generation+1),
				Supervisors: []zkstate.Supervisor{{ID: "a"}}, Pulses: make([]zkstate.Beat, 1),
			}
			alter(&facts)
			state = rules.Advance(state, facts)
		}
		stage := zkstate.Stage("-")
		if change := state.Topology.Change; change != nil {
			stage = change.Stage
		}
		got := fmt.Sprintf("%s %s %d %d %d", state.Topology.Status, stage, state.Assignment.Revision, state.Topology.WantedWorkers, state.Assignment.Generation)
		ended, failure := Outcome(&state, 7)
		if got != test.want || ended != (stage == "-") || (failure != nil) != (test.reason != "") || !strings.Contains(fmt.Sprint(failure), test.reason) {
			t.Errorf("%s: got %q, %v and %v; want %q and %q", name, got, ended, failure, test.want, test.reason)
		}
	}
}

func TestSlotsAreBlamedUntilMovingHasNotHelped(t *testing.T) {
	var blame Blame
	for i, step := range []struct {
		at             time.Duration
		host           string
		count, shunned int
	}{
		{0, "a", 9, 0}, // a report that may be old
		{0, "a", 9, 0},
		{0, "a", 10, 1},
		{0, "b", 2, 1},
		{0, "b", failuresToMove - 1, 1},
		{0, "b", failuresToMove, 2},
		{0, "c", 2, 2},
		{0, "c", failuresToMove, 0}, // so it is the code
		{second, "c", 6, 0},
		{Forgiveness, "c", 7, 0}, // which still fails
		{2 * Forgiveness, "c", 7, 0},
		{2 * Forgiveness, "c", 8, 1},
		{3 * Forgiveness, "d", 0, 0},
	} {
		blame.Observe(step.at, running(step.host, 1), failing(step.host, 1, step.count))
		if len(blame.Shunned) != step.shunned {
			t.Fatalf("after step %d, %+v, it shuns %v", i, step, blame.Shunned)
		}
	}
}

func TestAMoveThatHelpedIsNotHeldAgainstTheCode(t *testing.T) {
	var blame Blame
	for i, host := range []string{"a", "b", "c", "d"} {
		for _, count := range []int{2, failuresToMove} {
			blame.Observe(time.Duration(i)*curedAfter, running(host, 1), failing(host, 1, count))
		}
		if len(blame.Shunned) != i+1 {
			t.Fatalf("after %s failed, it shuns %v", host, blame.Shunned)
		}
	}
}
