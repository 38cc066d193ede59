package scheduler

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/zkstate"
)

func randomRequest(random *rand.Rand) resource.Map {
	request := resource.Map{}
	for _, name := range []string{resource.CPU, resource.OnHeap, resource.OffHeap} {
		if random.IntN(3) > 0 {
			request[name] = float64(random.IntN(1500)) / 10
		}
	}
	if random.IntN(8) == 0 {
		request[gpu] = 0.5
	}
	return request
}

func randomJob(random *rand.Rand, id string) zkstate.TopologyState {
	parts := make([]part, 1+random.IntN(3))
	isPlain := random.IntN(5) == 0
	for i := range parts {
		parts[i].executors = 1 + random.IntN(4)
		if !isPlain {
			parts[i].request = randomRequest(random)
		}
	}
	t := withPriority(asking(id, 1+random.IntN(4), parts...), random.IntN(3))
	t.Topology.Owner, t.Topology.Demand.OneComponent = fmt.Sprint(random.IntN(2)), random.IntN(6) == 0
	if random.IntN(2) == 0 {
		t.Topology.Origin = new(graph.Origin)
	}
	return t
}

// shake makes one random change, and returns the workers that have died. A host always comes back with the same size.
func shake(random *rand.Rand, w world, sizes []zkstate.Supervisor) map[WorkerKey]bool {
	dead, host, id := map[WorkerKey]bool{}, sizes[random.IntN(len(sizes))], fmt.Sprint("t", random.IntN(6))
	others := filter(w.Supervisors, func(s zkstate.Supervisor) bool { return s.ID != host.ID })
	switch random.IntN(9) {
	case 0, 1, 2:
		w.Topologies = append(filter(w.Topologies, func(t zkstate.TopologyState) bool { return t.ID != id }), randomJob(random, id))
	case 3, 4, 5:
		w.Supervisors = append(slices.Clip(others), host)
		w.setDrained(slices.Collect(maps.Keys(w.Drains))...)
	case 6:
		w.setDrained(host.Host)
	case 7:
		w.Supervisors = others
		fallthrough
	default:
		for _, t := range w.Topologies {
			for _, worker := range t.Assignment.Workers {
				dead[KeyOf(t.ID, worker)] = worker.SupervisorID == host.ID
			}
		}
	}
	return dead
}

func TestNoNodeIsEverOverCommittedAndThePlanDependsOnlyOnItsInput(t *testing.T) {
	policies := []Policy{
		even, aware, {Isolated: map[string]int{"t0": 1, "t1": 2}},
		{ResourceAware: true, Guarantees: map[string]resource.Amounts{"1": {CPU: 500, MemoryMB: 1500}}},
	}
	for seed := range uint64(48) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, w := rand.New(rand.NewPCG(seed, 2)), newWorld(t, policies[seed%4])
			var sizes []zkstate.Supervisor
			for i := range 6 {
				s := machine(fmt.Sprint("h", i), 1+random.IntN(4), float64(100+random.IntN(600)), float64(256+random.IntN(2048)), float64(random.IntN(3)))
				s.Rack = fmt.Sprint(i % 2)
				sizes = append(sizes, s)
			}
			for range 50 {
				dead := shake(random, w, sizes)
				for round := 0; w.checkStep(random, dead); round++ {
					if round > 20 {
						t.Fatal("the plans do not end")
					}
				}
				w.checkRest()
			}
		})
	}
}

// Victims drain for different times, so their workers go one by one, with plans in between.
func TestEvictionsThatEndOneByOneSettle(t *testing.T) {
	for seed := range uint64(40) {
		random, w := rand.New(rand.NewPCG(seed, 3)), newWorld(t, aware)
		for i := range 3 {
			w.Supervisors = append(w.Supervisors, machine(fmt.Sprint("h", i), 2+random.IntN(3), float64(200+random.IntN(400)), 2048, 2))
		}
		for i := range 8 {
			w.Topologies = append(w.Topologies, randomJob(random, fmt.Sprint("t", i)))
			for round := 0; w.applyAtMostOneEviction(random); round++ {
				checkCapacity(t, aware, w.Cluster)
				if round > 30 {
					t.Fatalf("with seed %d the plans do not end", seed)
				}
			}
		}
	}
}

// applyAtMostOneEviction applies the rest of a plan whole, and reports whether the plan had anything.
func (w world) applyAtMostOneEviction(random *rand.Rand) bool {
	changes := w.policy.Plan(w.Cluster, nil, nil)
	var victims []string
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		if changes[id].EvictedBy != "" {
			victims = append(victims, id)
		} else {
			w.ByID(id).Assignment = changes[id]
		}
	}
	if len(victims) > 0 {
		id := victims[random.IntN(len(victims))]
		w.ByID(id).Assignment = changes[id]
	}
	return len(changes) > 0
}

