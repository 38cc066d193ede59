package worker

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
)

func TestStateExpiresOnTimeAcrossRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hour := state.ExpireAfter(time.Hour)
		last, items, pairs := state.NewValue[int64]("last", hour), state.NewList[int64]("items", hour), state.NewMap[int64, bool]("pairs", hour)
		dir := t.TempDir()
		var seen testenv.List[string]
		// Each start gives the one key the next number, and shows what that found.
		start := func(count int64) *rig {
			r := startRigIn(t, dir, func(b *topology.Builder) {
				(&tape{count: count, isEndless: true}).addPositioned(b, "numbers")
				b.BasicBolt("keep", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
					key, n := state.KeyOf(in), in.Int(1)
					_, hasLast := last.Lookup(key)
					var names []int64
					for name := range pairs.All(key) {
						names = append(names, name)
					}
					seen.Add(fmt.Sprint(hasLast, slices.Collect(items.All(key)), names))
					last.Set(key, n)
					items.Append(key, n)
					pairs.Set(key, n, true)
					return nil
				})).GlobalGrouping("numbers").Keeps(last, items, pairs)
			})
			time.Sleep(time.Minute)
			return r
		}
		for i, down := range []time.Duration{40 * time.Minute, 40 * time.Minute, time.Hour, 0} {
			r := start(int64(i + 1))
			testenv.Must(t, r.RollBack(t.Context()))
			testenv.Must(t, r.Abort())
			time.Sleep(down)
		}
		if want := []string{"false [] []", "true [0] [0]", "true [1] [1]", "false [] []"}; !slices.Equal(seen.All(), want) {
			t.Errorf("the tuples found %q, want %q", seen.All(), want)
		}
	})
}

// A fickleClockSpout panics in Watermark once, after it has passed a number.
type fickleClockSpout struct {
	positionedSpout
	after       int64
	hasPanicked *atomic.Bool
}

func (s *fickleClockSpout) Watermark(ctx context.Context) (time.Time, bool) {
	if s.next > s.after && !s.hasPanicked.Swap(true) {
		panic("no clock")
	}
	return s.positionedSpout.Watermark(ctx)
}

func TestAPanicInAPositionedSpoutsWatermarkRollsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hasPanicked atomic.Bool
		numbers, count := &tape{count: 1000, pause: 10 * time.Millisecond}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			b.Spout("numbers", func() topology.Spout {
				return &fickleClockSpout{positionedSpout{tape: numbers}, 450, &hasPanicked}
			}).Keeps(tapePosition)
			count.add(b, "numbers")
		})
		r.awaitEnd()
		count.expect(t, nil, numbers)
		r.expectRollbacks(1, 1)
		r.expectError("no clock")
	})
}

// A switchedSink is down until it is switched on.
type switchedSink struct{ isOn bool }

func (s switchedSink) Write(context.Context, *sink.Batch[int64]) error {
	if !s.isOn {
		return errDown
	}
	return nil
}

func TestAFolderLosesASinkOnlyOnceThatHasWrittenItsRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		runWithSink := func(s switchedSink) {
			r := startRigIn(t, dir, func(b *topology.Builder) {
				(&tape{count: 20, isEndless: true}).addPositioned(b, "numbers")
				row := func(in *topology.Tuple) (int64, error) { return in.Int(1), nil }
				b.Bolt("out", sink.Bolt(func() sink.Sink[int64] { return s }, row)).ShuffleGrouping("numbers")
			})
			time.Sleep(time.Minute)
			testenv.Must(t, r.Abort())
		}
		openWithoutSink := func(conf config.Config) error {
			definition := topology.Define("test", func(b *topology.Builder, _ struct{}) error {
				(&tape{count: 20, isEndless: true}).addPositioned(b, "numbers")
				return nil
			})
			plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
			testenv.Must(t, err)
			local, err := OpenLocal("test", plan, conf, slog.New(slog.DiscardHandler), LocalOptions{StateDir: dir})
			if err != nil {
				return err
			}
			return local.Abort()
		}
		runWithSink(switchedSink{})
		if err := openWithoutSink(nil); err == nil || !strings.Contains(err.Error(), `20 rows of the sink "out"`) {
			t.Errorf("with rows left, a start without the sink gave %v", err)
		}
		testenv.Must(t, openWithoutSink(config.Config{config.DiscardRows.Name: true}))
		runWithSink(switchedSink{isOn: true})
		testenv.Must(t, openWithoutSink(nil))
	})
}
