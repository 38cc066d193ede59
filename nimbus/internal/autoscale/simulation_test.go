package autoscale

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/scaling"
)

var seeds = flag.Uint64("seeds", 6, "how many random topologies to simulate behind each kind of source")

func forEachSource(t *testing.T, test func(*testing.T, sourceKind)) {
	t.Parallel()
	for _, kind := range []sourceKind{paced, hidden, reporting} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// randomWorld is a tree of up to five bolts, each with one task, which need from a twentieth of a task to two.
func randomWorld(seed uint64, kind sourceKind) *world {
	random := rand.New(rand.NewPCG(seed, 1))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	offered := between(100, 100_000)
	sources, rates := []string{"source"}, map[string]float64{"source": offered}
	var bolts []*bolt
	for i := range 1 + random.IntN(5) {
		b := &bolt{id: fmt.Sprint("bolt", i), source: sources[random.IntN(len(sources))], yield: between(0.3, 5)}
		b.cost = between(0.05, 2) / rates[b.source]
		if random.IntN(2) == 0 {
			b.keys = evenKeys(0)
		}
		bolts, sources, rates[b.id] = append(bolts, b), append(sources, b.id), rates[b.source]*b.yield
	}
	w := newWorld(seed, kind, offered, bolts...)
	w.noise, w.spoutCost = 0.15, 1e-4/offered
	return w
}

// settles requires at most three steps in a long time, none of them up again, and sizes that carry the load without much waste.
func settles(t *testing.T, w *world, what string) {
	t.Helper()
	steps := w.run(15 * time.Minute)
	if len(steps) > 3 {
		t.Fatalf("%s took %d steps:%s", what, len(steps), w)
	}
	for i, step := range steps {
		if step.Kind == scaling.Undo || step.Kind == scaling.Grow && i > 0 && steps[i-1].Kind == scaling.Shrink {
			t.Fatalf("after %s it flapped:%s", what, w)
		}
	}
	for id, busy := range w.busyShares() {
		if busy > 0.95 || busy < 0.25 && w.tasks[id] > 1 {
			t.Fatalf("after %s, %s is busy %.0f%% of the time:%s", what, id, 100*busy, w)
		}
	}
}

func TestThePolicySettlesInThreeStepsAndStaysUnderNoise(t *testing.T) {
	forEachSource(t, func(t *testing.T, kind sourceKind) {
		for seed := range *seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				w := randomWorld(seed, kind)
				settles(t, w, "the start")
				w.offered *= 10
				settles(t, w, "a tenfold rise")
				w.offered /= 10
				settles(t, w, "the fall")
			})
		}
	})
}

func slowBolt() *bolt { return &bolt{id: "slow", source: "source", cost: 0.02, yield: 1} }

func TestAWholeChainIsSizedInOneStep(t *testing.T) {
	w := newWorld(1, paced, 200, slowBolt(), &bolt{id: "split", source: "slow", cost: 0.01, yield: 10}, &bolt{id: "count", source: "split", cost: 0.001})
	steps := w.run(time.Hour)
	if len(steps) != 1 || w.tasks["slow"] != 7 || w.tasks["split"] != 4 || w.tasks["count"] != 4 {
		t.Errorf("want one step to 7, 4 and 4 tasks:%s", w)
	}
	if d := w.record.Decisions[0]; d.Outcome != scaling.Kept || d.Reason == "" || d.Result == "" {
		t.Errorf("the decision is %+v", d)
	}
}

func TestItShrinksOnlyAfterAWholeLull(t *testing.T) {
	w := newWorld(1, paced, 500, slowBolt())
	w.run(5 * time.Minute)
	w.offered = 50
	if steps := w.run(shrinkAfter); len(steps) > 0 {
		t.Fatalf("it shrank at once:%s", w)
	}
	if steps := w.run(time.Hour); len(steps) != 1 || w.tasks["slow"] != 2 {
		t.Errorf("want one step, to two tasks:%s", w)
	}
}

func TestBurstsAndSwingsCauseNoFlapping(t *testing.T) {
	forEachSource(t, func(t *testing.T, kind sourceKind) {
		w := newWorld(1, kind, 200, slowBolt())
		w.run(10 * time.Minute)
		settled := len(w.steps)
		for range 20 { // a short burst, and a lull that is too short to shrink in
			for _, phase := range []struct {
				offered float64
				length  time.Duration
			}{{450, beat}, {200, time.Minute}, {20, time.Minute}} {
				w.offered = phase.offered
				w.run(phase.length)
			}
		}
		if len(w.steps) > settled {
			t.Errorf("it moved:%s", w)
		}
	})
}

func (w *world) holds(id string, cause scaling.Cause) bool {
	return slices.ContainsFunc(w.verdict.Holds, func(h scaling.Hold) bool { return h.Component == id && h.Cause == cause })
}

