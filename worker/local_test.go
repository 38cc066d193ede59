package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// A burstSpout emits 50 untracked tuples as it opens.
type burstSpout struct{ topology.BaseSpout }

func (burstSpout) Outputs() []topology.Stream      { return topology.Fields("n") }
func (burstSpout) NextTuple(context.Context) error { return nil }

func (burstSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	for n := range 50 {
		out.Emit(n)
	}
	return nil
}

func TestLocalDrainWaitsForUntrackedTuplesToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed atomic.Int64
		definition := topology.Define("test", func(b *topology.Builder, _ struct{}) error {
			b.Spout("numbers", func() topology.Spout { return burstSpout{} })
			b.BasicBolt("relay", topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				out.Emit(in.Int(0))
				return nil
			}, "n")).ShuffleGrouping("numbers")
			b.BasicBolt("slow", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
				time.Sleep(100 * time.Millisecond)
				executed.Add(1)
				return nil
			})).ShuffleGrouping("relay")
			return nil
		})
		plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
		if err != nil {
			t.Fatal(err)
		}
		local := StartLocal("local", plan, plan.Defaults, slog.New(slog.DiscardHandler))
		synctest.Wait()
		if err := errors.Join(local.Drain(t.Context()), local.Close()); err != nil || executed.Load() != 50 {
			t.Errorf("drained after %d of 50: %v", executed.Load(), err)
		}
	})
}
