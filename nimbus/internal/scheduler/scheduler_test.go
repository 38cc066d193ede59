package scheduler

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/zkstate"
)

const platform = "linux/amd64"

// even is the default scheduler.
var even Policy

func supervisor(id string, slots int) zkstate.Supervisor {
	s := zkstate.Supervisor{ID: id, Host: id, Platform: platform}
	for port := range slots {
		s.Ports = append(s.Ports, port+1)
	}
	return s
}

// topology has a component for each size, with one task to an executor.
func topology(id string, workers int, sizes ...int) zkstate.TopologyState {
	t := zkstate.Topology{Status: zkstate.Active, Shape: zkstate.Shape{WantedWorkers: workers, Platforms: []string{platform}}}
	next := 1
	for _, size := range sizes {
		t.Components = append(t.Components, zkstate.Component{Tasks: graph.Range{First: next, Last: next + size - 1}, Executors: size})
		next += size
	}
	return zkstate.TopologyState{ID: id, Topology: t}
}

// apply plans and applies the plan or, if that is empty, lets topologies spread out. It reports whether that changed anything.
func apply(cluster *zkstate.Cluster, dead map[WorkerKey]bool) bool {
	return applyUnder(even, cluster, dead)
}

func applyUnder(policy Policy, cluster *zkstate.Cluster, dead map[WorkerKey]bool) bool {
	changes := policy.Plan(cluster, dead, nil)
	for id, assignment := range changes {
		cluster.ByID(id).Assignment = assignment
	}
	if len(changes) > 0 {
		return true
	}
	_, couldGrow := policy.Afresh(cluster, nil)
	for _, id := range couldGrow {
		change(cluster.ByID(id))
	}
	placements, _ := policy.Afresh(cluster, nil)
	for id, placement := range placements {
		t := cluster.ByID(id)
		t.Topology.Change, t.Assignment = nil, zkstate.Assignment{Generation: t.Assignment.Generation + 1, Workers: placement.Workers}
	}
	return len(placements) > 0
}

// change gives t a change that keeps its shape.
func change(t *zkstate.TopologyState) {
	t.Topology.Change, t.Assignment.Alternate = &zkstate.Change{Alternate: t.Topology.Shape}, new(zkstate.Alternate)
}

// show gives each worker as supervisor, port, @generation and its executors' first tasks.
func show(t zkstate.TopologyState) string {
	var workers []string
	for _, w := range t.Assignment.Workers {
		var tasks []int
		for _, executor := range w.Executors {
			tasks = append(tasks, executor.First)
		}
		workers = append(workers, fmt.Sprintf("%s%d@%d%v", w.SupervisorID, w.Port, w.Generation, tasks))
	}
	return strings.Join(workers, " ")
}