func TestWhatTasksCannotCureGetsNone(t *testing.T) {
	for _, test := range []struct {
		name  string
		cause scaling.Cause
		setUp func(*world, *bolt)
	}{
		{"a hot key", scaling.HotKey, func(w *world, b *bolt) { b.keys, w.tasks["slow"] = evenKeys(0.6), 4 }},
		{"a full machine", scaling.FullMachine, func(w *world, b *bolt) { b.computes, w.tasks["slow"], w.offered = true, 4, 1000 }},
		{"a machine that others fill", scaling.FullMachine, func(w *world, b *bolt) { b.computes, w.othersCores = true, 3 }},
		{"given tasks", scaling.FixedTasks, func(_ *world, b *bolt) { b.conf = config.Config{config.Tasks.Name: 1} }},
		{"an exempt bolt", scaling.FixedTasks, func(_ *world, b *bolt) { b.conf = config.Config{config.Autoscale.Name: false} }},
		{"a bound", scaling.Bound, func(_ *world, b *bolt) { b.conf = config.Config{config.AutoscaleMaxTasks.Name: 1} }},
		{"a store that slows", scaling.SlowStore, func(w *world, b *bolt) {
			b.cost = 0.002
			w.run(shrinkAfter)
			b.cost = 0.02
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			forEachSource(t, func(t *testing.T, kind sourceKind) {
				// The next bolt would need tasks too, if the first ever let the load through.
				w := newWorld(1, kind, 200, slowBolt(), &bolt{id: "next", source: "slow", cost: 0.003})
				w.noise = 0.1
				test.setUp(w, w.bolts[0])
				w.run(90 * time.Second)
				if len(w.steps) > 0 || !w.holds("slow", test.cause) {
					t.Errorf("want no step, and a hold for %s:%s", test.cause, w)
				}
			})
		})
	}
}

func TestABoltThatWaitsGrowsOnAFullMachine(t *testing.T) {
	w := newWorld(1, paced, 200, slowBolt())
	w.othersCores = coresEach
	if w.run(time.Minute); w.flow < 200 {
		t.Errorf("it does not keep up:%s", w)
	}
}

func TestAFullMachineIsRelievedByOthersWhichAreGivenBack(t *testing.T) {
	forEachSource(t, func(t *testing.T, kind sourceKind) {
		w := newWorld(1, kind, 500, slowBolt())
		w.bolts[0].computes, w.machines, w.tasks["slow"], w.noise = true, 8, 4, 0.1
		settles(t, w, "a load of ten cores")
		if w.workers < 3 {
			t.Fatalf("too few workers:%s", w)
		}
		w.offered = 20
		settles(t, w, "the fall")
		if w.workers != 1 {
			t.Errorf("it kept its workers:%s", w)
		}
	})
}

func TestAStepThatDidNotHelpIsTakenBackAndTriedEverMoreRarely(t *testing.T) {
	for name, limit := range map[string]func(*bolt){
		"a store": func(b *bolt) { b.storeLimit = 50 },
		"one key": func(b *bolt) { b.keys = evenKeys(0.97) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachSource(t, func(t *testing.T, kind sourceKind) {
				w := newWorld(1, kind, 200, slowBolt(), &bolt{id: "next", source: "slow", cost: 0.01})
				limit(w.bolts[0])
				w.noise = 0.05
				steps := w.run(10 * time.Minute)
				if len(steps) != 2 || steps[1].Kind != scaling.Undo || w.tasks["slow"] != 1 || w.tasks["next"] != 1 || !w.holds("slow", scaling.DidNotHelp) {
					t.Fatalf("want one step, its undoing and a hold:%s", w)
				}
				if outcome := w.record.Decisions[1].Outcome; outcome != scaling.TakenBack {
					t.Errorf("the first step's outcome is %q", outcome)
				}
				// The bans last 12, 24, 48 and 96 minutes.
				if steps := w.run(2 * time.Hour); len(steps) != 3*2 {
					t.Errorf("want three more tries:%s", w)
				}
			})
		})
	}
}

func TestShrinkingThatHurtsIsTakenBack(t *testing.T) {
	w := newWorld(1, paced, 50, slowBolt())
	w.tasks["slow"] = 8
	for len(w.steps) == 0 {
		w.run(beat)
	}
	w.bolts[0].cost *= 3 // as if its state no longer fitted the cache
	for len(w.steps) == 1 && w.record.Pending() != nil {
		w.run(beat)
	}
	w.bolts[0].cost /= 3
	w.run(10 * time.Minute)
	if len(w.steps) != 2 || w.steps[1].Kind != scaling.Undo || w.tasks["slow"] != 8 {
		t.Errorf("want it back at 8 tasks, to stay:%s", w)
	}
}

func TestBoundsHold(t *testing.T) {
	w := newWorld(1, paced, 2000, slowBolt(), &bolt{id: "next", source: "slow", cost: 0.002})
	w.machines = 8
	w.conf = config.Config{
		config.AutoscaleMinTasks.Name: 2, config.AutoscaleMaxTasks.Name: 10, config.AutoscaleMaxWorkers.Name: 3, config.AutoscaleTasksPerWorker.Name: 2,
	}
	w.run(5 * time.Minute)
	// Ten tasks let 500 tuples through, for which the next bolt needs no more than its least.
	if w.tasks["slow"] != 10 || w.tasks["next"] != 2 || w.tasks["source"] != 1 || w.workers != 3 || !w.holds("slow", scaling.Bound) {
		t.Errorf("want 10 and 2 tasks on 3 workers:%s", w)
	}
	w.offered = 1
	w.run(5 * time.Minute)
	if w.tasks["slow"] != 2 || w.tasks["next"] != 2 {
		t.Errorf("want 2 tasks each:%s", w)
	}
}

func TestASourceThatFallsBehindGetsTasksAndGivesOnlyThoseBack(t *testing.T) {
	w := newWorld(1, reporting, 5000, &bolt{id: "quick", source: "source", cost: 1e-5})
	w.spoutCost, w.tasks["source"] = 0.001, 2
	if steps := w.run(10 * time.Minute); len(steps) > 3 || w.backlog > 1 {
		t.Fatalf("it is %.0f behind:%s", w.backlog, w)
	}
	w.offered = 10
	if w.run(10 * time.Minute); w.tasks["source"] != 2 {
		t.Errorf("want the user's two tasks:%s", w)
	}
}
