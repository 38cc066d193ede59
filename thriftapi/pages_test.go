package thriftapi

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/stats"
)

// A pagedNimbus has one topology, with a bolt for each key of its errors.
type pagedNimbus struct {
	Nimbus
	info TopologyInfo
}

func (n pagedNimbus) TopologyInfo(context.Context, string) (TopologyInfo, error) { return n.info, nil }

func (n pagedNimbus) Stored(context.Context, string) (*graph.Topology, config.Config, error) {
	declared := new(graph.Topology)
	for id := range n.info.Errors {
		declared.Components = append(declared.Components, graph.Component{ID: id})
	}
	return declared, config.Config{}, nil
}

func TestAPagesLatencyIsWeightedByTuplesAndItsCapacityIsTheBusiestTasks(t *testing.T) {
	executor := func(id int, executed int64, millisEach float64) Executor {
		input := stats.Input{Source: "lines", Stream: "default", Executed: executed, ExecuteNanos: float64(executed) * millisEach * 1e6}
		tasks := map[int]stats.Task{id: {Millis: 1000, Inputs: []stats.Input{input}}}
		return Executor{Tasks: graph.Range{First: id, Last: id}, Component: "split", Stats: tasks}
	}
	info := TopologyInfo{Executors: []Executor{executor(1, 90, 1), executor(2, 10, 41)}, Errors: map[string][]stats.ErrorReport{"split": nil, "unplaced": nil}}
	page, err := service{nimbus: pagedNimbus{info: info}, frameBytes: 1 << 20}.GetTopologyPageInfo(t.Context(), "id", "600", false)
	must(t, err)
	split := page.IDToBoltAggStats["split"].SpecificStats.Bolt
	if split.GetExecuted() != 100 || split.GetExecuteLatencyMs() != 5 || split.GetCapacity() != 0.41 {
		t.Errorf("executed %d in %v ms each, at capacity %v", split.GetExecuted(), split.GetExecuteLatencyMs(), split.GetCapacity())
	}
	if page.IDToBoltAggStats["unplaced"] == nil {
		t.Error("a component without a worker is missing")
	}
}

func TestAnOwnersResourcesAreAddedUpAndTakenFromTheGuarantee(t *testing.T) {
	one := TopologySummary{TopologyBasics: TopologyBasics{
		Requested: resource.Amounts{CPU: 40, MemoryMB: 600, OffHeapMB: 100}, Assigned: resource.Amounts{CPU: 30, MemoryMB: 400},
	}}
	s := ownerSummary("ada", []TopologySummary{one, one}, map[string]float64{"memory": 1000})
	got := []float64{s.GetRequestedOnHeapMemory(), s.GetRequestedTotalMemory(), s.GetMemoryUsage(), s.GetCPUUsage(), s.GetMemoryGuaranteeRemaining()}
	if !slices.Equal(got, []float64{1000, 1200, 800, 60, 200}) || s.IsSetCPUGuarantee() {
		t.Errorf("got %v, and a guarantee of %v for CPU", got, s.CPUGuarantee)
	}
}

func TestLargePagesFitTheJavaClientsFrame(t *testing.T) {
	info := TopologyInfo{
		Executors: slices.Repeat([]Executor{{Tasks: graph.Range{First: 1, Last: 1}, Component: "a"}}, 1000),
		Errors:    map[string][]stats.ErrorReport{},
	}
	for id := range strings.SplitSeq("abcdefgh", "") {
		info.Errors[id] = []stats.ErrorReport{{Text: strings.Repeat("x", 16<<10)}}
	}
	s := service{nimbus: pagedNimbus{info: info}, frameBytes: 64 << 10}

	topology, err := s.GetTopologyPageInfo(t.Context(), "id", "", false)
	must(t, err)
	if !s.fits(t.Context(), topology) || len(topology.IDToBoltAggStats) != 8 {
		t.Errorf("the topology's page, with %d bolts, is too large or lacks some", len(topology.IDToBoltAggStats))
	}
	component, err := s.GetComponentPageInfo(t.Context(), "id", "a", "", false)
	must(t, err)
	if !s.fits(t.Context(), component) || len(component.ExecStats) < 100 || component.GetNumExecutors() != 1000 {
		t.Errorf("the component's page lists %d executors of %d", len(component.ExecStats), component.GetNumExecutors())
	}
}
