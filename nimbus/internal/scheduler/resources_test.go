package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

const gpu = "gpu.count"

var aware = Policy{ResourceAware: true}

func machine(id string, slots int, cpu, memoryMB, gpus float64) zkstate.Supervisor {
	s := supervisor(id, slots)
	s.Resources, s.StateRoute = resource.Map{resource.CPU: cpu, resource.Memory: memoryMB, gpu: gpus}, 1
	return s
}

// A part is a component: so many executors, each with that request.
type part struct {
	executors int
	request   resource.Map
}

func cores(executors int, cpu float64) part { return part{executors, resource.Map{resource.CPU: cpu}} }

func asking(id string, workers int, parts ...part) zkstate.TopologyState {
	var sizes []int
	for _, p := range parts {
		sizes = append(sizes, p.executors)
	}
	t := topology(id, workers, sizes...)
	t.Topology.Name, t.Topology.Demand.Requests = id, map[string]resource.Map{}
	for i, p := range parts {
		t.Topology.Components[i].ID = fmt.Sprint("c", i)
		t.Topology.Demand.Requests[fmt.Sprint("c", i)] = p.request
	}
	return t
}

func withPriority(t zkstate.TopologyState, priority int) zkstate.TopologyState {
	t.Topology.Demand.Priority = &priority
	return t
}

// A world is a cluster that is kept at rest under a policy.
type world struct {
	*testing.T
	*zkstate.Cluster
	policy Policy
}

func newWorld(t *testing.T, policy Policy, supervisors ...zkstate.Supervisor) world {
	return world{t, &zkstate.Cluster{Supervisors: supervisors}, policy}
}

func (w world) settle(dead map[WorkerKey]bool) {
	w.Helper()
	for round := 0; applyUnder(w.policy, w.Cluster, dead); round++ {
		if round > 20 {
			w.Fatal("the plans do not end")
		}
	}
}

func (w world) submit(topologies ...zkstate.TopologyState) {
	w.Helper()
	for _, t := range topologies {
		w.Topologies = append(w.Topologies, t)
		w.settle(nil)
	}
}

func (w world) remove(id string) {
	w.Helper()
	w.Topologies = filter(w.Topologies, func(t zkstate.TopologyState) bool { return t.ID != id })
	w.settle(nil)
}

func (w world) setDrained(hosts ...string) {
	w.Drains = zkstate.Drains{}
	for _, host := range hosts {
		w.Drains[host] = time.Time{}
	}
	for i, s := range w.Supervisors {
		w.Supervisors[i].Drained = w.Drains.Has(s.Host)
	}
}

// expect takes a host for each worker, sorted and joined.
func (w world) expect(id, want string) {
	w.Helper()
	var hosts []string
	for _, worker := range w.ByID(id).Assignment.Workers {
		hosts = append(hosts, worker.Host)
	}
	slices.Sort(hosts)
	if got := strings.Join(hosts, ""); got != want {
		w.Errorf("%s is on %q, want %q: %s", id, got, want, show(*w.ByID(id)))
	}
}

func (w world) expectStatus(id, want string) {
	w.Helper()
	if got := w.policy.Shortfall(*w.ByID(id), w.Cluster); !strings.Contains(got, want) || (got == "") != (want == "") {
		w.Errorf("the status of %s is %q, want %q", id, got, want)
	}
}

func TestTheStatusSaysWhatIsShortAndTheTopologyStartsOnceThereIsRoom(t *testing.T) {
	for name, test := range map[string]struct {
		policy Policy
		parts  []part
		want   string
	}{
		"CPU":    {even, []part{cores(5, 100)}, "short of 100% CPU (it needs 500, with 400 free)"},
		"memory": {aware, []part{{5, resource.Map{resource.OnHeap: 400, resource.OffHeap: 100}}}, "short of 452 MB of memory (it needs 2500, with 2048 free)"},
		"named":  {even, []part{{2, resource.Map{gpu: 1}}}, "short of 1 gpu.count (it needs 2, with 1 free)"},
		"two":    {even, []part{{2, resource.Map{gpu: 1, resource.CPU: 201}}}, "2% CPU (it needs 402, with 400 free), and of 1 gpu.count"},
		"a node": {even, []part{cores(1, 250)}, `one executor of "c0", and the nearest is short of 50% CPU (it needs 250, with 200 free)`},
		"pieces": {aware, []part{cores(3, 120)}, "scattered over the supervisors, so 1 executor(s) are short of 120% CPU"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, test.policy, machine("a", 4, 200, 1024, 1), machine("b", 4, 200, 1024, 0))
			w.submit(asking("t", 2, test.parts...))
			w.expect("t", "")
			w.expectStatus("t", test.want)
			w.Supervisors = append(w.Supervisors, machine("c", 4, 800, 8192, 2))
			w.settle(nil)
			checkEveryExecutorOnce(t, *w.ByID("t"), true)
		})
	}
}

