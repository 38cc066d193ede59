package topology_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

func plan[P any](parameters P, build func(*topology.Builder, P)) (*program.Plan, error) {
	definition := topology.Define("test", func(b *topology.Builder, p P) error { build(b, p); return nil })
	return (*program.Bound)(definition.With(parameters)).Plan()
}

type ticking struct{ topology.BaseBolt }

func (ticking) Prepare(context.Context, *topology.Task, *topology.Collector) error { return nil }
func (ticking) Execute(context.Context, *topology.Tuple)                           {}

func (ticking) Config() topology.Config {
	return topology.Config{"topology.tick.tuple.freq.secs": 5, "mine": "kept"}
}

func newTicking() topology.Bolt { return ticking{} }

func TestABuilderGivesTheGraph(t *testing.T) {
	type parameters struct{ Tasks int }
	got, err := plan(parameters{4}, func(b *topology.Builder, p parameters) {
		b.Workers(3)
		b.MessageTimeout(1500 * time.Millisecond)
		b.BasicBolt("a", topology.Func(nil, "x")).Parallelism(2).Tasks(p.Tasks).Emits(topology.Stream{ID: "side", Direct: true})
		b.Bolt("b", newTicking).TickEvery(time.Second).FieldsGrouping("a", "x").DirectGrouping("a").OnStream("side")
	})
	if err != nil {
		t.Fatal(err)
	}
	code := graph.Code{Language: graph.Go}
	want := &graph.Topology{Definition: "test", Parameters: json.RawMessage(`{"Tasks":4}`), Components: []graph.Component{
		{
			ID: "a", Code: code, Parallelism: 2, Config: config.Config{"topology.tasks": 4},
			Streams: []graph.Stream{{ID: "default", Fields: []string{"x"}}, {ID: "side", Direct: true}},
		},
		{
			ID: "b", Code: code, Parallelism: 1, Config: config.Config{"topology.tick.tuple.freq.secs": 1.0, "mine": "kept"},
			Inputs: []graph.Input{
				{Source: "a", Stream: "default", Grouping: graph.Fields, Fields: []string{"x"}},
				{Source: "a", Stream: "side", Grouping: graph.Direct},
			},
		},
	}}
	if diff := cmp.Diff(want, got.Graph); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(config.Config{"topology.workers": 3, "topology.message.timeout.secs": 1.5}, got.Defaults); diff != "" {
		t.Error(diff)
	}
}

func TestABuilderReportsAllItsMistakes(t *testing.T) {
	_, err := plan(struct{}{}, func(b *topology.Builder, _ struct{}) {
		b.MessageTimeout(60)
		b.Spout("a", nil)
		b.Bolt("b", newTicking).TickEvery(5).Concurrency(2).OnStream("side")
		b.BasicBolt("c", topology.Func(nil)).Concurrency(0).CustomGrouping("a", nil)
	})
	for _, want := range []string{
		"MessageTimeout was given 60ns", "TickEvery was given 5ns", `"a" needs a function`, "only a basic bolt", "OnStream without",
		"concurrency of 0", "custom grouping, not nil",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLikelySlipsGetAWarning(t *testing.T) {
	got, err := plan(struct{}{}, func(b *topology.Builder, _ struct{}) {
		b.Set("topology.worker", 2)
		b.Bolt("clock", newTicking).Set("topology.tick.tuple.freq.sec", 1)
		b.BasicBolt("fed", topology.Func(nil)).ShuffleGrouping("clock")
		b.BasicBolt("forgotten", topology.Func(nil))
	})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{
		`Gale does not read "topology.worker": did you mean topology.workers?`,
		`bolt "clock": Gale does not read "topology.tick.tuple.freq.sec": did you mean topology.tick.tuple.freq.secs?`,
		`bolt "forgotten" will get no tuples: give it a grouping, such as ShuffleGrouping`,
	}, graph.Doubts(got.Graph, got.Defaults)); diff != "" {
		t.Error(diff)
	}
}

func TestParametersThatWouldNotReachAWorkerAreRefused(t *testing.T) {
	type hidden struct{ input string }
	if _, err := plan(hidden{"x"}, func(*topology.Builder, hidden) {}); err == nil || !strings.Contains(err.Error(), "input would not reach") {
		t.Errorf("got %v", err)
	}
	type login struct{ Password topology.Secret }
	_, err := plan(login{"hunter2"}, func(*topology.Builder, login) {})
	if err == nil || !strings.Contains(err.Error(), "must be a reference") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestASecretIsReadWhereItIsRevealed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte(" from file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GALE_TEST_PASSWORD", "from env")
	for secret, want := range map[topology.Secret]string{"": "", "env:GALE_TEST_PASSWORD": "from env", topology.Secret("file:" + file): " from file"} {
		if got, err := secret.Reveal(); got != want || err != nil {
			t.Errorf("%s gave %q and %v", secret, got, err)
		}
	}
	for _, secret := range []topology.Secret{"env:GALE_TEST_UNSET", topology.Secret("file:" + file + ".missing"), "hunter2"} {
		if _, err := secret.Reveal(); err == nil {
			t.Errorf("%s was revealed", secret)
		}
	}
}