// checkStep makes one pass, and reports whether it changed anything.
func (w world) checkStep(random *rand.Rand, dead map[WorkerKey]bool) bool {
	before, _ := json.Marshal(w.Cluster)
	changes := w.policy.Plan(w.Cluster, dead, nil)
	if !reflect.DeepEqual(changes, w.policy.Plan(w.Cluster, dead, nil)) {
		w.Fatal("the same cluster gave two plans")
	}
	if after, _ := json.Marshal(w.Cluster); string(after) != string(before) {
		w.Fatal("Plan modified what it was given")
	}
	// Any of a plan's writes may fail.
	partial := &zkstate.Cluster{Supervisors: w.Supervisors, Topologies: slices.Clone(w.Topologies)}
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		if random.IntN(2) == 0 {
			partial.ByID(id).Assignment = changes[id]
		}
	}
	checkCapacity(w.T, w.policy, partial)

	former := slices.Clone(w.Topologies)
	changed := applyUnder(w.policy, w.Cluster, dead)
	checkCapacity(w.T, w.policy, w.Cluster)
	for i, t := range w.Topologies {
		checkEveryExecutorOnce(w.T, t, false)
		for _, worker := range t.Assignment.Workers {
			isNew := former[i].Assignment.Worker(worker.SupervisorID, worker.Port) == nil
			if isNew && w.Drains.Has(worker.Host) {
				w.Fatalf("%s was given a slot on a drained host: %s", t.ID, show(t))
			}
		}
	}
	return changed
}

// checkRest requires that whatever waits, or is on a drained host, can say what keeps it.
func (w world) checkRest() {
	for _, t := range w.Topologies {
		isStuck := len(t.Assignment.Workers) == 0 || hostToLeave(t, w.Cluster) != ""
		if isStuck && (w.policy.Obstacle(t, w.Cluster) == "" || w.policy.Shortfall(t, w.Cluster) == "") {
			w.Fatalf("%s could be placed, but is left with %q", t.ID, show(t))
		}
	}
}

// checkCapacity does its own sums, from the stored requests.
func checkCapacity(t *testing.T, policy Policy, cluster *zkstate.Cluster) {
	t.Helper()
	used, booked := map[string]map[string]float64{}, map[Slot]bool{}
	for _, state := range cluster.Topologies {
		for _, w := range state.Assignment.Workers {
			if booked[SlotOf(w)] {
				t.Fatalf("%s:%d is booked twice", w.Host, w.Port)
			}
			booked[SlotOf(w)] = true
			if used[w.SupervisorID] == nil {
				used[w.SupervisorID] = map[string]float64{}
			}
			var heap float64
			for _, executor := range w.Executors {
				request := requestOf(policy, state.Topology, executor)
				heap += request[resource.OnHeap]
				used[w.SupervisorID][resource.CPU] += request[resource.CPU]
				used[w.SupervisorID][resource.Memory] += request[resource.OnHeap] + request[resource.OffHeap]
				used[w.SupervisorID][gpu] += request[gpu]
			}
			if policy.ResourceAware && heap > 768.001 {
				t.Fatalf("a worker of %s needs a heap of %g MB", state.ID, heap)
			}
		}
	}
	for _, s := range cluster.Supervisors {
		for name, amount := range used[s.ID] {
			if amount > s.Resources[name]+0.001 {
				t.Fatalf("%s offers %g of %s, and is given %g", s.ID, s.Resources[name], name, amount)
			}
		}
	}
}

func requestOf(policy Policy, t zkstate.Topology, executor graph.Range) resource.Map {
	request := resource.Map{}
	if policy.ResourceAware {
		request = resource.Map{resource.CPU: 10, resource.OnHeap: 128}
	}
	for _, c := range t.Components {
		if c.Tasks.Contains(executor.First) {
			maps.Copy(request, t.Demand.Requests[c.ID])
		}
	}
	return request
}

func checkEveryExecutorOnce(t *testing.T, state zkstate.TopologyState, mustRun bool) {
	t.Helper()
	var all []graph.Range
	for _, w := range state.Assignment.Workers {
		all = append(all, w.Executors...)
	}
	slices.SortFunc(all, func(a, b graph.Range) int { return a.First - b.First })
	if (mustRun || len(all) > 0) && !slices.Equal(all, executorsOf(state.Topology)) {
		t.Fatalf("%s does not have every executor once: %q", state.ID, show(state))
	}
}

// BenchmarkPlace100000Tasks places ten topologies on 2,000 empty supervisors in one plan, and fails if that takes a second.
func BenchmarkPlace100000Tasks(b *testing.B) {
	small := resource.Map{resource.CPU: 5, resource.OnHeap: 48}
	for _, test := range []struct {
		name   string
		policy Policy
		parts  []part
	}{
		{"slots", even, []part{{executors: 1000}, {executors: 9000}}},
		{"dealt", aware, []part{{1000, small}, {9000, small}}},
		{"with GPUs", aware, []part{{1000, resource.Map{resource.CPU: 5, resource.OnHeap: 48, gpu: 0.25}}, {9000, small}}},
		{"packed", aware, []part{{400, resource.Map{resource.CPU: 5, resource.OnHeap: 700}}, {9600, resource.Map{resource.CPU: 5, resource.OnHeap: 16}}}},
	} {
		b.Run(test.name, func(b *testing.B) {
			cluster := new(zkstate.Cluster)
			for i := range 2000 {
				s := machine(fmt.Sprint("node", i), 4, 800, 8192, float64(8*oneIf(i%5 == 0)))
				s.Rack = fmt.Sprint(i / 40)
				cluster.Supervisors = append(cluster.Supervisors, s)
			}
			for i := range 10 {
				cluster.Topologies = append(cluster.Topologies, asking(fmt.Sprint(i), 750, test.parts...))
			}
			var changes map[string]zkstate.Assignment
			for b.Loop() {
				changes = test.policy.Plan(cluster, nil, nil)
			}
			placed := 0
			for _, assignment := range changes {
				placed += assignment.Tasks()
			}
			if took := b.Elapsed() / time.Duration(b.N); placed != 100_000 || took > time.Second {
				b.Errorf("placed %d tasks in %v", placed, took)
			}
		})
	}
}
