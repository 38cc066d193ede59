package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/topology"
)

// chain puts a spout, a relay and a sink on three workers, with a timeout that no test waits for.
func chain(numbers *source, sink func() topology.BasicBolt) func(*topology.Builder) {
	return func(b *topology.Builder) {
		b.Workers(3)
		b.MessageTimeout(time.Hour)
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("relay", basic(relay)).ShuffleGrouping("numbers")
		b.BasicBolt("sink", sink).ShuffleGrouping("relay")
	}
}

func TestWhatWasInFlightIsReplayedWithoutWaitingForTheTimeout(t *testing.T) {
	for name, fault := range map[string]func(*rig){
		"the next worker restarts":  func(r *rig) { _ = r.worker(1).stop(); time.Sleep(time.Second); r.restart(1) },
		"a further worker restarts": func(r *rig) { _ = r.worker(2).stop(); time.Sleep(time.Second); r.restart(2) },
		"the spout's link is cut":   func(r *rig) { r.cut(0, 1) },
		"the acks' link is cut":     func(r *rig) { r.cut(0, 2) },
		"a link further on is cut":  func(r *rig) { r.cut(1, 2) },
		"a worker moves": func(r *rig) {
			former := r.worker(2)
			r.slots[2].Generation++
			r.restart(2)
			r.worker(0).mesh.Follow(r.slots)
			r.worker(1).mesh.Follow(r.slots)
			r.tb.Cleanup(func() { _ = former.stop() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				numbers := &source{count: 1000, replay: true}
				var executed atomic.Int64
				r := simulate(t, chain(numbers, taking(10*time.Millisecond, &executed)))
				time.Sleep(2 * time.Second)
				fault(r)
				r.await("all are acked", numbers.eachAckedOnce)
				if failures := numbers.failures(); len(failures) == 0 || !errors.Is(failures[0], topology.ErrWorkerLost) {
					t.Errorf("failures: %v", failures)
				}
			})
		})
	}
}

func TestAReplacedWorkerIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 1_000_000}
		var executed atomic.Int64
		r := simulate(t, chain(numbers, taking(10*time.Millisecond, &executed)))
		time.Sleep(time.Second)
		r.slots[1].Generation++
		r.worker(2).mesh.Follow(r.slots) // the relay's worker is cut off from ZooKeeper, and runs on
		time.Sleep(5 * time.Second)
		before := executed.Load()
		if time.Sleep(10 * time.Second); executed.Load() != before {
			t.Errorf("the sink took %d more tuples from a replaced worker", executed.Load()-before)
		}
		if len(r.errorsOf("relay")) == 0 {
			t.Error("the replaced worker reported nothing")
		}
	})
}

func TestSpoutsWaitForALateWorkerSoThatNothingFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 100}
		r := newRig(t, chain(numbers, basic(drop)))
		r.simulated = true
		r.restart(0)
		r.restart(1)
		time.Sleep(3 * time.Second)
		r.restart(2)
		if r.await("all end", numbers.allEnded); !numbers.eachAckedOnce() {
			t.Errorf("failures: %v", numbers.failures())
		}
	})
}

func TestRandomFaultsOnRealLinksLoseNothing(t *testing.T) {
	numbers := &source{count: 60_000, replay: true}
	var reached sync.Map
	r := run(t, chain(numbers, basic(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
		reached.Store(int(in.Int(0)), true)
	})))
	random := rand.New(rand.NewPCG(1, 2))
	for step := 1; step < 20; step++ {
		r.await("acks flow again", func() bool { return numbers.acked() >= step*3000 })
		if slot := 1 + random.IntN(2); random.IntN(2) == 0 {
			r.cut(random.IntN(slot), slot)
		} else {
			_ = r.worker(slot).stop()
			r.restart(slot)
		}
	}
	r.await("all are acked", numbers.eachAckedOnce)
	for n := range numbers.count {
		if _, ok := reached.Load(n); !ok {
			t.Fatalf("%d was acked without reaching the sink", n)
		}
	}
}
