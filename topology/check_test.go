package topology_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A checking bolt hands its Check to a function.
type checking struct {
	ticking
	check func(self topology.Node, graph map[string]topology.Node) []string
}

func (c checking) Check(self topology.Node, graph map[string]topology.Node) []string {
	return c.check(self, graph)
}

func checkedBy(check func(topology.Node, map[string]topology.Node) []string) func() topology.Bolt {
	return func() topology.Bolt { return checking{check: check} }
}

func TestACheckerSeesTheGraphAndRefusesIt(t *testing.T) {
	var self, later topology.Node
	_, err := plan(struct{}{}, func(b *topology.Builder, _ struct{}) {
		b.Bolt("mine", checkedBy(func(node topology.Node, graph map[string]topology.Node) []string {
			self, later = node, graph["later"]
			return []string{"needs a topic"}
		})).Parallelism(2).Tasks(4).FieldsGrouping("later", "word").AllGrouping("absent").OnStream("news")
		b.Bolt("later", newTicking).Emits(topology.Fields("word")...).ShuffleGrouping("later")
	})
	if err == nil || !strings.Contains(err.Error(), `component "mine" needs a topic`) {
		t.Errorf("got %v", err)
	}
	want := []topology.Node{{
		ID: "mine", Tasks: 4, Outputs: map[string]topology.Stream{},
		Inputs: []topology.Input{
			{Source: "later", Stream: "default", Grouping: "fields", Key: []string{"word"}},
			{Source: "absent", Stream: "news", Grouping: "all"},
		},
	}, {
		ID: "later", Tasks: 1, OnCycle: true,
		Inputs:  []topology.Input{{Source: "later", Stream: "default", Grouping: "shuffle"}},
		Outputs: map[string]topology.Stream{"default": {ID: "default", Fields: []string{"word"}}},
	}}
	if diff := cmp.Diff(want, []topology.Node{self, later}); diff != "" {
		t.Error(diff)
	}
}

func TestACheckerChangesTheTopologyOnlyThroughADeclarer(t *testing.T) {
	got, err := plan(struct{}{}, func(b *topology.Builder, _ struct{}) {
		var declarer *topology.BoltDeclarer
		declarer = b.Bolt("mine", checkedBy(func(self topology.Node, _ map[string]topology.Node) []string {
			self.Inputs[0].Key[0] = "changed"
			declarer.AllGrouping("added")
			return nil
		})).FieldsGrouping("words", "word")
	})
	testenv.Must(t, err)
	if inputs := got.Graph.Component("mine").Inputs; len(inputs) != 2 || inputs[0].Fields[0] != "word" || inputs[1].Source != "added" {
		t.Errorf("got %v", inputs)
	}
}

// withTask calls use from a bolt's Execute.
func withTask(t *testing.T, settings topology.Config, use func(ctx context.Context, task *topology.Task)) {
	setup := galetest.BasicBolt(topology.Func(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) error {
		use(ctx, topology.TaskFrom(ctx))
		return nil
	}), "n")
	for key, value := range settings {
		setup = setup.Set(key, value)
	}
	setup.Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(galetest.Input, 1)
		if len(run.Acked(galetest.Input)) != 1 {
			t.Errorf("the bolt did not finish: %v", run.Errors())
		}
	})
}

func TestATaskReadsItsLimitsAsTheEngineDoes(t *testing.T) {
	expect := func(timeout time.Duration, pending int) func(context.Context, *topology.Task) {
		return func(_ context.Context, task *topology.Task) {
			if task.MessageTimeout() != timeout || task.MaxPending() != pending {
				t.Errorf("got %v and %d; want %v and %d", task.MessageTimeout(), task.MaxPending(), timeout, pending)
			}
		}
	}
	withTask(t, nil, expect(30*time.Second, 0))
	withTask(t, topology.Config{"topology.message.timeout.secs": "7", "topology.max.spout.pending": "9"}, expect(7*time.Second, 9))
}

func TestAJournalTakesOnlyJSONAndOnlyFromItsLastClaimant(t *testing.T) {
	withTask(t, nil, func(ctx context.Context, task *topology.Task) {
		first, document, err := task.ClaimJournal(ctx, "position")
		if err != nil || document != nil {
			t.Errorf("a new journal has %q, %v", document, err)
			return
		}
		if err := first.Write(ctx, []byte("41")); err != nil {
			t.Error(err)
		}
		if err := first.Write(ctx, []byte("forty")); err == nil {
			t.Error("text that is not JSON was stored")
		}
		_, document, err = task.ClaimJournal(ctx, "position")
		if err != nil || string(document) != "41" {
			t.Errorf("the next claimant got %q, %v", document, err)
		}
		if err := first.Write(ctx, []byte("42")); err == nil {
			t.Error("the earlier claimant could still write")
		}
	})
}
