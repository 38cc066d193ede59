package worker

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func TestKeysAreCountedThoughTheyWereRewrittenDeletedAndRestored(t *testing.T) {
	seen := state.NewValue[int64]("seen")
	for _, keys := range []int64{300, 20_000} {
		synctest.Test(t, func(t *testing.T) {
			r := startRig(t, func(b *topology.Builder) {
				(&tape{count: 3 * keys, isEndless: true}).addPositioned(b, "tape")
				b.BasicBolt("key", topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
					out.Emit(in.Int(1)%keys, in.Int(1) >= 2*keys && in.Int(1)%3 == 0)
					return nil
				}, "key", "delete")).ShuffleGrouping("tape")
				b.BasicBolt("keep", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
					*seen.Edit(state.KeyOf(in))++
					if in.Value(1) == true {
						seen.Take(state.KeyOf(in))
					}
					return nil
				})).Parallelism(2).FieldsGrouping("key", "key").Keeps(seen)
			})
			time.Sleep(3 * time.Second)
			if err := r.RollBack(t.Context()); err != nil {
				t.Fatal(err)
			}
			r.Stats() // asks for a count
			time.Sleep(time.Second)
			var count int64
			for _, task := range r.Stats()["keep"] {
				count += task.Keys.Count
				if task.Keys.IsEstimate != (keys > 1000) {
					t.Errorf("of %d keys: %+v", keys, task.Keys)
				}
			}
			if want := keys * 2 / 3; keys < 1000 && count != want || math.Abs(float64(count-want)) > 0.1*float64(want) {
				t.Errorf("%d keys are counted as %d", want, count)
			}
			if causes := r.checkpoints().RecentRollbacks; len(causes) != 1 || !strings.Contains(causes[0].Cause, "asked for") {
				t.Errorf("the rollbacks are %+v", causes)
			}
		})
	}
}

func TestAHotKeyIsFoundAmongManyColdOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 4000, pause: 10 * time.Millisecond}).addPositioned(b, "tape")
			b.BasicBolt("key", topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				out.Emit(in.Int(1) * (in.Int(1) % 2))
				return nil
			}, "key")).ShuffleGrouping("tape")
			b.BasicBolt("keep", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil })).FieldsGrouping("key", "key")
		})
		if r.checkpoints().Finished {
			t.Error("the heartbeat says too early that the job has finished")
		}
		r.awaitEnd()
		if !r.checkpoints().Finished {
			t.Error("the heartbeat does not say that the job has finished")
		}
		var hot []stats.HotKey
		for _, values := range r.engine.Values() {
			hot = append(hot, values.HotKeys...)
		}
		if len(hot) != 1 || hot[0].Key != "0" || math.Abs(hot[0].Share-0.5) > 0.15 {
			t.Errorf("half of the keys are 0, and the rest unique: %+v", hot)
		}
		if share := r.Stats()["keep"][0].HottestShare; math.Abs(share-0.5) > 0.15 {
			t.Errorf("the heartbeat gives it a share of %v", share)
		}
	})
}

func TestABlockingTupleIsNamedButItsValuesAreInNoHeartbeat(t *testing.T) {
	seen := state.NewValue[int64]("seen")
	for _, rollsBack := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := startRig(t, func(b *topology.Builder) {
				(&tape{count: 50}).addPositioned(b, "tape")
				b.BasicBolt("keep", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
					if rollsBack {
						*seen.Edit(state.KeyOf(in))++
					}
					if in.Int(1) == 43 {
						return errors.New("no rate")
					}
					return nil
				})).FieldsGrouping("tape", "key").Keeps(seen)
			})
			time.Sleep(time.Minute)
			task := withoutValues(r.Stats()["keep"][0])
			if b := task.Blocker; b == nil || b.Source != "tape" || b.Error != "no rate" || b.RollsBack != rollsBack || b.Failures < 2 {
				t.Fatalf("the blocker is %+v", b)
			}
			c := withoutValues(stats.Task{Checkpoints: new(r.checkpoints())}).Checkpoints
			if told := strings.Join(task.Warnings, "") + c.LastCause; strings.Contains(told, "43]") || !strings.Contains(told, `a tuple on stream "default"`) {
				t.Errorf("a reader is told: %s", told)
			}
			for _, values := range r.engine.Values() {
				if values.Blocker != "[1 43]" {
					t.Errorf("an admin is told: %s", values.Blocker)
				}
			}
		})
	}
}

func TestWaitingForCreditIsNotTimeInExecute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passOn := func(delay time.Duration) func() topology.BasicBolt {
			return topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				time.Sleep(delay)
				out.Emit(in.Int(0))
				return nil
			}, "key")
		}
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 2000}).addPositioned(b, "tape")
			b.BasicBolt("quick", passOn(time.Millisecond)).ShuffleGrouping("tape")
			b.BasicBolt("slow", passOn(20*time.Millisecond)).ShuffleGrouping("quick")
		})
		r.awaitEnd()
		for id, want := range map[string]float64{"quick": 1, "slow": 20} {
			in := r.Stats()[id][0].Inputs[0]
			if got := stats.MeanMillis(in.ExecuteNanos, in.Executed); math.Abs(got-want) > 0.01 {
				t.Errorf("%s takes %v ms a tuple, and is said to take %v", id, want, got)
			}
		}
		if waited := r.Stats()["quick"][0].Load.BlockedMillis; waited < 20_000 {
			t.Errorf("quick has waited for only %d ms", waited)
		}
	})
}

func TestKeysThatHaveOnlyATimerAreCounted(t *testing.T) {
	forget := state.NewTimer("forget", state.Clock)
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 100, isEndless: true}).addPositioned(b, "tape")
			b.BasicBolt("keep", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				forget.Set(state.KeyOf(in), time.Now().Add(time.Hour))
				return nil
			})).FieldsGrouping("tape", "key").Keeps(forget)

			numbers := stream.From(b, "numbers", stream.Slice([]int64{1, 2, 3, 4, 5, 6, 7, 8, 9}))
			timed := numbers.Timed(func(n int64) time.Time { return time.Unix(n, 0) }, 0, window.DropLate())
			keyOf := func(n int64) int64 { return n % keyCount }
			stream.Distinct(stream.KeyBy(numbers, keyOf), "by-clock", time.Hour).Filter(func(int64) bool { return false }).Print("out-1")
			stream.Distinct(stream.KeyBy(timed, keyOf), "by-event-time", time.Hour).Filter(func(int64) bool { return false }).Print("out-2")
		})
		time.Sleep(3 * time.Second)
		r.Stats() // asks for a count
		time.Sleep(time.Second)
		for _, id := range []string{"keep", "by-clock", "by-event-time"} {
			if keys := r.Stats()[id][0].Keys; keys == nil || *keys != (stats.Keys{Count: keyCount}) {
				t.Errorf("%s has %d keys, which are counted as %+v", id, keyCount, keys)
			}
		}
	})
}
