package stream_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// A running job's state is found by these names, and read by these schemas.
func TestTheOperatorsStatesAreAsTheyWereStored(t *testing.T) {
	plan, err := (*program.Bound)(define(func(b *topology.Builder) {
		in := stream.KeyBy(timed(b, "slice"), keyOf)
		first := func(a, _ event) event { return a }
		stream.Count(in, "count", stream.Running())
		stream.Reduce(in, "reduce", stream.Running(), first)
		stream.Distinct(in, "distinct", time.Hour)
		stream.IntervalJoin(in, in, "interval", 0, time.Hour, first)
		stream.InnerJoin(in, in, "join", window.Tumbling(time.Hour), first)
		stream.Trailing(in, "trailing", time.Hour, func(e event, _ []event) event { return e })
		table := stream.NewTable(b, "table", func() stream.TableSource[string, int] { return new(slowTable) })
		stream.Lookup(in, "look-up", table, func(e event, _ int, _ bool) event { return e })
	})).Plan()
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, c := range plan.Graph.Components {
		for _, s := range c.States {
			fmt.Fprintln(&got, strings.TrimSpace(fmt.Sprint(c.ID, " ", s.Name, " ", s.Kind, " ", string(s.Schema))))
		}
	}
	want, err := os.ReadFile("testdata/stored.txt")
	if err != nil || got.String() != string(want) {
		t.Errorf("the states are not those in testdata/stored.txt (%v):\n%s", err, &got)
	}
}
