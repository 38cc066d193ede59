package transactional_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A forwarder passes on the number 7 in each way that has its input's values among its own.
type forwarder struct{}

func (forwarder) Outputs() []topology.Stream {
	return append(topology.Fields("n"),
		topology.Stream{ID: "longer", Fields: []string{"n", "label"}},
		topology.Stream{ID: "joined", Fields: []string{"left", "right"}},
		topology.Stream{ID: "labelled", Fields: []string{"txid", "attempt"}})
}

func (forwarder) Execute(_ context.Context, in *topology.Tuple, batch *transactional.Batch) error {
	if in.Int(0) == 7 {
		batch.Emit(in.Values()...)
		batch.Stream("longer").Emit(append(in.Values(), "seven")...)
		batch.Stream("joined").Emit(append(in.Values(), in.Values()...)...)
		batch.Stream("labelled").Emit(batch.TxID(), batch.Attempt())
	}
	return nil
}

func (forwarder) Finish(context.Context, *transactional.Batch) error { return nil }

func TestAnInputsValuesCanBePassedOn(t *testing.T) {
	galetest.Topology(define(func(_ *topology.Builder, tx *transactional.Builder) {
		tx.Spout("numbers", tensBelow(10))
		tx.Bolt("forward", func() transactional.Bolt { return forwarder{} }).ShuffleGrouping("numbers")
	})).Test(t, func(t *testing.T, run *galetest.Run) {
		if errors := run.Errors(); len(errors) > 0 {
			t.Fatal(errors[0])
		}
		for stream, want := range map[string]string{"default": "[7]", "longer": "[7 seven]", "joined": "[7 7]", "labelled": "[1 1000000001]"} {
			values := run.Tuples("forward", stream)[0].Values()
			if got := fmt.Sprint(values[:len(values)-2]); got != want {
				t.Errorf("%s has %s; want %s", stream, got, want)
			}
		}
	})
}
