package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// dice are a seeded source of chance that several tasks can share.
type dice struct {
	mu     sync.Mutex
	random *rand.Rand
}

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(sides)
}

var errMishap = errors.New("a mishap")

// failing fails one call in so many, and panics in a tenth of those.
func (d *dice) failing(calls int) func(int64) error {
	return func(int64) error {
		if d.roll(calls) > 0 {
			return nil
		}
		if d.roll(10) == 0 {
			panic("a mishap")
		}
		return errMishap
	}
}

// addRelay adds a bolt of any kind that passes each number on once.
func (d *dice) addRelay(b *topology.Builder, id string, background *sync.WaitGroup) *topology.BoltDeclarer {
	switch d.roll(4) {
	case 0:
		return b.BasicBolt(id, relayAfter(d.failing(100)))
	case 1:
		return b.BasicBolt(id, relayAfter(func(n int64) error {
			time.Sleep(time.Duration(d.roll(30)) * time.Millisecond)
			return d.failing(100)(n)
		})).Concurrency(8)
	case 2:
		return b.Bolt(id, plain(relayOnTicks)).TickEvery(200 * time.Millisecond)
	}
	return b.Bolt(id, plain(func(b *plainBolt, in *topology.Tuple) {
		background.Go(func() {
			time.Sleep(time.Duration(d.roll(100)) * time.Millisecond)
			if d.roll(50) == 0 {
				b.out.Fail(in, errMishap)
			} else {
				b.relay(in)
			}
		})
	}))
}

func TestStateIsExactWhateverFails(t *testing.T) {
	for seed := range testenv.Seeds(uint64(24)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var background sync.WaitGroup
				t.Cleanup(background.Wait)
				d := &dice{random: rand.New(rand.NewPCG(seed, 1))}
				// One input is far ahead of the other.
				positioned, ordinary := &tape{count: 600, pause: 7 * time.Millisecond}, &tape{count: 400, pause: time.Duration(seed%3) * time.Millisecond}
				count := &counter{before: d.failing(100), after: d.failing(1500)}
				r := startRig(t, func(b *topology.Builder) {
					b.Checkpoints(300 * time.Millisecond)
					positioned.addPositioned(b, "positioned")
					ordinary.addOrdinary(b, "ordinary").MaxPending(1 + d.roll(500) + 40)
					d.addRelay(b, "first", &background).ShuffleGrouping("positioned").Parallelism(1 + d.roll(3))
					d.addRelay(b, "second", &background).ShuffleGrouping("first").ShuffleGrouping("ordinary").Parallelism(1 + d.roll(3))
					count.add(b, "second").Parallelism(1 + d.roll(3))
				})
				for range 3 {
					time.Sleep(time.Duration(d.roll(1000)) * time.Millisecond)
					testenv.Must(t, r.RollBack(t.Context()))
				}
				r.awaitEnd()
				synctest.Wait()
				count.expect(t, nil, positioned, ordinary)
				acked := slices.Sorted(slices.Values(ordinary.acked.All()))
				if len(acked) != 400 || len(slices.Compact(acked)) != 400 {
					t.Errorf("%d acks for 400 tuples", len(ordinary.acked.All()))
				}
			})
		})
	}
}

func TestAnOrdinarySpoutIsAckedOnlyByACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &tape{count: 10, isEndless: true}
		r := startRig(t, func(b *topology.Builder) {
			b.Checkpoints(time.Minute)
			numbers.addOrdinary(b, "numbers")
			new(counter).add(b, "numbers")
		})
		time.Sleep(50 * time.Second)
		if acked := numbers.acked.All(); len(acked) > 0 {
			t.Errorf("%v were acked before any checkpoint", acked)
		}
		time.Sleep(10 * time.Minute)
		if acked, last := numbers.acked.All(), r.checkpoints().Last; len(acked) != 10 || last > 2 {
			t.Errorf("%d were acked, and an idle topology has taken %d checkpoints", len(acked), last)
		}
	})
}

func TestASpoutAtItsPendingLimitDoesNotWaitForTheInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers, count, began := &tape{count: 50}, new(counter), time.Now()
		startRig(t, func(b *topology.Builder) {
			b.Checkpoints(time.Minute)
			numbers.addOrdinary(b, "numbers").MaxPending(1)
			count.add(b, "numbers")
		}).awaitEnd()
		count.expect(t, nil, numbers)
		if took := time.Since(began); took >= time.Minute {
			t.Errorf("it took %v", took)
		}
	})
}

func TestNeitherABarrierNorARollbackWaitsForAnOrdinarySpout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blocked, other, count := &tape{count: 2, pause: 20 * time.Minute}, &tape{count: 100, pause: time.Second}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			blocked.addOrdinary(b, "blocked")
			other.addPositioned(b, "other")
			count.add(b, "blocked", "other")
		})
		time.Sleep(10 * time.Second)
		testenv.Must(t, r.RollBack(t.Context()))
		time.Sleep(20 * time.Second)
		if last := r.checkpoints().Last; last < 10 {
			t.Errorf("%d checkpoints in half a minute", last)
		}
		r.awaitEnd()
		count.expect(t, nil, blocked, other)
	})
}

func TestADrainEndsWithACheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counted atomic.Int64
		numbers := &tape{count: 1 << 20, pause: 10 * time.Millisecond}
		r := startRig(t, func(b *topology.Builder) {
			b.Checkpoints(time.Hour)
			numbers.addOrdinary(b, "numbers")
			(&counter{after: func(int64) error { counted.Add(1); return nil }}).add(b, "numbers")
		})
		time.Sleep(time.Second)
		testenv.Must(t, r.Drain(t.Context()))
		drained := counted.Load()
		testenv.Must(t, r.Abort()) // a spout that was in a call hears its acks only now
		if acked := int64(len(numbers.acked.All())); acked == 0 || acked != drained {
			t.Errorf("%d were counted and %d acked", drained, acked)
		}
	})
}

func TestCheckpointsKeepASteadyDurationBehindASlowBolt(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 1 << 30}).addPositioned(b, "numbers")
			b.BasicBolt("relay", relayAfter(func(int64) error { return nil })).ShuffleGrouping("numbers")
			(&counter{before: func(int64) error { time.Sleep(20 * time.Millisecond); return nil }}).add(b, "relay")
		})
		for range 10 {
			time.Sleep(30 * time.Second)
			if c := r.checkpoints(); c.Last == 0 || max(c.DurationMillis, c.OpenAgeMillis) > 5000 {
				t.Fatalf("%+v", c)
			}
		}
		r.expectRollbacks(0, 0)
	})
}

func TestABoltThatHoldsTuplesUntilMoreComeIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers, count := &tape{count: 300, pause: 110 * time.Millisecond}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			b.Bolt("batch", plain(func(b *plainBolt, in *topology.Tuple) {
				b.held = append(b.held, in)
				if len(b.held) == 30 {
					b.relayHeld()
				}
			})).ShuffleGrouping("numbers")
			count.add(b, "batch")
		})
		r.awaitEnd()
		count.expect(t, nil, numbers)
		r.expectRollbacks(0, 0)
		r.expectWarning("batch", "at least once")
	})
}

var alarm = state.NewTimer("alarm", state.Clock)

func TestAClockTimerRingsOnceAndSurvivesARollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rang testenv.List[time.Duration]
		began := time.Now()
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 1, isEndless: true}).addPositioned(b, "numbers")
			b.BasicBolt("remind", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				if alarm.Rang(in) {
					rang.Add(time.Since(began))
				} else {
					alarm.Set(state.KeyOf(in), began.Add(time.Minute))
				}
				return nil
			})).FieldsGrouping("numbers", "key").Keeps(alarm)
		})
		for range 2 {
			time.Sleep(40 * time.Second)
			testenv.Must(t, r.RollBack(t.Context()))
		}
		time.Sleep(time.Minute)
		if !slices.Equal(rang.All(), []time.Duration{time.Minute}) {
			t.Errorf("it rang at %v", rang.All())
		}
	})
}

func TestARollbackInterruptsAFloodOfTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rang atomic.Int64
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 5000}).addPositioned(b, "numbers")
			b.BasicBolt("remind", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				if atEnd.Rang(in) {
					rang.Add(1)
					time.Sleep(time.Second)
				} else {
					atEnd.Set(state.KeyOf(in), time.Unix(1<<32, 0))
				}
				return nil
			})).FieldsGrouping("numbers", "n").Keeps(atEnd)
		})
		time.Sleep(10 * time.Second)
		testenv.Must(t, r.RollBack(t.Context()))
		if n := rang.Load(); n == 0 || n > 20 {
			t.Errorf("%d had rung by the end of the rollback", n)
		}
	})
}

// A markBolt notes each watermark that it is told.
type markBolt struct {
	plainBolt
	marks *testenv.List[int64]
}

func (b *markBolt) Watermark(_ context.Context, at time.Time) { b.marks.Add(at.Unix()) }

func noteMarks(marks *testenv.List[int64]) func() topology.Bolt {
	return func() topology.Bolt { return &markBolt{plainBolt{execute: (*plainBolt).relay}, marks} }
}

func TestAWatermarkIsRestoredButNotThatOfTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var marks testenv.List[int64]
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 100, pause: time.Millisecond}).addPositioned(b, "numbers")
			b.Bolt("listen", noteMarks(&marks)).ShuffleGrouping("numbers")
		})
		r.awaitEnd()
		before := marks.All()
		stored, last := before[len(before)-2], before[len(before)-1]
		testenv.Must(t, r.RollBack(t.Context()))
		time.Sleep(time.Second)
		if first := marks.All()[len(before)]; first != stored || stored > 100 || last < 1<<32 {
			t.Errorf("it was told %v, and after the rollback %d", before, first)
		}
	})
}
