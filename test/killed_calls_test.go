//go:build linux && chaos

package test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/topology/drpc"
)

func TestWhatAKilledTopologyServedIsUnknown(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{2, 2}, DRPC: 1})
	client := o.newQuerier("", nil, nil).client
	awaitOutcome := func(what, function string, want error) {
		o.eventually(function+" to be "+what, func() bool {
			// A query that is caught by the kill waits for the next run.
			ctx, cancel := context.WithTimeout(o.Context(), 2*time.Second)
			defer cancel()
			_, err := client.Call(ctx, function, "k0")
			return errors.Is(err, want)
		})
	}
	o.order(5, 1)
	for _, wait := range [][]string{{"-w", "0"}, {"-w", "2"}, nil} {
		o.succeeds(o.storm("jar", o.build("examples"), "reach", "reach", "-c", "topology.workers=2"))
		o.succeeds(o.tally("t", "--queried"))
		for name, function := range map[string]string{"reach": "reach", "t": "t:sum:sums"} {
			awaitOutcome("served", function, nil)
			o.succeeds(o.storm("kill", append([]string{name}, wait...)...))
			awaitOutcome("unknown", function, drpc.ErrNotServed)
		}
		o.eventually("the workers to stop", func() bool { return len(o.workers()) == 0 })
	}
}