func TestOnlyTheResourceAwareSchedulerAddsWorkers(t *testing.T) {
	for _, test := range []struct {
		policy        Policy
		hosts, status string
	}{{even, "", "unless topology.workers is raised"}, {aware, "ab", ""}} {
		w := newWorld(t, test.policy, machine("a", 2, 100, 1024, 0), machine("b", 2, 100, 1024, 0))
		w.submit(asking("t", 1, cores(2, 100)))
		w.expect("t", test.hosts)
		w.expectStatus("t", test.status)
	}
}

func TestWorkersAreSizedByTheirHeap(t *testing.T) {
	for want, demand := range map[string]zkstate.Demand{
		"[512 384]":                     {},
		"[896]":                         {HeapMB: 2048},
		"[128 128 128 128 128 128 128]": {OneExecutor: true},
		"[640 256]":                     {OneComponent: true},
	} {
		w, job := newWorld(t, aware, machine("a", 8, 400, 4096, 0)), topology("t", 1, 5, 2)
		job.Topology.Demand = demand
		w.submit(job)
		var heaps []float64
		for _, worker := range w.ByID("t").Assignment.Workers {
			heaps = append(heaps, worker.HeapMB)
		}
		if fmt.Sprint(heaps) != want {
			t.Errorf("with %+v the heaps are %v, want %s", demand, heaps, want)
		}
	}
	w := newWorld(t, aware, machine("a", 1, 400, 4096, 0))
	w.submit(topology("t", 1, 7))
	w.expectStatus("t", "short of 1 slot(s) (it needs 2, with 1 free)")
}

func TestExecutorsThatNeedAGPUGatherWhereItIs(t *testing.T) {
	w := newWorld(t, even, machine("a", 1, 100, 1024, 0), machine("b", 1, 100, 1024, 0), machine("g", 1, 100, 1024, 3))
	w.submit(asking("t", 3, part{3, resource.Map{gpu: 1}}, cores(6, 30)))
	w.expect("t", "abg")
	checkCapacity(t, even, w.Cluster)
}

func TestOtherExecutorsLeaveTheGPUsSlotsAlone(t *testing.T) {
	w := newWorld(t, even, machine("a", 2, 100, 1024, 0), machine("g", 2, 100, 1024, 4))
	for _, id := range []string{"first", "second"} {
		w.submit(asking(id, 2, part{2, resource.Map{gpu: 1}}, cores(2, 10)))
		w.expect(id, "ag")
	}
}

func TestASupervisorOfTheFirstReleaseCountsByItsSlotsAndIsUsedLast(t *testing.T) {
	w := newWorld(t, aware, supervisor("a", 4), machine("b", 1, 100, 1024, 0))
	w.submit(asking("first", 1, cores(1, 100)), asking("second", 1, cores(1, 900)), asking("third", 1, part{1, resource.Map{gpu: 1}}))
	w.expect("first", "b")
	w.expect("second", "a")
	w.expect("third", "")
}

func TestALostWorkerAloneMovesIfItFits(t *testing.T) {
	w := newWorld(t, aware, machine("a", 1, 100, 1024, 0), machine("b", 1, 100, 1024, 0), machine("c", 1, 100, 1024, 0))
	w.submit(asking("t", 2, cores(2, 100)))
	dead := map[WorkerKey]bool{KeyOf("t", w.ByID("t").Assignment.Workers[0]): true}
	w.Supervisors = w.Supervisors[1:]
	w.settle(dead)
	if got := show(*w.ByID("t")); got != "c1@2[1] b1@1[2]" {
		t.Errorf("got %s", got)
	}
}