func TestPlanAfterAChange(t *testing.T) {
	a, b, c := supervisor("a", 2), supervisor("b", 1), supervisor("c", 1)
	onArm, moved, renamed := c, b, b
	onArm.Platform, moved.Ports, renamed.ID, renamed.Started = "linux/arm64", []int{9}, "B", time.Unix(1, 0)
	type supervisors = []zkstate.Supervisor
	for name, test := range map[string]struct {
		before, after supervisors
		dead          string
		want          string
	}{
		"spreads over supervisors":          {nil, supervisors{supervisor("a", 4), b, c}, "", "a1@1[1 4] b1@1[2 5] c1@1[3 6]"},
		"runs on the slots there are":       {nil, supervisors{a}, "", "a1@1[1 3 5] a2@1[2 4 6]"},
		"passes over other platforms":       {nil, supervisors{b, onArm}, "", "b1@1[1 2 3 4 5 6]"},
		"spreads out when slots appear":     {supervisors{b}, supervisors{a, b}, "", "a1@2[1 4] b1@2[2 5] a2@2[3 6]"},
		"leaves a full topology alone":      {supervisors{a, b}, supervisors{a, b, c}, "", "a1@1[1 4] b1@1[2 5] a2@1[3 6]"},
		"keeps workers without supervisors": {supervisors{a, b}, supervisors{c}, "", "a1@1[1 4] b1@1[2 5] a2@1[3 6]"},
		"moves only the dead worker":        {supervisors{a, b}, supervisors{a, b, c}, "b", "a1@1[1 4] c1@2[2 5] a2@1[3 6]"},
		"restarts in place as a last means": {supervisors{a, b}, supervisors{a, b}, "b", "a1@1[1 4] b1@2[2 5] a2@1[3 6]"},
		"shrinks when a machine is lost":    {supervisors{a, b}, supervisors{a}, "b", "a1@2[1 3 5] a2@2[2 4 6]"},
		"waits when all are lost":           {supervisors{b}, nil, "b", ""},
		"follows a changed port":            {supervisors{a, b}, supervisors{a, moved}, "", "a1@1[1 4] b9@2[2 5] a2@1[3 6]"},
		"books a host's port once":          {nil, supervisors{b, renamed}, "", "B1@1[1 2 3 4 5 6]"},
		"does not move for no gain":         {supervisors{b}, supervisors{c}, "", "b1@1[1 2 3 4 5 6]"},
		"gives up what cannot restart":      {supervisors{b}, supervisors{a}, "", "a1@2[1 3 5] a2@2[2 4 6]"},
	} {
		cluster := &zkstate.Cluster{Supervisors: test.before, Topologies: []zkstate.TopologyState{topology("t", 3, 1, 2, 3)}}
		apply(cluster, nil)
		cluster.Supervisors = test.after
		dead := map[WorkerKey]bool{}
		for _, w := range cluster.Topologies[0].Assignment.Workers {
			dead[KeyOf("t", w)] = w.SupervisorID == test.dead
		}
		apply(cluster, dead)
		if got := show(cluster.Topologies[0]); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestANewSlotGoesToATopologyThatDoesNotRunButNotToAKilledOne(t *testing.T) {
	cluster := &zkstate.Cluster{
		Supervisors: []zkstate.Supervisor{supervisor("a", 1)},
		Topologies:  []zkstate.TopologyState{topology("short", 2, 2), topology("killed", 1, 1), topology("waiting", 1, 1)},
	}
	cluster.Topologies[1].Topology.Status = zkstate.Killed
	apply(cluster, nil)
	cluster.Supervisors = append(cluster.Supervisors, supervisor("b", 1))
	if changes := even.Plan(cluster, nil, nil); len(changes) != 1 || len(changes["waiting"].Workers) != 1 {
		t.Errorf("the plan is %+v", changes)
	}
}

func TestATopologyLeavesASlotThatItShuns(t *testing.T) {
	type supervisors = []zkstate.Supervisor
	a, b, c := supervisor("a", 1), supervisor("b", 1), supervisor("c", 1)
	for name, test := range map[string]struct {
		before, after supervisors
		want          string
	}{
		"for another machine":    {supervisors{a, b}, supervisors{supervisor("a", 9), supervisor("b", 2)}, "b2@2[1] b1@1[2]"},
		"for another port":       {supervisors{a, b}, supervisors{supervisor("a", 2), b}, "a2@2[1] b1@1[2]"},
		"for a free slot":        {supervisors{a, b}, supervisors{a, b, c}, "c1@2[1] b1@1[2]"},
		"for its other workers":  {supervisors{a, b}, supervisors{a, b}, "b1@2[1 2]"},
		"unless it has no other": {supervisors{a}, supervisors{a}, "a1@1[1 2]"},
	} {
		cluster := &zkstate.Cluster{Supervisors: test.before, Topologies: []zkstate.TopologyState{topology("t", 2, 2)}}
		apply(cluster, nil)
		cluster.Supervisors = test.after
		shunned := Shunned{"t": {{"a", 1}}}
		if assignment, changed := even.Plan(cluster, nil, shunned)["t"]; changed {
			cluster.Topologies[0].Assignment = assignment
		}
		_, couldGrow := even.Afresh(cluster, shunned)
		if got := show(cluster.Topologies[0]); got != test.want || len(couldGrow) > 0 || len(even.Plan(cluster, nil, shunned)) > 0 {
			t.Errorf("%s: got %q, want %q and then rest", name, got, test.want)
		}
	}
}

func TestAChangeRenewsEveryWorkerAndComesBeforeSpreadingOut(t *testing.T) {
	cluster := &zkstate.Cluster{
		Supervisors: []zkstate.Supervisor{supervisor("a", 1)},
		Topologies:  []zkstate.TopologyState{topology("short", 2, 2), topology("changing", 1, 2)},
	}
	apply(cluster, nil)
	cluster.Supervisors = append(cluster.Supervisors, supervisor("b", 1))
	apply(cluster, nil)
	cluster.Supervisors = append(cluster.Supervisors, supervisor("c", 1))
	changing := cluster.ByID("changing")
	change(changing)
	for workers, want := range map[int]string{1: "b1@2[1 2]", 2: "b1@2[1] c1@2[2]"} {
		changing.Topology.Change.Alternate.WantedWorkers = workers
		placements, couldGrow := even.Afresh(cluster, nil)
		got := show(zkstate.TopologyState{Assignment: zkstate.Assignment{Workers: placements["changing"].Workers}})
		if got != want || len(couldGrow) != 2-workers {
			t.Errorf("got %q, want %q; and %q could grow", got, want, couldGrow)
		}
	}
}

func TestShortfallGivesTheReason(t *testing.T) {
	onArm := supervisor("arm", 4)
	onArm.Platform = "linux/arm64"
	for _, test := range []struct {
		workers     int
		supervisors []zkstate.Supervisor
		want        string
	}{
		{2, []zkstate.Supervisor{supervisor("a", 2)}, ""},
		{2, nil, "0 of 2 workers: no supervisor"},
		{2, []zkstate.Supervisor{supervisor("a", 1)}, "1 of 2 workers: too few slots are free;"},
		{2, []zkstate.Supervisor{onArm}, "supervisors that run linux/amd64"},
		{9, []zkstate.Supervisor{supervisor("a", 9)}, "3 of 9 workers: it has no more executors"},
	} {
		cluster := &zkstate.Cluster{Supervisors: test.supervisors, Topologies: []zkstate.TopologyState{topology("t", test.workers, 3)}}
		apply(cluster, nil)
		if got := even.Shortfall(cluster.Topologies[0], cluster); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestAFreshPlacementIsEven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		cluster := &zkstate.Cluster{Topologies: []zkstate.TopologyState{randomTopology(random, "t")}}
		perSupervisor := map[string]int{}
		for i := range 1 + random.IntN(5) {
			cluster.Supervisors = append(cluster.Supervisors, supervisor(fmt.Sprint(i), 8+random.IntN(4)))
			perSupervisor[fmt.Sprint(i)] = 0
		}
		apply(cluster, nil)
		state := cluster.Topologies[0]
		for _, c := range state.Topology.Components {
			perWorker := map[int]int{}
			for i, w := range state.Assignment.Workers {
				perWorker[i] = len(filter(w.Executors, func(e graph.Range) bool { return c.Tasks.Contains(e.First) }))
			}
			wantEven(t, "a component", perWorker, state)
		}
		for _, w := range state.Assignment.Workers {
			perSupervisor[w.SupervisorID]++
		}
		wantEven(t, "the use of supervisors", perSupervisor, state)
	}
}

func wantEven[K comparable](t *testing.T, what string, counts map[K]int, state zkstate.TopologyState) {
	t.Helper()
	for _, a := range counts {
		for _, b := range counts {
			if a > b+1 {
				t.Fatalf("%s is uneven: %s", what, show(state))
			}
		}
	}
}

func randomTopology(random *rand.Rand, id string) zkstate.TopologyState {
	t := topology(id, 1+random.IntN(8), 1+random.IntN(3), 1+random.IntN(12), 1+random.IntN(6))
	for i, c := range t.Topology.Components {
		t.Topology.Components[i].Executors = 1 + random.IntN(c.Executors)
	}
	return t
}

// disturb makes one random change, and returns the workers that have died.
func disturb(random *rand.Rand, cluster *zkstate.Cluster, step int) map[WorkerKey]bool {
	dead := map[WorkerKey]bool{}
	id := fmt.Sprint(random.IntN(6))
	switch random.IntN(6) {
	case 0:
		cluster.Topologies = append(cluster.Topologies, randomTopology(random, fmt.Sprint(step)))
		cluster.Topologies = cluster.Topologies[max(0, len(cluster.Topologies)-3):]
	case 1:
		cluster.Supervisors = filter(cluster.Supervisors, func(s zkstate.Supervisor) bool { return s.ID != id })
	case 2, 3:
		cluster.Supervisors = filter(cluster.Supervisors, func(s zkstate.Supervisor) bool { return s.ID != id })
		s := supervisor(id, random.IntN(6))
		if random.IntN(8) == 0 {
			s.Platform = "linux/arm64"
		}
		cluster.Supervisors = append(cluster.Supervisors, s)
	default:
		for _, t := range cluster.Topologies {
			for _, w := range t.Assignment.Workers {
				dead[KeyOf(t.ID, w)] = w.SupervisorID == id || random.IntN(10) == 0
			}
		}
	}
	return dead
}

func TestEveryPlanIsSoundAndTheClusterComesToRest(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, cluster := rand.New(rand.NewPCG(seed, 0)), new(zkstate.Cluster)
			for step := range 60 {
				dead := disturb(random, cluster, step)
				for round := 0; ; round++ {
					before, untouched := slices.Clone(cluster.Topologies), fmt.Sprint(cluster.Topologies)
					changed := apply(cluster, dead)
					if fmt.Sprint(before) != untouched {
						t.Fatal("Plan modified what it was given")
					}
					checkSlots(t, cluster)
					for i, after := range cluster.Topologies {
						checkExecutors(t, after)
						checkGenerations(t, cluster, before[i], after, dead)
					}
					if !changed {
						break
					}
					if round > 2*len(cluster.Topologies) {
						t.Fatal("the plans do not end")
					}
				}
			}
		})
	}
}

