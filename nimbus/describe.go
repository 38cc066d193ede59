package nimbus

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) Leader(ctx context.Context) (thriftapi.NimbusSummary, error) {
	nimbuses, err := d.nimbuses(ctx)
	if err != nil {
		return thriftapi.NimbusSummary{}, err
	}
	if len(nimbuses) == 0 || !nimbuses[0].Leader {
		return thriftapi.NimbusSummary{}, errNoLeader
	}
	return summarizeNimbus(nimbuses[0]), nil
}

func summarizeNimbus(n zkstate.Nimbus) thriftapi.NimbusSummary {
	return thriftapi.NimbusSummary{Host: n.Host, Port: n.Port, Uptime: uptime(n.Started), Leader: n.Leader, Version: release.Storm}
}

func (d *daemon) Cluster(ctx context.Context) (thriftapi.Cluster, error) {
	replicas, err := d.replicas(ctx)
	if err != nil {
		return thriftapi.Cluster{}, err
	}
	nimbuses, err := d.state.Nimbuses(ctx)
	if err != nil {
		return thriftapi.Cluster{}, err
	}
	summary := thriftapi.Cluster{Topologies: d.summarizeTopologies(ctx, replicas), Supervisors: d.summarizeSupervisors(replicas.Cluster)}
	summary.Stopped = d.callRoll(replicas.Cluster, nimbuses)
	summary.Drains = describeDrains(d.policy, replicas.Cluster)
	for _, n := range nimbuses {
		summary.Nimbuses = append(summary.Nimbuses, summarizeNimbus(n))
	}
	return summary, nil
}

func (d *daemon) summarizeSupervisors(cluster *zkstate.Cluster) []thriftapi.SupervisorSummary {
	used := map[string]int{}
	for _, t := range cluster.Topologies {
		for _, w := range t.Assignment.Workers {
			used[w.SupervisorID]++
		}
	}
	loads := d.policy.Loads(cluster)
	summaries := make([]thriftapi.SupervisorSummary, len(cluster.Supervisors))
	for i, s := range cluster.Supervisors {
		summaries[i] = thriftapi.SupervisorSummary{
			ID: s.ID, Host: s.Host, Uptime: uptime(s.Started), Slots: len(s.Ports), UsedSlots: used[s.ID],
			Version: s.Release, Platform: s.Platform, HTTPPort: s.HTTPPort, Standing: standingOf(s, loads[s.ID]),
		}
	}
	return summaries
}

func (d *daemon) Topologies(ctx context.Context) ([]thriftapi.TopologySummary, error) {
	replicas, err := d.replicas(ctx)
	if err != nil {
		return nil, err
	}
	return d.summarizeTopologies(ctx, replicas), nil
}

func (d *daemon) summarizeTopologies(ctx context.Context, replicas *zkstate.Replicas) []thriftapi.TopologySummary {
	summaries := make([]thriftapi.TopologySummary, len(replicas.Cluster.Topologies))
	for i, t := range replicas.Cluster.Topologies {
		summaries[i] = d.summarize(ctx, t, replicas)
	}
	return summaries
}

func (d *daemon) summarize(ctx context.Context, t zkstate.TopologyState, replicas *zkstate.Replicas) thriftapi.TopologySummary {
	summary := thriftapi.TopologySummary{TopologyBasics: d.basics(ctx, t, replicas), Tasks: t.Assignment.Tasks(), Workers: len(t.Assignment.Workers)}
	for _, w := range t.Assignment.Workers {
		summary.Executors += len(w.Executors)
	}
	return summary
}

func (d *daemon) basics(ctx context.Context, t zkstate.TopologyState, replicas *zkstate.Replicas) thriftapi.TopologyBasics {
	distID := t.DistID()
	basics := thriftapi.TopologyBasics{
		ID: t.ID, Name: t.Topology.Name, Status: string(t.Topology.Status), Owner: t.Topology.Owner,
		SchedulerStatus: d.policy.Shortfall(t, replicas.Cluster), Uptime: uptime(t.Topology.Submitted),
		Replicas: replicas.Count(distID),
	}
	usage := d.policy.UsageOf(t)
	basics.Requested, basics.Assigned = usage.Requested, usage.Assigned
	if term := d.currentTerm(); term != nil {
		basics.Finished = term.HasFinished(t)
	}
	if d.isDamaged(t, replicas) {
		basics.SchedulerStatus = damaged
	}
	if pending := t.Topology.Pending; pending != nil {
		basics.Wait = thriftapi.Wait{
			Reason: lifecycle.Reason(t.Topology, d.quietPeriod(ctx, distID)),
			Left:   lifecycle.Remaining(*pending, time.Now()),
			Fixed:  lifecycle.HasFixedWait(t.Topology),
		}
	}
	return basics
}

func (d *daemon) TopologyInfo(ctx context.Context, id string) (thriftapi.TopologyInfo, error) {
	replicas, t, err := d.byID(ctx, id)
	if err != nil {
		return thriftapi.TopologyInfo{}, err
	}
	beats, err := d.state.Heartbeats(ctx, *t)
	if err != nil {
		return thriftapi.TopologyInfo{}, err
	}
	reports, err := d.state.Errors(ctx, id, 2*zkstate.ErrorsKept) // ordinary ones, and crashes
	if err != nil {
		return thriftapi.TopologyInfo{}, err
	}
	return thriftapi.TopologyInfo{
		TopologyBasics: d.basics(ctx, *t, replicas),
		Executors:      d.describeExecutors(*t, beats, replicas.Cluster.Supervisors),
		Shares:         d.sharesOf(*t),
		Errors:         describeErrors(t.Topology.Components, reports),
		Scaling:        d.describeScaling(ctx, *t),
	}, nil
}

// describeExecutors lists the assigned executors in task order.
func (d *daemon) describeExecutors(t zkstate.TopologyState, beats map[int]zkstate.Beat, supervisors []zkstate.Supervisor) []thriftapi.Executor {
	term, logviewers := d.currentTerm(), map[string]string{}
	for _, s := range supervisors {
		logviewers[s.ID] = network.Address(s.Host, s.HTTPPort)
	}
	var executors []thriftapi.Executor
	for _, w := range t.Assignment.Workers {
		for _, tasks := range w.Executors {
			component := t.Topology.Components[t.Topology.ComponentIndex(tasks.First)]
			e := thriftapi.Executor{
				Tasks: tasks, Component: component.ID, Spout: component.Spout, Host: w.Host, Port: w.Port, Stats: map[int]stats.Task{},
				SupervisorID: w.SupervisorID, Logviewer: logviewers[w.SupervisorID], Silent: term != nil && term.IsOverdue(t.ID, w),
			}
			for task := range tasks.All() {
				if beat, reported := beats[task]; reported {
					e.Stats[task], e.Uptime = beat.Stats, time.Duration(beat.UptimeSecs)*time.Second
				}
			}
			executors = append(executors, e)
		}
	}
	slices.SortFunc(executors, func(a, b thriftapi.Executor) int { return cmp.Compare(a.Tasks.First, b.Tasks.First) })
	return executors
}

// describeErrors has a key for every component, as Storm's does.
func describeErrors(components []zkstate.Component, reports map[string][]stats.ErrorReport) map[string][]stats.ErrorReport {
	described := map[string][]stats.ErrorReport{}
	for _, c := range components {
		described[c.ID] = nil
	}
	maps.Copy(described, reports)
	return described
}

// uptime is never negative, though the start may be by another machine's clock.
func uptime(started time.Time) time.Duration { return max(0, time.Since(started)) }