func TestAHigherPriorityEvictsAsLittleAsItMust(t *testing.T) {
	w := newWorld(t, aware, machine("a", 9, 400, 4096, 0))
	w.submit(withPriority(asking("large", 1, cores(1, 200)), 10), withPriority(asking("tiny", 1, cores(1, 10)), 20),
		withPriority(asking("peer", 1, cores(1, 190)), 5))

	w.submit(withPriority(asking("hopeless", 1, cores(1, 300)), 5), withPriority(asking("equal", 1, cores(1, 200)), 10))
	w.expect("hopeless", "")
	w.expect("equal", "")
	w.expect("large", "a")
	w.remove("equal")

	w.submit(withPriority(asking("urgent", 1, cores(1, 200)), 0))
	w.remove("hopeless")
	for id, want := range map[string]string{"urgent": "a", "large": ""} {
		w.expect(id, want)
	}
	for _, id := range []string{"tiny", "peer"} {
		if generation := w.ByID(id).Assignment.Generation; generation != 1 {
			t.Errorf("%s was disturbed: it has generation %d", id, generation)
		}
	}
	w.expectStatus("large", "evicted for urgent")
	w.remove("urgent")
	w.expect("large", "a")
	w.expectStatus("large", "")
}

func TestNothingIsEvictedWhileAKillWillFreeEnough(t *testing.T) {
	w := newWorld(t, aware, machine("a", 9, 200, 4096, 0))
	w.submit(asking("low", 1, cores(1, 100)), withPriority(asking("ending", 1, cores(1, 100)), 0))
	w.ByID("ending").Topology.Status = zkstate.Killed
	w.submit(withPriority(asking("urgent", 1, cores(1, 100)), 1))
	w.expect("low", "a")
}

func TestAGuaranteeOutranksAPriority(t *testing.T) {
	policy := Policy{ResourceAware: true, Guarantees: map[string]resource.Amounts{"ann": {CPU: 100, MemoryMB: 1024}}}
	w := newWorld(t, policy, machine("a", 9, 200, 4096, 0))
	within, beyond := asking("within", 1, cores(1, 100)), asking("beyond", 1, cores(1, 100))
	within.Topology.Owner, beyond.Topology.Owner = "ann", "ann"
	w.submit(withPriority(asking("b1", 1, cores(1, 100)), 0), withPriority(asking("b2", 1, cores(1, 100)), 1), within, beyond)
	for id, want := range map[string]string{"b1": "a", "b2": "", "within": "a", "beyond": ""} {
		w.expect(id, want)
	}
}

func TestAnEvictedTopologyReturnsToItsState(t *testing.T) {
	w := newWorld(t, aware, machine("z", 1, 100, 1024, 0))
	stateful := asking("stateful", 1, cores(1, 100))
	stateful.Topology.Origin = new(graph.Origin)
	w.submit(stateful, withPriority(asking("urgent", 1, cores(1, 100)), 0))
	w.expect("stateful", "")
	w.Supervisors = append(w.Supervisors, machine("a", 9, 900, 9000, 0))
	w.remove("urgent")
	w.expect("stateful", "z")
}

func TestTasksGoToTheSecondCopyOfTheirStateWhenTheirMachineIsLostOrDrained(t *testing.T) {
	for i := range 10 {
		w, job := newWorld(t, even, machine("a", 1, 100, 1024, 0)), asking(fmt.Sprint("job", i), 1, cores(1, 10))
		job.Topology.Origin = new(graph.Origin)
		w.submit(job)
		var peers []vault.Peer
		for host := range strings.SplitSeq("bcdef", "") {
			w.Supervisors = append(w.Supervisors, machine(host, 1, 100, 1024, 0))
			peers = append(peers, vault.Peer{ID: host, Host: host})
		}
		partner := vault.Partners(vault.Peer{ID: "a", Host: "a"}, peers, vault.State{Name: job.ID})[0]
		if i%2 == 0 {
			w.setDrained("a")
			w.settle(nil)
		} else {
			w.Supervisors = w.Supervisors[1:]
			w.settle(map[WorkerKey]bool{KeyOf(job.ID, w.ByID(job.ID).Assignment.Workers[0]): true})
		}
		w.expect(job.ID, partner.Host)
	}
}

