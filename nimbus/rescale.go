package nimbus

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// rescaled returns a topology in which each component has the tasks that r asks for. In a checkpointed topology,
// executors ask for tasks too, where those may change. It returns nil if that changes nothing.
func rescaled(t *graph.Topology, conf config.Config, r thriftapi.Rebalancing) (*graph.Topology, error) {
	tasks := t.Tasks(conf)
	next := *t
	next.Components = slices.Clone(t.Components)
	var problems []error
	for i, c := range next.Components {
		count, reason := r.Tasks[c.ID], c.WhyTasksAreFixed(conf)
		executors, present := r.Executors[c.ID], tasks[c.ID].Len()
		limit := config.MaxTaskParallelism.Get(config.Merge(conf, c.Config))
		switch {
		case count > 0 && count != present && reason != "":
			problems = append(problems, fmt.Errorf("%q cannot have %d tasks, since its %d are fixed: %s. `storm jar --replace` can change them",
				c.ID, count, present, reason))
		case count > limit:
			problems = append(problems, fmt.Errorf("%q cannot have %d tasks, since %s is %d", c.ID, count, config.MaxTaskParallelism.Name, limit))
		case count > 0:
			next.Components[i].Parallelism = count
		case executors < 1 || !t.Checkpointed():
		case reason == "":
			next.Components[i].Parallelism = executors
		case executors > present:
			problems = append(problems, fmt.Errorf("%q cannot have %d executors, since its %d tasks are fixed: %s. `storm jar --replace` can add tasks",
				c.ID, executors, present, reason))
		}
	}
	if len(problems) > 0 || maps.Equal(next.Tasks(conf), tasks) {
		return nil, errors.Join(problems...)
	}
	return &next, nil
}

// withExecutorsForTasks returns r with an executor for each task that it asks for, unless it gives the executors too.
func withExecutorsForTasks(r thriftapi.Rebalancing) thriftapi.Rebalancing {
	executors := map[string]int{}
	maps.Copy(executors, r.Tasks)
	maps.Copy(executors, r.Executors)
	r.Executors = executors
	return r
}

// withTasks returns a shape whose components have other tasks.
func withTasks(shape zkstate.Shape, tasks map[string]graph.Range) zkstate.Shape {
	shape.Components = slices.Clone(shape.Components)
	for i, c := range shape.Components {
		shape.Components[i].Tasks = tasks[c.ID]
		shape.Components[i].Executors = min(c.Executors, tasks[c.ID].Len())
	}
	return shape
}

// mayAddTasks reports whether a rebalance could give a topology of this shape more tasks.
func mayAddTasks(shape zkstate.Shape, executors map[string]int) bool {
	return shape.Origin != nil && slices.ContainsFunc(shape.Components, func(c zkstate.Component) bool { return executors[c.ID] > c.Tasks.Len() })
}

// checkTasks applies the limits on tasks to a topology that has been rescaled.
func (d *daemon) checkTasks(t *graph.Topology, conf config.Config) error {
	if err := graph.CheckRunnable(t, conf); err != nil {
		return err
	}
	return d.checkLimit("tasks", countTasks(t, conf), config.MaxTasks)
}

func countTasks(t *graph.Topology, conf config.Config) (count int) {
	for _, ids := range t.Tasks(conf) {
		count += ids.Len()
	}
	return count
}