// checkSlots requires that no slot is booked twice, and none lies idle that a topology could simply add.
func checkSlots(t *testing.T, cluster *zkstate.Cluster) {
	t.Helper()
	booked := map[Slot]bool{}
	for _, state := range cluster.Topologies {
		for _, w := range state.Assignment.Workers {
			if booked[SlotOf(w)] {
				t.Fatalf("%s:%d is booked twice", w.Host, w.Port)
			}
			booked[SlotOf(w)] = true
		}
	}
	if slots := even.newPool(cluster, nil); atRest(cluster) && slots.offer(topology("", 1), moves{}).size() > 0 {
		for _, state := range cluster.Topologies {
			workers := state.Assignment.Workers
			if len(workers) < workersWanted(state.Topology) && len(filter(workers, slots.hasSupervisor)) == len(workers) {
				t.Fatalf("a slot is free, but %s has only %s", state.ID, show(state))
			}
		}
	}
}

func atRest(cluster *zkstate.Cluster) bool {
	_, couldGrow := even.Afresh(cluster, nil)
	return len(couldGrow) == 0 && len(even.Plan(cluster, nil, nil)) == 0
}

func checkExecutors(t *testing.T, state zkstate.TopologyState) {
	t.Helper()
	var all []graph.Range
	sizes := map[int]int{}
	for i, w := range state.Assignment.Workers {
		all, sizes[i] = append(all, w.Executors...), len(w.Executors)
	}
	slices.SortFunc(all, func(a, b graph.Range) int { return a.First - b.First })
	if len(sizes) > state.Topology.WantedWorkers || len(sizes) > 0 && !slices.Equal(all, executorsOf(state.Topology)) {
		t.Fatalf("too many workers, or not every executor once: %s", show(state))
	}
	wantEven(t, "the load", sizes, state)
}

