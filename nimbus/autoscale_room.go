package nimbus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/nimbus/internal/autoscale"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

// situationOf tells the policy what has been measured of a topology, and what room the cluster has for it.
func (a *autoscaler) situationOf(cluster *zkstate.Cluster, t zkstate.TopologyState, w *watchedTopology) autoscale.Situation {
	workers := autoscale.Workers{Count: t.Topology.WantedWorkers, TasksEach: config.AutoscaleTasksPerWorker.Get(w.conf)}
	workers.Min = min(config.AutoscaleMinWorkers.Get(w.conf), config.SlotsPerTopology.Get(a.conf))
	workers.Max = min(config.AutoscaleMaxWorkers.Get(w.conf), config.SlotsPerTopology.Get(a.conf))
	workers.FreeSlots, workers.FreeMachines = a.policy.Vacancies(t, cluster)
	s := autoscale.Situation{
		Now: time.Now(), GrowAfter: config.AutoscaleGrowAfter.Get(w.conf), ShrinkAfter: config.AutoscaleShrinkAfter.Get(w.conf),
		Components: autoscale.Components(w.graph, w.conf), Workers: workers, History: w.meter.History, Record: t.Topology.Scaling,
	}
	s.SpareTasks = max(0, min(config.MaxTasks.Get(a.conf), config.ExecutorsPerTopology.Get(a.conf))-t.Assignment.Tasks())
	if abandoned := t.Topology.Abandoned; abandoned != nil {
		s.RolledBack = zkstate.Abridge(abandoned.Reason, zkstate.MaxProblemBytes)
	}
	return s
}

// decide asks the policy for ever smaller steps, until the cluster has the resources for one.
func (a *autoscaler) decide(ctx context.Context, t zkstate.TopologyState, s autoscale.Situation) autoscale.Verdict {
	for {
		verdict := autoscale.Decide(s)
		step := verdict.Step
		if step == nil || step.Kind != scaling.Grow || s.SpareTasks == 0 {
			return verdict
		}
		err := a.term.CheckRoom(ctx, t, shapeAfter(t.Topology.Shape, *step))
		if !errors.Is(err, scheduler.ErrNoRoom) {
			return verdict // any other error is met again if the step is taken
		}
		s.SpareTasks = min(s.SpareTasks, addedTasks(*step)) / 2
		s.Workers.FreeSlots = min(s.Workers.FreeSlots, step.ToWorkers-step.FromWorkers) / 2
	}
}

func addedTasks(step scaling.Step) (added int) {
	for _, change := range step.Changes {
		added += max(0, change.To-change.From)
	}
	return added
}

// shapeAfter returns the shape that a step would give a topology.
func shapeAfter(shape zkstate.Shape, step scaling.Step) zkstate.Shape {
	shape.WantedWorkers, shape.Components = step.ToWorkers, slices.Clone(shape.Components)
	resized, first := step.Tasks(), 1
	for i := range shape.Components {
		c := &shape.Components[i]
		tasks := cmp.Or(resized[c.ID], c.Tasks.Len())
		c.Tasks, c.Executors = graph.Range{First: first, Last: first + tasks - 1}, cmp.Or(resized[c.ID], c.Executors)
		first += tasks
	}
	return shape
}
