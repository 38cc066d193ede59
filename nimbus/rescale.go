package nimbus

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/zkstate"
)

// rescaled returns a checkpointed topology in which each component that may has as many tasks as it is to have
// executors. It returns nil if that changes nothing.
func rescaled(t *graph.Topology, conf config.Config, executors map[string]int) (*graph.Topology, error) {
	if !t.Checkpointed() {
		return nil, nil
	}
	tasks := t.Tasks(conf)
	next := *t
	next.Components = slices.Clone(t.Components)
	var problems []error
	for i, c := range next.Components {
		count, reason := executors[c.ID], c.WhyTasksAreFixed(conf)
		switch {
		case count > 0 && reason == "":
			next.Components[i].Parallelism = count
		case count > tasks[c.ID].Len():
			problems = append(problems, fmt.Errorf("%q cannot have %d executors, since its %d tasks are fixed: %s. `storm jar --replace` can add tasks",
				c.ID, count, tasks[c.ID].Len(), reason))
		}
	}
	if len(problems) > 0 || maps.Equal(next.Tasks(conf), tasks) {
		return nil, errors.Join(problems...)
	}
	return &next, nil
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
	if err := graph.Validate(t, conf); err != nil {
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
