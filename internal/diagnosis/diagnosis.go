// Package diagnosis turns the tasks' heartbeats into what an operator wants to know. It is pure.
package diagnosis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

// A Reading is a task's latest heartbeat.
type Reading struct {
	ID        int    `json:"id"`
	Component string `json:"-"`
	Host      string `json:"host"`
	Port      int    `json:"port"`
	// Silent says that there is none, or that it is overdue. Its rates then count as 0.
	Silent bool       `json:"silent"`
	Stats  stats.Task `json:"-"`
}

// A Topology has the figures of its spouts, and its components from the spouts downwards.
type Topology struct {
	Figures
	Components []Component `json:"components"`
	Edges      []Edge      `json:"edges"`
	Failures   []Failure   `json:"failures"`
	Bottleneck *Bottleneck `json:"bottleneck"`
	// Problems are all that is wrong, the worst first. Warnings has only their texts.
	Problems []Problem `json:"problems"`
	Warnings []string  `json:"warnings"`
	// Watermark is that of the spout's task which holds event time back, if the topology deals in event time.
	Watermark *HeldWatermark `json:"watermark,omitempty"`
	Blockers  []Blocker      `json:"blockers,omitempty"`
	// Guarantee is set for a checkpointed topology, and so is Checkpoints while its coordinator reports.
	Guarantee   *Guarantee         `json:"guarantee,omitempty"`
	Checkpoints *stats.Checkpoints `json:"checkpoints,omitempty"`
	// Scaling comes from nimbus, and not from the heartbeats.
	Scaling *scaling.Report `json:"scaling,omitempty"`
}

// A Component is a spout or a bolt.
type Component struct {
	ID    string `json:"id"`
	Spout bool   `json:"spout"`
	Figures
	// Skew is the rate of the task that has most tuples, over the mean. It is 0 with too few tuples to tell.
	// Skewed says that it is high, and that the task is busy enough for that to matter.
	Skew      float64 `json:"skew"`
	Skewed    bool    `json:"skewed"`
	TaskCount int     `json:"task_count"`
	Tasks     []Task  `json:"tasks,omitempty"`
	// Operators are those of a typed stream that the component runs.
	Operators []Operator `json:"operators,omitempty"`
	Holdings
}

// A Task is one of a component's.
type Task struct {
	Reading
	Figures
}

// An Edge is a subscription, with the tuples that are executed from it in a second.
type Edge struct {
	From     string         `json:"from"`
	To       string         `json:"to"`
	Stream   string         `json:"stream"`
	Grouping graph.Grouping `json:"grouping"`
	Rate     float64        `json:"rate"`
}

// A Failure counts the trees that failed for one cause.
type Failure struct {
	Cause string `json:"cause"`
	// Component is set if one is the cause.
	Component string  `json:"component,omitempty"`
	Rate      float64 `json:"rate"`
	Total     int64   `json:"total"`
}

// Of describes the topology with the graph t.
func Of(t *graph.Topology, readings []Reading, around Surroundings) Topology {
	byComponent := map[string][]Reading{}
	for _, r := range readings {
		byComponent[r.Component] = append(byComponent[r.Component], r)
	}
	var view Topology
	var spouts []Reading
	paths := t.Paths()
	for _, c := range downwards(t, paths) {
		own := byComponent[c.ID]
		view.Components = append(view.Components, describe(c, own))
		for _, in := range c.Inputs {
			view.Edges = append(view.Edges, Edge{in.Source, c.ID, in.Stream, in.Grouping, rateOf(in, own)})
		}
		if c.Spout {
			spouts = append(spouts, own...)
		}
	}
	view.Figures, view.Failures, view.Bottleneck = figuresOf(spouts...), failuresOf(spouts), findBottleneck(view.Components, paths)
	view.Figures = view.asSpout()
	view.Rate.Emitted, view.Total.Emitted = spoutsEmits(view.Components)
	view.Guarantee, view.Checkpoints = guaranteeOf(t, paths, byComponent), checkpointsOf(readings)
	view.addStateBytes()
	view.Watermark, view.Blockers = heldWatermark(spouts), blockersOf(readings)
	view.Problems = problemsOf(view, around)
	for _, problem := range view.Problems {
		view.Warnings = append(view.Warnings, problem.Text)
	}
	return view
}

// downwards orders the components so that each comes after its sources.
func downwards(t *graph.Topology, paths graph.Paths) []graph.Component {
	return slices.SortedFunc(slices.Values(t.Components), func(a, b graph.Component) int {
		return cmp.Or(paths.Level[a.ID]-paths.Level[b.ID], cmp.Compare(a.ID, b.ID))
	})
}

func describe(c graph.Component, readings []Reading) Component {
	described := Component{ID: c.ID, Spout: c.Spout, Figures: componentFigures(c, readings...), TaskCount: len(readings)}
	described.Operators = operatorsOf(c, readings...)
	described.Holdings = holdingsOf(c, readings)
	var most, tuples float64
	for _, r := range readings {
		task := Task{r, componentFigures(c, r)}
		described.Tasks, most = append(described.Tasks, task), max(most, task.Throughput(c.Spout))
		tuples += task.Throughput(c.Spout) * float64(r.Stats.Lately().Millis) / 1000
	}
	if described.SilentTasks == 0 && most > 0 && tuples >= skewTuples*float64(len(readings)) {
		described.Skew = most * float64(len(readings)) / described.Throughput(c.Spout)
		described.Skewed = described.Skew >= skewed && described.Busy >= busy
	}
	return described
}

// Throughput is the tuples in a second that a spout emits, or that a bolt executes.
func (f Figures) Throughput(spout bool) float64 {
	if spout {
		return f.Rate.Emitted
	}
	return f.Rate.Executed
}

func rateOf(input graph.Input, readings []Reading) (rate float64) {
	for _, r := range readings {
		rate += r.rate(func(t stats.Task) int64 {
			for _, in := range t.Inputs {
				if in.Source == input.Source && in.Stream == input.Stream {
					return in.Executed
				}
			}
			return 0
		})
	}
	return rate
}

func failuresOf(spouts []Reading) []Failure {
	byCause := map[string]Failure{}
	for _, r := range spouts {
		recent, perSecond := r.lately()
		for cause, total := range r.Stats.Load.Failures {
			f := byCause[cause]
			f.Cause = map[string]string{stats.TimedOut: "timed out", stats.WorkerLost: "worker lost"}[cause]
			if f.Cause == "" {
				f.Cause, f.Component = "failed by "+cause, cause
			}
			f.Total, f.Rate = f.Total+total, f.Rate+float64(recent.Load.Failures[cause])*perSecond
			byCause[cause] = f
		}
	}
	return slices.SortedFunc(maps.Values(byCause), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(b.Total, a.Total), cmp.Compare(a.Cause, b.Cause))
	})
}
