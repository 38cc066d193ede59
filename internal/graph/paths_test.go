package graph_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// wired makes a topology from "component<source,source" terms. One without sources is a spout.
func wired(terms string) *graph.Topology {
	t := new(graph.Topology)
	for term := range strings.FieldsSeq(terms) {
		id, sources, isBolt := strings.Cut(term, "<")
		c := graph.Component{ID: id, Spout: !isBolt, Parallelism: 1}
		for source := range strings.FieldsFuncSeq(sources, func(r rune) bool { return r == ',' }) {
			c.Inputs = append(c.Inputs, graph.Input{Source: source, Stream: graph.DefaultStream, Grouping: graph.Shuffle})
		}
		t.Components = append(t.Components, c)
	}
	return t
}

func TestPathsFindCyclesAndDepth(t *testing.T) {
	for terms, want := range map[string]graph.Paths{
		"s":                         {},
		"s a<s b<a c<s,b":           {Depth: 3},
		"s a<s,a":                   {Depth: 1, Cycle: map[string]int{"a": 1}},
		"s z<s,y y<z b<y a<b,a e<a": {Depth: 5, Cycle: map[string]int{"a": 1, "y": 2, "z": 2}},
	} {
		if got := wired(terms).Paths(); got.Depth != want.Depth || !maps.Equal(got.Cycle, want.Cycle) {
			t.Errorf("%s: depth %d and cycles %v, want %d and %v", terms, got.Depth, got.Cycle, want.Depth, want.Cycle)
		}
	}
	paths := wired("s a<s b<a,c c<b other<s").Paths()
	if got := slices.Sorted(maps.Keys(paths.Downstream("a"))); !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("downstream of a are %q", got)
	}
	if got := slices.Sorted(maps.Keys(paths.Upstream("b"))); !slices.Equal(got, []string{"a", "b", "c", "s"}) {
		t.Errorf("upstream of b are %q", got)
	}
}

func TestTasksAreNumberedAsInStorm(t *testing.T) {
	topology := wired("words count<words Print<count")
	topology.Components[1].Parallelism, topology.Components[1].Config = 3, config.Config{"topology.tasks": 5}
	topology.Components[0].Parallelism = 9
	got := topology.Executors(config.Config{"topology.max.task.parallelism": 6})
	want := []graph.Range{{1, 1}, {2, 3}, {4, 5}, {6, 6}, {7, 7}, {8, 8}, {9, 9}, {10, 10}, {11, 11}, {12, 12}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDiffNamesWhatDiffersAndIgnoresOrder(t *testing.T) {
	if err := graph.Diff(wired("s a<s b<a,s"), wired("b<s,a a<s s")); err != nil {
		t.Error(err)
	}
	built := wired("s a<s extra<a")
	built.Components[1].Inputs[0].Grouping = graph.All
	err := graph.Diff(wired("s a<s"), built)
	for _, want := range []string{`only in the worker: bolt "extra"`, `only as submitted: bolt "a" reads stream "default" of "s" by shuffle`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
