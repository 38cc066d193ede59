package engine

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/topology"
)

// isolate breaks every link of two workers, and lets none be dialled until rejoin is called.
func (r *rig) isolate() (rejoin func()) {
	r.mu.Lock()
	workers := r.workers
	r.workers = nil
	r.mu.Unlock()
	r.cut(0, 1)
	r.cut(1, 0)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.workers = workers
	}
}

// Pressure reaches a sender in two ways: as a want of credit, and in a cycle as word that another worker is congested.
func TestNoPressureOutlivesItsCause(t *testing.T) {
	shapes := map[string]func(b *topology.Builder, jammed func() topology.BasicBolt){
		"credit": func(b *topology.Builder, jammed func() topology.BasicBolt) {
			b.BasicBolt("jammed", jammed).ShuffleGrouping("numbers").Set(onWorker, 1)
		},
		"a cycle's gate": func(b *topology.Builder, jammed func() topology.BasicBolt) {
			b.BasicBolt("entrance", basic(relay)).ShuffleGrouping("numbers").ShuffleGrouping("jammed").Set(onWorker, 0)
			b.BasicBolt("relay", basic(relay)).ShuffleGrouping("entrance").Set(onWorker, 1)
			b.BasicBolt("jammed", jammed).ShuffleGrouping("relay").Set(onWorker, 1)
		},
	}
	faults := map[string]func(r *rig, clearJam func()){
		"the full worker dies": func(r *rig, clearJam func()) {
			_ = r.worker(1).stop()
			clearJam()
			time.Sleep(time.Minute)
			r.restart(1)
		},
		"the all-clear is lost": func(r *rig, clearJam func()) {
			rejoin := r.isolate()
			clearJam()
			time.Sleep(time.Minute)
			rejoin()
		},
	}
	for pressure, shape := range shapes {
		for name, fault := range faults {
			t.Run(pressure+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { testResumption(t, shape, fault) })
			})
		}
	}
}

func testResumption(t *testing.T, shape func(*topology.Builder, func() topology.BasicBolt), fault func(*rig, func())) {
	numbers, cleared := &source{count: math.MaxInt}, make(chan struct{})
	var executed atomic.Int64
	r := simulate(t, func(b *topology.Builder) {
		b.Workers(2)
		b.Set(queueSize, 8)
		b.Set("topology.acker.executors", 0) // so that only flow control holds the spout back
		b.Spout("numbers", numbers.spout).Set(onWorker, 0)
		shape(b, basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
			if time.Sleep(time.Millisecond); executed.Add(1) > 100 {
				endsBefore(ctx, cleared)
			}
		}))
	})
	time.Sleep(5 * time.Second)
	stalled := numbers.emitted()
	if time.Sleep(time.Second); numbers.emitted() != stalled {
		t.Fatal("the jam did not stop the spout")
	}

	fault(r, func() { close(cleared) })
	before := executed.Load()
	// A link is dialled five times a second, and the bolt then takes a tuple every millisecond.
	if time.Sleep(500 * time.Millisecond); executed.Load()-before < 250 || numbers.emitted()-stalled < 250 {
		t.Errorf("half a second after the recovery, %d more were emitted and %d executed", numbers.emitted()-stalled, executed.Load()-before)
	}
}
