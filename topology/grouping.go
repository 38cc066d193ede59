package topology

import (
	"slices"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
)

func (d *BoltDeclarer) subscribe(source string, grouping graph.Grouping, fields []string) *BoltDeclarer {
	d.c.Inputs = append(d.c.Inputs, graph.Input{Source: source, Stream: DefaultStream, Grouping: grouping, Fields: slices.Clone(fields)})
	return d
}

// OnStream makes the grouping just before it read one of its source's named streams, instead of the default one.
func (d *BoltDeclarer) OnStream(id string) *BoltDeclarer {
	if last := len(d.c.Inputs) - 1; last >= 0 && d.c.Inputs[last].Stream == DefaultStream {
		d.c.Inputs[last].Stream = id
	} else {
		d.c.problem("calls OnStream without a grouping just before it")
	}
	return d
}

// ShuffleGrouping deals source's tuples evenly over the bolt's tasks, passing over those that are behind.
func (d *BoltDeclarer) ShuffleGrouping(source string) *BoltDeclarer {
	return d.subscribe(source, graph.Shuffle, nil)
}

// LocalOrShuffleGrouping shuffles over the bolt's tasks in the sender's worker, or over all if it has none.
func (d *BoltDeclarer) LocalOrShuffleGrouping(source string) *BoltDeclarer {
	return d.subscribe(source, graph.LocalOrShuffle, nil)
}

// NoneGrouping says that any task will do. It shuffles.
func (d *BoltDeclarer) NoneGrouping(source string) *BoltDeclarer {
	return d.subscribe(source, graph.None, nil)
}

// FieldsGrouping sends tuples that are equal in fields to the same task, in every process and release.
func (d *BoltDeclarer) FieldsGrouping(source string, fields ...string) *BoltDeclarer {
	return d.subscribe(source, graph.Fields, fields)
}

// PartialKeyGrouping shares tuples that are equal in fields between two tasks, which evens out hot keys.
func (d *BoltDeclarer) PartialKeyGrouping(source string, fields ...string) *BoltDeclarer {
	return d.subscribe(source, graph.PartialKey, fields)
}

// AllGrouping sends each tuple to every task.
func (d *BoltDeclarer) AllGrouping(source string) *BoltDeclarer {
	return d.subscribe(source, graph.All, nil)
}

// GlobalGrouping sends every tuple to the task with the lowest id.
func (d *BoltDeclarer) GlobalGrouping(source string) *BoltDeclarer {
	return d.subscribe(source, graph.Global, nil)
}

// DirectGrouping lets source name the task, with its collector's To. The stream must be declared direct.
func (d *BoltDeclarer) DirectGrouping(source string) *BoltDeclarer {
	return d.subscribe(source, graph.Direct, nil)
}

// A Grouper returns the tasks that receive a tuple: any number of those that it was made for.
// It runs inside the emit, so it must be safe for concurrent use if its source emits from several goroutines.
type Grouper func(t *Tuple) []int

// CustomGrouping routes by a [Grouper]. Each task of source makes its own, from the bolt's task ids in order.
func (d *BoltDeclarer) CustomGrouping(source string, newGrouper func(tasks []int) Grouper) *BoltDeclarer {
	if newGrouper == nil {
		d.c.problem("needs a function that returns its custom grouping, not nil")
	}
	d.c.groupers[len(d.c.Inputs)] = newGrouper
	return d.subscribe(source, graph.Custom, nil)
}

func chooserFactory(newGrouper func([]int) Grouper) func([]int) flow.Chooser {
	return func(tasks []int) flow.Chooser {
		group := newGrouper(tasks)
		return func(t *flow.Tuple) []int { return group((*Tuple)(t)) }
	}
}
