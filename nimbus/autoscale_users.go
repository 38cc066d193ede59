package nimbus

import (
	"context"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/nimbus/internal/autoscale"
	"github.com/galestream/gale/zkstate"
)

// A datedReport holds only for one generation of its topology's assignment.
type datedReport struct {
	scaling.Report
	generation int64
}

// describeScaling gives a topology's decisions, and on the leader what the autoscaler makes of it now.
func (d *daemon) describeScaling(ctx context.Context, t zkstate.TopologyState) *scaling.Report {
	stored, _ := d.scalingReports.Load(t.ID)
	dated, isMeasured := stored.(datedReport)
	var report scaling.Report
	switch {
	case t.Topology.Change != nil && t.Topology.Change.Autoscaled:
		report.Status = "Nimbus is resizing the topology."
	case !isSteady(t):
		report.Status = "The load is measured only while the topology is active and has workers."
	case d.currentTerm() == nil:
		report.Status = "Only the leading nimbus measures the load."
	case isMeasured && dated.generation == t.Assignment.Generation:
		report = dated.Report
	default:
		report.Status = autoscale.Measuring
	}
	conf, _ := d.readConf(ctx, t.DistID()) // a damaged topology is not resized
	report.Enabled = config.Autoscale.Get(conf)
	report.Holds = append([]scaling.Hold{}, report.Holds...)
	report.Decisions = append([]scaling.Decision{}, t.Topology.Scaling.Decisions...)
	return &report
}

// autoscalePatience is how long a user's command waits for a step of the autoscaler.
const autoscalePatience = 2 * time.Minute

// awaitAutoscaler returns once the topology called name is not in a step of the autoscaler. A user cannot foresee those,
// so a command follows one rather than being refused.
func (d *daemon) awaitAutoscaler(ctx context.Context, name string) {
	isResizing := func(t *zkstate.TopologyState) bool {
		return t != nil && t.Topology.Change != nil && t.Topology.Change.Autoscaled
	}
	cluster, err := d.cluster(ctx)
	if err != nil || !isResizing(cluster.ByName(name)) {
		return // the command itself meets the error, and reports it
	}
	ctx, cancel := context.WithTimeout(ctx, autoscalePatience)
	defer cancel()
	_ = d.await(ctx, cluster.ByName(name).ID, nil, func(t *zkstate.TopologyState) (bool, error) { return !isResizing(t), nil })
}

// withAutoscaledTasks returns the topology that is to replace a running one, with the tasks that the autoscaler had given
// that. Otherwise every deployment would fall behind, and have to grow again.
func withAutoscaledTasks(t *graph.Topology, conf config.Config, running zkstate.Topology) *graph.Topology {
	if !config.Autoscale.Get(conf) || graph.Validate(t, conf) != nil {
		return t
	}
	present := map[string]int{}
	for _, c := range running.Components {
		if running.Scaling.UsersTasks[c.ID] > 0 {
			present[c.ID] = c.Tasks.Len()
		}
	}
	next := *t
	next.Components = slices.Clone(t.Components)
	for _, c := range autoscale.Components(t, conf) {
		if c.Fixed == "" && !c.MayDuplicate && present[c.ID] > c.Tasks {
			next.Component(c.ID).Parallelism = min(present[c.ID], c.Max)
		}
	}
	return &next
}