func TestOneTopologysFailuresCloseAHostToNoOther(t *testing.T) {
	w := newWorld(t, aware, machine("a", 1, 100, 1024, 0))
	w.Topologies = append(w.Topologies, asking("bad", 1, cores(1, 10)), asking("good", 1, cores(1, 10)))
	changes := aware.Plan(w.Cluster, nil, Shunned{"bad": {{"a", 1}}})
	if len(changes) != 1 || len(changes["good"].Workers) != 1 {
		t.Errorf("the plan is %+v", changes)
	}
}

func TestADrainAndItsEndApplyToEverySupervisorOfAHost(t *testing.T) {
	second := machine("a2", 2, 100, 1024, 0)
	second.Host, second.Ports = "a", []int{8}
	w := newWorld(t, even, machine("a", 1, 100, 1024, 0), second, machine("b", 1, 100, 1024, 0))
	w.submit(topology("t", 3, 3))
	w.setDrained("a")
	w.settle(nil)
	w.expect("t", "b")
	w.setDrained()
	w.settle(nil)
	w.expect("t", "aab")
}

func TestATopologyThatAsksForExactlyAllFits(t *testing.T) {
	w := newWorld(t, aware, machine("a", 2, 70, 896, 0))
	w.submit(topology("t", 1, 7)) // nothing is added for ackers, or for a worker itself
	w.expect("t", "aa")
}

func TestATopologyKeepsToOneRackAndHeedsFavouredHosts(t *testing.T) {
	var supervisors []zkstate.Supervisor
	for i, host := range strings.Split("abcdef", "") {
		supervisors = append(supervisors, machine(host, 1, 100, 1024, 0))
		supervisors[i].Rack = fmt.Sprint(i % 2)
	}
	w := newWorld(t, aware, supervisors...)
	w.submit(topology("t", 3, 3))
	w.expect("t", "ace")
	picky := topology("picky", 2, 2)
	picky.Topology.Demand = zkstate.Demand{Favored: []string{"f"}, Unfavored: []string{"b"}}
	w.submit(picky)
	w.expect("picky", "df")
}

func TestAnIsolatedTopologyGetsItsMachinesAndOthersMoveOrStop(t *testing.T) {
	w := newWorld(t, Policy{Isolated: map[string]int{"own": 2, "greedy": 9}}, supervisor("a", 2), supervisor("b", 2), supervisor("c", 2))
	w.submit(asking("shared", 3, part{executors: 3}), asking("greedy", 9, part{executors: 9}))
	w.expect("shared", "abc")
	w.expectStatus("greedy", "short of 6 machine(s)")

	w.Topologies = append(w.Topologies, asking("own", 4, part{executors: 4}))
	if changes := w.policy.Plan(w.Cluster, nil, nil); len(changes) > 0 {
		t.Errorf("a topology that could drain and move was stopped: %v", changes)
	}
	w.settle(nil)
	w.expect("own", "aabb")
	w.expect("shared", "cc")

	w.setDrained("a")
	w.settle(nil)
	w.expect("own", "bbcc")
	w.expectStatus("shared", "evicted for own")
}

func TestAWorkerLeavesAHostThatIsOutOfServiceOnlyByADrain(t *testing.T) {
	for name, closeB := range map[string]func(world){
		"drained":   func(w world) { w.setDrained("b") },
		"unhealthy": func(w world) { w.Supervisors[1].Progress.Unhealthy = "a check fails" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, even, machine("a", 1, 100, 1024, 0), machine("b", 1, 100, 1024, 0))
			w.submit(asking("t", 2, cores(2, 100)))
			closeB(w)
			w.settle(nil)
			w.expect("t", "ab")
			w.expectStatus("t", "cannot leave b, which is out of service: it is short of 100% CPU")
			w.Supervisors = append(w.Supervisors, machine("c", 1, 100, 1024, 0))
			if changes := even.Plan(w.Cluster, nil, nil); len(changes) > 0 {
				t.Errorf("workers were stopped with tuples in flight: %v", changes)
			}
			w.settle(nil)
			w.expect("t", "ac")
			w.submit(topology("new", 1, 1))
			w.expectStatus("new", "neither drained nor unhealthy")
		})
	}
}

