package thriftapi

import (
	"strings"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// topologyPage lists every declared component, even while none has been given a worker.
func topologyPage(info TopologyInfo, declared *graph.Topology, window time.Duration) *wire.TopologyPageInfo {
	workers := workerSummaries(info)
	page := &wire.TopologyPageInfo{
		ID: info.ID, Name: &info.Name, Status: &info.Status, Owner: &info.Owner, UptimeSecs: new(toSeconds(info.Uptime)),
		SchedStatus: &info.SchedulerStatus, ReplicationCount: new(clamp32(info.Replicas)),
		NumTasks: new(countTasks(info.Executors)), NumExecutors: new(clamp32(len(info.Executors))), NumWorkers: new(clamp32(len(workers))),
		Workers: workers, TopologyStats: topologyStats(info.Executors),
		IDToSpoutAggStats: map[string]*wire.ComponentAggregateStats{}, IDToBoltAggStats: map[string]*wire.ComponentAggregateStats{},
	}
	page.RequestedMemonheap, page.RequestedMemoffheap, page.RequestedCPU, page.RequestedGenericResources = stormFigures(info.Requested)
	page.AssignedMemonheap, page.AssignedMemoffheap, page.AssignedCPU, page.AssignedGenericResources = stormFigures(info.Assigned)
	byComponent := executorsByComponent(info)
	for _, c := range declared.Components {
		figures := aggregate(c.Spout, byComponent[c.ID], window)
		figures.CommonStats.ResourcesMap = info.Shares.Components[c.ID].Map()
		if reports := info.Errors[c.ID]; len(reports) > 0 {
			figures.LastError = encodeError(reports[0])
		}
		if c.Spout {
			page.IDToSpoutAggStats[c.ID] = figures
		} else {
			page.IDToBoltAggStats[c.ID] = figures
		}
	}
	return page
}

func componentPage(info TopologyInfo, c *graph.Component, window time.Duration) *wire.ComponentPageInfo {
	executors := executorsByComponent(info)[c.ID]
	page := &wire.ComponentPageInfo{
		ComponentID: c.ID, ComponentType: componentType(c.Spout),
		TopologyID: &info.ID, TopologyName: &info.Name, TopologyStatus: &info.Status,
		NumExecutors: new(clamp32(len(executors))), NumTasks: new(countTasks(executors)),
		ResourcesMap:     info.Shares.Components[c.ID].Map(),
		WindowToStats:    map[string]*wire.ComponentAggregateStats{},
		SidToOutputStats: outputAggregates(c.Spout, executors, window),
		ExecStats:        []*wire.ExecutorAggregateStats{},
		Errors:           append([]*wire.ErrorInfo{}, convert(info.Errors[c.ID], encodeError)...),
	}
	if !c.Spout {
		page.GsidToInputStats = inputAggregates(executors, window)
	}
	for _, each := range stormWindows {
		page.WindowToStats[windowName(each)] = aggregate(c.Spout, executors, each)
	}
	for _, e := range executors {
		page.ExecStats = append(page.ExecStats, &wire.ExecutorAggregateStats{
			ExecSummary: encodeExecutor(e, nil), Stats: aggregate(c.Spout, []Executor{e}, window),
		})
	}
	return page
}

func executorsByComponent(info TopologyInfo) map[string][]Executor {
	byComponent := map[string][]Executor{}
	for _, e := range info.Executors {
		byComponent[e.Component] = append(byComponent[e.Component], e)
	}
	return byComponent
}

func countTasks(executors []Executor) int32 {
	tasks := 0
	for _, e := range executors {
		tasks += e.Tasks.Len()
	}
	return clamp32(tasks)
}

// workerSummaries lists a topology's workers in the order of their first tasks.
func workerSummaries(info TopologyInfo) []*wire.WorkerSummary {
	type slot struct {
		supervisor string
		port       int
	}
	summaries := []*wire.WorkerSummary{}
	bySlot := map[slot]*wire.WorkerSummary{}
	for _, e := range info.Executors {
		w := bySlot[slot{e.SupervisorID, e.Port}]
		if w == nil {
			w = &wire.WorkerSummary{
				SupervisorID: &e.SupervisorID, Host: &e.Host, Port: new(clamp32(e.Port)), UptimeSecs: new(toSeconds(e.Uptime)),
				TopologyID: &info.ID, TopologyName: &info.Name, Owner: &info.Owner,
				NumExecutors: new(int32), ComponentToNumTasks: map[string]int64{},
			}
			w.AssignedMemonheap, w.AssignedMemoffheap, w.AssignedCPU, _ = stormFigures(info.Shares.Worker(e.Host, e.Port))
			bySlot[slot{e.SupervisorID, e.Port}] = w
			summaries = append(summaries, w)
		}
		*w.NumExecutors++
		w.ComponentToNumTasks[e.Component] += int64(e.Tasks.Len())
	}
	return summaries
}

// ownerSummary is given the owner's entry in [config.UserPools], which may be nil.
func ownerSummary(owner string, topologies []TopologySummary, guarantee map[string]float64) *wire.OwnerResourceSummary {
	var tasks, executors, workers int
	var requested, assigned resource.Amounts
	for _, t := range topologies {
		tasks += t.Tasks
		executors += t.Executors
		workers += t.Workers
		requested = requested.Plus(t.Requested)
		assigned = assigned.Plus(t.Assigned)
	}
	summary := &wire.OwnerResourceSummary{
		Owner: owner, TotalTopologies: new(clamp32(len(topologies))),
		TotalTasks: new(clamp32(tasks)), TotalExecutors: new(clamp32(executors)), TotalWorkers: new(clamp32(workers)),
		RequestedTotalMemory: &requested.MemoryMB, MemoryUsage: &assigned.MemoryMB,
	}
	summary.RequestedOnHeapMemory, summary.RequestedOffHeapMemory, summary.RequestedCPU, _ = stormFigures(requested)
	summary.AssignedOnHeapMemory, summary.AssignedOffHeapMemory, summary.CPUUsage, _ = stormFigures(assigned)
	if memory, isGuaranteed := guarantee["memory"]; isGuaranteed {
		summary.MemoryGuarantee, summary.MemoryGuaranteeRemaining = &memory, new(memory-assigned.MemoryMB)
	}
	if cpu, isGuaranteed := guarantee["cpu"]; isGuaranteed {
		summary.CPUGuarantee, summary.CPUGuaranteeRemaining = &cpu, new(cpu-assigned.CPU)
	}
	return summary
}

// shortenError does nothing for nil.
func shortenError(e *wire.ErrorInfo) {
	if e != nil && len(e.Error) > shortErrorBytes {
		e.Error = strings.ToValidUTF8(e.Error[:shortErrorBytes], "") + "…"
	}
}
