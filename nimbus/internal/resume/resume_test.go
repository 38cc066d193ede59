package resume

import (
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
)

// keeping returns a topology whose bolt "count" keeps a T under a name, for a key of these fields.
func keeping[T any](t *testing.T, name string, key ...string) *graph.Topology {
	t.Helper()
	codec, err := schema.For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return &graph.Topology{Components: []graph.Component{{
		ID: "count", Inputs: []graph.Input{{Grouping: graph.Fields, Fields: key}},
		States: []graph.State{{Name: name, Kind: graph.ValueState, Schema: codec.Schema()}},
	}}}
}

func TestWhatMayTakeOverAState(t *testing.T) {
	type total struct{ Sum int }
	type wider struct{ Sum, Count int }
	first, second := keeping[total](t, "n", "word"), keeping[wider](t, "n", "word")
	retrying := Stored(&manifest.Manifest{Components: map[string]manifest.Component{
		"lookup": {Tables: map[string][]manifest.Table{"__retries": {{}}}}, "idle": {},
	}}, nil)
	for _, c := range []struct {
		name     string
		legacies []Legacy
		next     *graph.Topology
		drop     bool
		want     string
	}{
		{"an added field", []Legacy{Running(first)}, second, false, ""},
		{"a return to the former type", []Legacy{Running(second)}, first, true, "Count is gone"},
		{"a type that the running code may yet commit", []Legacy{Running(first), Running(second)}, first, false, "Count is gone"},
		{"a longer key", []Legacy{Running(first)}, keeping[total](t, "n", "word", "lang"), true, "keys of 1 fields"},
		{"a renamed field of the key", []Legacy{Running(first)}, keeping[total](t, "n", "term"), false, ""},
		{"a renamed state", []Legacy{Running(first)}, keeping[total](t, "m", "word"), false, `no longer declares state "n" of "count"`},
		{"a dropped state, with a new key", []Legacy{Running(first)}, keeping[string](t, "m", "a", "b"), true, ""},
		{"a tracked topology", []Legacy{Running(first)}, &graph.Topology{}, false, "--drop-state"},
		{"a bolt that goes with its retries", []Legacy{retrying}, first, false, `declares the checkpointed bolt "lookup", whose failed tuples may await a retry:`},
	} {
		err := Check(c.next, c.drop, c.legacies...)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v; want %q", c.name, err, c.want)
		}
	}
}

func TestHomesAreInTheOrderOfTheLatestWriters(t *testing.T) {
	m := &manifest.Manifest{Files: []manifest.File{
		{Name: manifest.FileName(1, 1, 1), Holders: []string{"old", "a"}},
		{Name: manifest.FileName(2, 2, 1), Holders: []string{"a", "b"}},
		{Name: manifest.FileName(2, 1, 1), Holders: []string{"b", "c"}},
	}}
	if got, want := Homes(m), []string{"b", "a", "c", "old"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}
