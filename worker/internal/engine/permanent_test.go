package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/galestream/gale/topology"
)

func TestAPermanentErrorReachesTheSpout(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 1}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("parse", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
				return fmt.Errorf("parsing: %w", topology.Permanent(errors.New("no date")))
			})).ShuffleGrouping("numbers")
		})
		r.await("it fails", numbers.allEnded)
		cause, ok := errors.AsType[*topology.ComponentError](numbers.failures()[0])
		if !ok || !cause.Permanent || cause.Message != "parsing: no date" {
			t.Errorf("the cause is %#v", numbers.failures()[0])
		}
	})
}

func TestAPermanentErrorBlamesNoneOfSeveralTrees(t *testing.T) {
	numbers := &source{count: 2}
	var held []*topology.Tuple
	pair := plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
		held = append(held, in)
		if len(held) == 2 {
			out.EmitAnchored(held, 0)
			out.Ack(held[0])
			out.Ack(held[1])
		}
	})
	r := simulate(t, func(b *topology.Builder) {
		b.Spout("numbers", numbers.spout)
		b.Bolt("pair", pair).ShuffleGrouping("numbers")
		b.BasicBolt("store", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
			return topology.Permanent(errors.New("a bad pair"))
		})).ShuffleGrouping("pair")
	})
	r.await("both fail", func() bool { return len(numbers.failures()) == 2 })
	for _, failure := range numbers.failures() {
		cause, ok := errors.AsType[*topology.ComponentError](failure)
		if !ok || cause.Permanent || cause.Component != "store" {
			t.Errorf("the cause is %#v", failure)
		}
	}
}