func TestAChangeMayUseWhatTheTopologyHasAndNoMoreThanIsFree(t *testing.T) {
	w := newWorld(t, even, machine("a", 4, 400, 4096, 0))
	w.submit(asking("t", 1, cores(2, 100)), asking("other", 1, cores(1, 100)))
	if err := even.CheckRoom(*w.ByID("t"), asking("t", 1, cores(3, 100)).Topology.Shape, w.Cluster); err != nil {
		t.Error(err)
	}
	err := even.CheckRoom(*w.ByID("t"), asking("t", 1, cores(4, 100)).Topology.Shape, w.Cluster)
	if !errors.Is(err, ErrNoRoom) || !strings.Contains(err.Error(), "short of 100% CPU (it needs 400, with 300 free)") {
		t.Errorf("got %v", err)
	}

	for id, executors := range map[string]int{"t": 3, "other": 2} {
		change(w.ByID(id))
		w.ByID(id).Topology.Change.Alternate = asking(id, 1, cores(executors, 100)).Topology.Shape
	}
	placements, _ := even.Afresh(w.Cluster, nil)
	if len(placements["t"].Workers) != 1 || len(placements["other"].Workers) != 0 {
		t.Errorf("two changes that each need the last core were given %v", placements)
	}
}

func TestAReplaceOnTrialKeepsTheRoomToRollBack(t *testing.T) {
	w := newWorld(t, even, machine("a", 4, 400, 4096, 0))
	w.submit(asking("t", 1, cores(1, 100)))
	replaced := w.ByID("t")
	change(replaced)
	replaced.Topology.Change.Stage = zkstate.Trying
	replaced.Topology.Change.Alternate = asking("t", 1, cores(3, 100)).Topology.Shape
	w.Topologies = append(w.Topologies, asking("large", 1, cores(1, 200)), asking("small", 1, cores(1, 100)))

	changes := even.Plan(w.Cluster, nil, nil)
	if len(changes) != 1 || len(changes["small"].Workers) != 1 {
		t.Errorf("only the core that the former code never had is free, but the plan is %+v", changes)
	}
	w.ByID("t").Topology.Change = nil
	w.settle(nil)
	w.expect("large", "a")
}

func TestARollbackStaysOnADrainedHostIfThereIsNoOther(t *testing.T) {
	for name, job := range map[string]zkstate.TopologyState{"slots": topology("t", 1, 1), "resources": asking("t", 1, cores(1, 100))} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, even, machine("a", 4, 400, 4096, 0))
			w.submit(job)
			w.Supervisors = append(w.Supervisors, machine("b", 4, 400, 4096, 0))
			change(w.ByID("t"))
			expectPlaced := func(stage zkstate.Stage, hosts ...string) {
				t.Helper()
				w.ByID("t").Topology.Change.Stage = stage
				placements, _ := even.Afresh(w.Cluster, nil)
				expectHosts(t, placements["t"].Workers, hosts...)
			}
			w.setDrained("a")
			expectPlaced(zkstate.Trying, "b")
			w.setDrained("a", "b")
			expectPlaced(zkstate.Trying, "a")
			expectPlaced(zkstate.Draining)
		})
	}
}

func TestVacanciesAreOnlySlotsThatTheTopologyCouldGet(t *testing.T) {
	w := newWorld(t, even, supervisor("a", 2))
	w.Supervisors[0].FetchesBlobs = true
	job := topology("t", 1, 4)
	job.Topology.Blobs = []string{"model"}
	w.submit(job)
	usable, unhealthy, tooOld := supervisor("b", 3), supervisor("c", 4), supervisor("d", 5)
	usable.FetchesBlobs, unhealthy.FetchesBlobs = true, true
	unhealthy.Progress.Unhealthy = "its disk has failed"
	w.Supervisors = append(w.Supervisors, usable, unhealthy, tooOld)
	if slots, machines := even.Vacancies(*w.ByID("t"), w.Cluster); slots != 4 || machines != 1 {
		t.Errorf("there are %d slots and %d new machines, want 4 and 1", slots, machines)
	}
}
