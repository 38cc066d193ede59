package graph

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
)

// counting is valid: "count" keeps a value for each word.
func counting() (t *Topology, spout, bolt *Component) {
	code, streams := Code{Language: Go}, []Stream{{ID: "default", Fields: []string{"word", "lang"}}, {ID: "rules", Fields: []string{"rule"}}}
	t = &Topology{Definition: "d", Parameters: json.RawMessage(`{"a":1,"b":2}`), Components: []Component{
		{ID: "words", Spout: true, Code: code, Parallelism: 1, Streams: streams},
		{
			ID: "count", Code: code, Parallelism: 2, Streams: streams, States: []State{{Name: "n", Kind: ValueState, Schema: json.RawMessage(`{"kind": "int"}`)}},
			Inputs: []Input{{Source: "words", Stream: "default", Grouping: Fields, Fields: []string{"word"}}},
		},
	}}
	return t, &t.Components[0], &t.Components[1]
}

func TestTheRulesOfCheckpointedTopologies(t *testing.T) {
	rules := func(g Grouping, fields ...string) func(_, bolt *Component) {
		return func(_, bolt *Component) {
			bolt.Inputs = append(bolt.Inputs, Input{Source: "words", Stream: "rules", Grouping: g, Fields: fields})
		}
	}
	for _, c := range []struct {
		name, want string
		change     func(spout, bolt *Component)
	}{
		{"a broadcast beside the key", "", rules(All)},
		{"a second key of as many fields", "", rules(Fields, "rule")},
		{"a global key", "", func(_, b *Component) { b.Inputs[0].Grouping, b.Inputs[0].Fields = Global, nil }},
		{"a spout's table", "", func(s, _ *Component) { s.States = []State{{Name: "at", Kind: TableState}} }},
		{"a table behind a shuffle", "", func(s, b *Component) { rules(Shuffle)(s, b); b.States[0].Kind = TableState }},
		{"a shuffle", "by shuffle grouping: use FieldsGrouping", rules(Shuffle)},
		{"a partial key", "by partial-key grouping", rules(PartialKey, "rule")},
		{"global beside fields", `1 fields from "words" and 0`, rules(Global)},
		{"only a broadcast", "no input gives it a key", func(_, b *Component) { b.Inputs[0].Grouping = All }},
		{"a cycle", "is on a cycle", func(_, b *Component) {
			b.Inputs = append(b.Inputs, Input{Source: "count", Stream: "rules", Grouping: All})
		}},
		{"a spout's value", "a spout has no keys", func(s, b *Component) { s.States = b.States }},
		{"a shell bolt", "only a Go component", func(_, b *Component) { b.Code = Code{Language: Shell, Command: "python3"} }},
		{"a name twice", "two states called", func(_, b *Component) { b.States = append(b.States, b.States[0]) }},
		{"a reserved name", "are reserved", func(_, b *Component) { b.States[0].Name = "__retries" }},
		{"an unknown kind", "unknown kind", func(_, b *Component) { b.States[0].Kind = "heap" }},
		{"failures when tracked", "needs a checkpointed topology", func(_, b *Component) { b.States, b.FailuresTo = nil, "rules" }},
		{"failures to other fields", "must be a plain stream with the fields", func(_, b *Component) { b.FailuresTo = "rules" }},
		{"transactions", "needs tracking", func(s, _ *Component) { s.Config = config.Config{config.NeedsTracking.Name: true} }},
	} {
		topology, spout, bolt := counting()
		c.change(spout, bolt)
		err := Validate(topology, nil)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v; want %q", c.name, err, c.want)
		}
	}
}

func TestDiffSeesStatesButNotTheirSpacing(t *testing.T) {
	submitted, _, _ := counting()
	built, _, bolt := counting()
	bolt.States[0].Schema = json.RawMessage(`{"kind":"int"}`)
	if err := Diff(submitted, built); err != nil {
		t.Error(err)
	}
	bolt.States[0].Schema = json.RawMessage(`{"kind":"string"}`)
	if err := Diff(submitted, built); err == nil || !strings.Contains(err.Error(), `keeps the value "n"`) {
		t.Errorf("another schema gave %v", err)
	}
}

func TestAnOriginFollowsTheParametersValues(t *testing.T) {
	topology, _, bolt := counting()
	first := topology.Origin()
	topology.Parameters = json.RawMessage(`{"b": 2, "a": 1}`)
	if again := topology.Origin(); again.Parameters != first.Parameters || again.KeyFields["count"] != 1 {
		t.Errorf("%+v became %+v", first, again)
	}
	topology.Parameters = json.RawMessage(`{"a":1,"b":3}`)
	if topology.Origin().Parameters == first.Parameters {
		t.Error("other parameters have the same digest")
	}
	if bolt.States = nil; topology.Origin() != nil {
		t.Error("a tracked topology has an origin")
	}
}
