package worker

import (
	"context"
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

func TestARestoredWatermarkDoesNotPassATupleThatAwaitsARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const windowEnd = 7 * keyCount
		var isBack atomic.Bool
		var totals testenv.List[int64]
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 100, pause: 100 * time.Millisecond, isEndless: true}).addPositioned(b, "numbers")
			// The other tasks' watermarks get past the window's end.
			b.BasicBolt("window", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				switch key := state.KeyOf(in); {
				case atEnd.Rang(in):
					totals.Add(tallies.Take(key).count)
				case in.Int(1) == 20 && !isBack.Load():
					return errDown
				case in.Int(1) < windowEnd:
					tallies.Edit(key).add(in.Int(1))
					atEnd.Set(key, time.Unix(windowEnd, 0))
				}
				return nil
			})).FieldsGrouping("numbers", "key").Parallelism(3).Keeps(tallies, atEnd)
		})
		for range 2 {
			time.Sleep(20 * time.Second)
			testenv.Must(t, r.RollBack(t.Context()))
		}
		time.Sleep(time.Second)
		isBack.Store(true)
		time.Sleep(20 * time.Second)
		if got := totals.All(); !slices.Equal(got, slices.Repeat([]int64{7}, keyCount)) {
			t.Errorf("the keys' windows held %v, and not 7 each", got)
		}
	})
}

func TestACheckpointHasTheWatermarkOfItsBarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var background sync.WaitGroup
		t.Cleanup(background.Wait)
		var marks, late testenv.List[int64]
		// It feeds no state, so it takes more input while a barrier waits for its acks.
		ackLater := func(b *plainBolt, in *topology.Tuple) {
			if told := marks.All(); len(told) > 0 && in.Int(1) < told[len(told)-1] {
				late.Add(in.Int(1))
			}
			background.Go(func() {
				time.Sleep(2 * time.Second)
				b.out.Ack(in)
			})
		}
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 100, pause: 100 * time.Millisecond}).addPositioned(b, "numbers")
			b.Bolt("write", func() topology.Bolt {
				marks.Add(0)
				return &markBolt{plainBolt{execute: ackLater}, &marks}
			}).ShuffleGrouping("numbers")
		})
		time.Sleep(5 * time.Second)
		testenv.Must(t, r.RollBack(t.Context()))
		r.awaitEnd()
		if len(late.All()) > 0 {
			t.Errorf("%v came behind the watermark", late.All())
		}
	})
}

func TestATimerThatIsNotAckedRingsAgainAfterARollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var background sync.WaitGroup
		t.Cleanup(background.Wait)
		numbers, count := &tape{count: 1, isEndless: true}, &counter{showsAlways: true}
		r := startRig(t, func(b *topology.Builder) {
			b.Checkpoints(100 * time.Millisecond)
			numbers.addPositioned(b, "numbers")
			b.Bolt("remind", plain(func(b *plainBolt, in *topology.Tuple) {
				if !alarm.Rang(in) {
					alarm.Set(state.KeyOf(in), time.Now().Add(time.Second))
					b.out.Ack(in)
					return
				}
				background.Go(func() {
					time.Sleep(time.Second)
					b.out.Emit(in, int64(0), int64(0))
					b.out.Ack(in)
				})
			})).FieldsGrouping("numbers", "key").Keeps(alarm)
			count.add(b, "remind")
		})
		time.Sleep(1500 * time.Millisecond)
		testenv.Must(t, r.RollBack(t.Context()))
		time.Sleep(time.Minute)
		count.expect(t, nil, numbers)
	})
}
