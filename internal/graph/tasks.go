package graph

import (
	"cmp"
	"iter"
	"slices"

	"github.com/galestream/gale/internal/config"
)

// A Range is the task ids from First to Last, both included. An executor is a Range within one component.
type Range struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// Len is the number of tasks in r.
func (r Range) Len() int { return r.Last - r.First + 1 }

// Contains reports whether task is in r.
func (r Range) Contains(task int) bool { return r.First <= task && task <= r.Last }

// All yields r's task ids in order.
func (r Range) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for task := r.First; task <= r.Last && yield(task); task++ {
		}
	}
}

// Split cuts r into at most n contiguous ranges, the larger ones first.
func (r Range) Split(n int) []Range {
	n = min(n, r.Len())
	parts := make([]Range, n)
	for i := range parts {
		size := (r.Len() + n - i - 1) / (n - i)
		parts[i] = Range{r.First, r.First + size - 1}
		r.First += size
	}
	return parts
}

// Tasks numbers each component's tasks as Storm does: from 1, contiguously, in order of component id.
// Nimbus and workers both derive the numbers from the stored graph and configuration, so this can never change.
func (t *Topology) Tasks(conf config.Config) map[string]Range {
	tasks := make(map[string]Range, len(t.Components))
	next := 1
	for _, c := range t.sorted() {
		count := c.taskCount(conf)
		tasks[c.ID] = Range{next, next + count - 1}
		next += count
	}
	return tasks
}

// Executors cuts each component's tasks into as many executors as its parallelism asks, in task order.
func (t *Topology) Executors(conf config.Config) []Range {
	tasks := t.Tasks(conf)
	var executors []Range
	for _, c := range t.sorted() {
		executors = append(executors, tasks[c.ID].Split(c.Parallelism)...)
	}
	return executors
}

func (t *Topology) sorted() []Component {
	return slices.SortedFunc(slices.Values(t.Components), func(a, b Component) int { return cmp.Compare(a.ID, b.ID) })
}

func (c *Component) taskCount(conf config.Config) int {
	conf = config.Merge(conf, c.Config)
	return min(cmp.Or(config.Tasks.Get(conf), c.Parallelism), config.MaxTaskParallelism.Get(conf))
}
