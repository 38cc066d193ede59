package gale_test

import (
	"context"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A keeper never acks a tuple.
type keeper struct{ topology.BaseBolt }

func (keeper) Prepare(context.Context, *topology.Task, *topology.Collector) error { return nil }
func (keeper) Execute(context.Context, *topology.Tuple)                           {}

func TestALocalKillEndsThoughABoltHoldsTuples(t *testing.T) {
	local, p := newLocalCluster(t), new(probe)
	holding := topology.Define("holding", func(b *topology.Builder, _ struct{}) error {
		b.Spout("probe", func() topology.Spout { return p }).MaxPending(3)
		b.Bolt("keeper", func() topology.Bolt { return new(keeper) }).ShuffleGrouping("probe")
		return nil
	}).With(struct{}{})
	must(t, local.Submit(t.Context(), "t", holding, topology.Config{"topology.message.timeout.secs": 3600}))
	testenv.Eventually(t, "tuples to be held", func() bool { return p.emitted.Load() >= 3 })

	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	must(t, local.Kill(ctx, "t"))
	if ctx.Err() != nil {
		t.Error("the kill waited for as long as it was allowed")
	}
}
