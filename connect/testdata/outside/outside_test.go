package outside

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

func setUp(build func(b *topology.Builder)) galetest.Setup {
	definition := topology.Define("outside", func(b *topology.Builder, _ struct{}) error {
		build(b)
		return nil
	})
	return galetest.Topology(definition.With(struct{}{}))
}

func TestABadLineIsDropped(t *testing.T) {
	setUp(func(b *topology.Builder) {
		b.Spout("lines", func() topology.Spout { return &Lines{Journal: "lines", Text: []string{"1", "1", "two", "3"}} })
		b.Bolt("distinct", func() topology.Bolt { return new(Distinct) }).FieldsGrouping("lines", "line")
	}).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Second)
		if got := fmt.Sprint(run.Emitted("distinct"), len(run.Failed("lines")), run.Errors()); got != "[[1] [3]] 1 []" {
			t.Errorf("got %s", got)
		}
	})
}

// threeBatches is a source of three empty batches.
type threeBatches struct{}

func (threeBatches) Outputs() []topology.Stream                            { return topology.Fields("n") }
func (threeBatches) Open(context.Context, *topology.Task) error            { return nil }
func (threeBatches) Close(context.Context) error                           { return nil }
func (threeBatches) Emit(context.Context, int, *transactional.Batch) error { return nil }

func (threeBatches) Plan(_ context.Context, txid int64, _ int) (int, bool, error) {
	return 0, txid <= 3, nil
}

// A forgetful committer has a store that is emptied before the third batch.
type forgetful struct{ total *Total }

func (forgetful) Outputs() []topology.Stream { return nil }

func (forgetful) Execute(context.Context, *topology.Tuple, *transactional.Batch) error { return nil }

func (c forgetful) Finish(ctx context.Context, batch *transactional.Batch) error {
	if batch.TxID() == 3 {
		*c.total = Total{}
	}
	return c.total.Add(ctx, 1)
}

func TestALostBatchIsNoticed(t *testing.T) {
	total := new(Total)
	setUp(func(b *topology.Builder) {
		tx := transactional.New(b, "sums")
		tx.Spout("batches", transactional.From(func() transactional.Spout[int] { return threeBatches{} }))
		tx.Committer("add", func() transactional.Bolt { return forgetful{total} }).GlobalGrouping("batches")
	}).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(time.Second)
		if errors := fmt.Sprint(run.Errors()); !strings.Contains(errors, "the total has lost txid 2 of sums") {
			t.Errorf("got %s", errors)
		}
	})
}