// checkGenerations requires a new generation just where a process has to start, and a supervisor there to start it.
func checkGenerations(t *testing.T, cluster *zkstate.Cluster, before, after zkstate.TopologyState, dead map[WorkerKey]bool) {
	t.Helper()
	isKept := func(w zkstate.Worker) bool { return w.Generation <= before.Assignment.Generation }
	spreadOut := len(after.Assignment.Workers) > len(before.Assignment.Workers) && !slices.ContainsFunc(after.Assignment.Workers, isKept)
	for _, w := range after.Assignment.Workers {
		old := before.Assignment.Worker(w.SupervisorID, w.Port)
		if !spreadOut && old != nil && !dead[KeyOf(before.ID, *old)] && slices.Equal(old.Executors, w.Executors) {
			if !reflect.DeepEqual(*old, w) {
				t.Fatalf("a worker was restarted for nothing: %s became %s", show(before), show(after))
			}
			continue
		}
		canStart := slices.ContainsFunc(cluster.Supervisors, func(s zkstate.Supervisor) bool {
			return s.ID == w.SupervisorID && s.Platform == platform && slices.Contains(s.Ports, w.Port)
		})
		if !canStart || w.Generation != after.Assignment.Generation || w.Generation <= before.Assignment.Generation {
			t.Fatalf("a worker will not start: %s became %s", show(before), show(after))
		}
	}
}

