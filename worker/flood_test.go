//go:build chaos

package worker

import (
	"context"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// A flood has a timer for each of a million keys, and all ring when its tape ends.
type flood struct {
	// At each of the first two multiples of floodStretch rings, the bolt says that it has stopped, and waits for its run to end.
	rings   int64
	stopped chan struct{}
	// lateRings counts those after the end of their run.
	lateRings int64
	// final is what state says of the timers that have rung.
	final tally
}

const floodTimers, floodStretch = 1_000_000, 100_000

var floodRung = state.NewTable[tally]("rung")

func (f *flood) build(b *topology.Builder) {
	b.Set(config.WorkerMemoryMB.Name, 256) // so that most timers are only on disk
	(&tape{count: floodTimers}).addPositioned(b, "numbers")
	b.BasicBolt("remind", topology.Func(f.execute)).FieldsGrouping("numbers", "n").Keeps(atEnd, floodRung)
}

func (f *flood) execute(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	key := state.KeyOf(in)
	if !atEnd.Rang(in) {
		atEnd.Set(key, time.Unix(1<<32, 0))
		return nil
	}
	f.final = floodRung.Get(ctx, "all")
	f.final.add(key.Value(0).(int64))
	floodRung.Set(ctx, "all", f.final)
	f.rings++
	if ctx.Err() != nil {
		f.lateRings++
	}
	if f.rings == floodStretch || f.rings == 2*floodStretch {
		f.stopped <- struct{}{}
		<-ctx.Done()
	}
	return nil
}

func TestAMillionTimersRingOnceThoughARollbackAndAKillInterruptThem(t *testing.T) {
	dir, f := t.TempDir(), &flood{stopped: make(chan struct{})}
	r := startRigIn(t, dir, f.build)
	<-f.stopped
	testenv.Must(t, r.RollBack(t.Context()))
	<-f.stopped
	testenv.Must(t, r.Abort())
	r = startRigIn(t, dir, f.build)
	r.awaitEnd()
	testenv.Must(t, r.Abort())

	var want tally
	for n := range int64(floodTimers) {
		want.add(n)
	}
	if f.final != want {
		t.Errorf("the timers that rang add up to %+v, want %+v", f.final, want)
	}
	if f.lateRings > 0 {
		t.Errorf("%d timers rang after their run had ended", f.lateRings)
	}
}
