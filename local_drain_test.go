package gale_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A keeper never acks a tuple. It calls execute for each, ticks included.
type keeper struct {
	topology.BaseBolt
	execute func(*topology.Tuple)
}

func (keeper) Prepare(context.Context, *topology.Task, *topology.Collector) error { return nil }
func (k keeper) Execute(_ context.Context, in *topology.Tuple)                    { k.execute(in) }

// A flusher's first tick lasts until released is closed.
type flusher struct {
	topology.BaseBasicBolt
	began    *atomic.Bool
	released <-chan struct{}
}

func (f flusher) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if in.IsTick() && f.began.CompareAndSwap(false, true) {
		<-f.released
	}
	return nil
}

func TestALocalKillWaitsForALongCallAndNotForHeldTuples(t *testing.T) {
	local := newLocalCluster(t)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	// startAndKill gives the outcome of the kill, which begins once the spout has emitted.
	startAndKill := func(name string, execute func(*topology.Tuple), others ...flusher) <-chan error {
		p := new(probe)
		holding := topology.Define("holding", func(b *topology.Builder, _ struct{}) error {
			b.Spout("probe", func() topology.Spout { return p }).MaxPending(1)
			b.Bolt("keeper", func() topology.Bolt { return keeper{execute: execute} }).TickEvery(50 * time.Millisecond).ShuffleGrouping("probe")
			for _, other := range others {
				b.BasicBolt("flusher", func() topology.BasicBolt { return other }).Concurrency(2).TickEvery(50 * time.Millisecond).ShuffleGrouping("probe")
			}
			return nil
		}).With(struct{}{})
		must(t, local.Submit(ctx, name, holding, topology.Config{"topology.message.timeout.secs": 3600, "supervisor.worker.shutdown.sleep.secs": 1}))
		testenv.Eventually(t, "a tuple", func() bool { return p.emitted.Load() > 0 })
		outcome := make(chan error, 1)
		go func() { outcome <- local.Kill(ctx, name) }()
		return outcome
	}
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	inExecute := startAndKill("in a long Execute", func(in *topology.Tuple) {
		if !in.IsTick() {
			<-released
		}
	})
	// This tick begins after the tuple has been executed, so no queue shows it.
	holds := false
	inTick := startAndKill("in a long tick", func(in *topology.Tuple) {
		if in.IsTick() && holds {
			<-released
		}
		holds = holds || !in.IsTick()
	})
	inConcurrentTick := startAndKill("in a concurrent tick", func(*topology.Tuple) {}, flusher{began: new(atomic.Bool), released: released})

	must(t, <-startAndKill("holding", func(*topology.Tuple) {}))
	if ctx.Err() != nil {
		t.Error("the kill waited for the held tuple")
	}
	// A kill that gave up on a call would end once the shutdown's grace had passed.
	select {
	case err := <-inExecute:
		t.Fatalf("the kill ended during an Execute: %v", err)
	case err := <-inTick:
		t.Fatalf("the kill ended during a tick: %v", err)
	case err := <-inConcurrentTick:
		t.Fatalf("the kill ended during a concurrent bolt's tick: %v", err)
	case <-time.After(2 * time.Second):
	}
	release()
	cancel()
	must(t, errors.Join(<-inExecute, <-inTick, <-inConcurrentTick))
}