func largeCluster() *zkstate.Cluster {
	cluster := &zkstate.Cluster{Topologies: []zkstate.TopologyState{topology("t", 1000, 1000, 4000, 5000)}}
	for i := range 250 {
		cluster.Supervisors = append(cluster.Supervisors, supervisor(fmt.Sprint(i), 4))
	}
	return cluster
}

func TestLosingAMachineOfAFullClusterRestartsFewWorkers(t *testing.T) {
	cluster := largeCluster()
	apply(cluster, nil)
	dead := map[WorkerKey]bool{}
	for _, w := range cluster.Topologies[0].Assignment.Workers {
		dead[KeyOf("t", w)] = w.SupervisorID == cluster.Supervisors[0].ID
	}
	cluster.Supervisors = cluster.Supervisors[1:]
	apply(cluster, dead)
	checkExecutors(t, cluster.Topologies[0])
	restarted := filter(cluster.Topologies[0].Assignment.Workers, func(w zkstate.Worker) bool { return w.Generation == 2 })
	if len(restarted) != 40 {
		t.Errorf("%d workers restart to take in 40 executors", len(restarted))
	}
}

func BenchmarkPlan(b *testing.B) {
	cluster := largeCluster()
	for _, name := range []string{"submit", "steady"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				even.Plan(cluster, nil, nil)
			}
		})
		apply(cluster, nil)
	}
}

func TestATopologyWithoutAnExecutableRunsOnAnyPlatform(t *testing.T) {
	onArm, shell := supervisor("b", 1), topology("t", 2, 2)
	onArm.Platform, shell.Topology.Platforms = "linux/arm64", nil
	cluster := &zkstate.Cluster{Supervisors: []zkstate.Supervisor{supervisor("a", 1), onArm}, Topologies: []zkstate.TopologyState{shell}}
	apply(cluster, nil)
	if got := show(cluster.Topologies[0]); got != "a1@1[1] b1@1[2]" || apply(cluster, nil) {
		t.Errorf("it got %q, or did not stay there", got)
	}
}

func TestATopologyWithoutGoCodeKeepsToOneBuildThroughAnUpgrade(t *testing.T) {
	cluster := &zkstate.Cluster{
		Supervisors: []zkstate.Supervisor{supervisor("a", 1), supervisor("b", 1), supervisor("c", 1)},
		Topologies:  []zkstate.TopologyState{topology("t", 2, 2)},
	}
	cluster.Topologies[0].Topology.Platforms = nil
	upgrade := func(i int, build string) {
		cluster.Supervisors[i].Build, cluster.Supervisors[i].Started = build, time.Unix(int64(i), 0)
	}
	expect := func(when string, dead map[WorkerKey]bool, want string) {
		t.Helper()
		apply(cluster, dead)
		if got := show(cluster.Topologies[0]); got != want || apply(cluster, nil) {
			t.Fatalf("%s: got %q and then %q, want %q", when, got, show(cluster.Topologies[0]), want)
		}
	}
	expect("at first", nil, "a1@1[1] b1@1[2]")
	upgrade(0, "new")
	expect("with one node upgraded", nil, "b1@2[1] c1@2[2]")
	lost := map[WorkerKey]bool{KeyOf("t", cluster.Topologies[0].Assignment.Workers[1]): true}
	expect("when a worker is lost, and only the other build has a free slot", lost, "b1@2[1] c1@3[2]")
	upgrade(1, "new")
	expect("with two", nil, "a1@4[1] b1@4[2]")
	upgrade(2, "new")
	expect("with all", nil, "a1@4[1] b1@4[2]")
	upgrade(1, "newer")
	upgrade(2, "newest")
	expect("with a build on each", nil, "c1@5[1 2]")
	upgrade(2, "yet another")
	expect("with no peer to misunderstand", nil, "c1@5[1 2]")
}
