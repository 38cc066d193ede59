package topology

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
)

// A Task is one running copy of a component, as Storm's TopologyContext is. It is safe for concurrent use.
type Task program.Task

// TaskFrom returns the task whose callback was given ctx, or nil if ctx comes from elsewhere.
func TaskFrom(ctx context.Context) *Task { return (*Task)(program.TaskFrom(ctx)) }

func (t *Task) surroundings() *program.Surroundings { return (*program.Task)(t).Surroundings() }

func (t *Task) component() *flow.Component { return t.surroundings().Layout.ComponentOf(t.ID()) }

// ID returns the task's number in the topology, from 1.
func (t *Task) ID() int { return t.surroundings().ID }

// Index returns the task's place among its component's tasks, from 0.
func (t *Task) Index() int { return t.ID() - t.component().Tasks.First }

// Component returns the id of the task's component.
func (t *Task) Component() string { return t.component().ID }

// TasksOf returns the ids of a component's tasks in order, or nil if there is no such component.
func (t *Task) TasksOf(component string) []int {
	c := t.surroundings().Layout.Component(component)
	if c == nil {
		return nil
	}
	return slices.Collect(c.Tasks.All())
}

// Downstream returns, in order, the ids of the bolts that the task's tuples can reach, directly or through other bolts.
func (t *Task) Downstream() []string {
	return slices.Sorted(maps.Keys(t.surroundings().Layout.Paths.Downstream(t.Component())))
}

// Config returns a copy of the topology's configuration with the component's own on top, as encoding/json reads it:
// numbers are float64. It holds what was set, and storm.id and topology.name; keys at their defaults are absent.
func (t *Task) Config() Config {
	// The configuration has been through JSON before, so neither step can fail.
	data, _ := json.Marshal(t.component().Config)
	conf := Config{}
	_ = json.Unmarshal(data, &conf)
	return conf
}

// MessageTimeout returns topology.message.timeout.secs, or its default.
func (t *Task) MessageTimeout() time.Duration { return config.MessageTimeout.Get(t.component().Config) }

// MaxPending returns the component's topology.max.spout.pending, or 0 if it has no such limit.
func (t *Task) MaxPending() int { return config.MaxSpoutPending.Get(t.component().Config) }

// IsLocal reports whether the topology runs in local mode or in a test, and not on a cluster.
func (t *Task) IsLocal() bool { return t.surroundings().IsLocal }

// IsCheckpointed reports whether the topology recovers from checkpoints, and not by tracking trees.
func (t *Task) IsCheckpointed() bool { return t.surroundings().Layout.Checkpointed }

// FreshStart returns an id of the submit with --fresh that began the topology's present state, or "" if it did not begin
// that way. It is for a spout whose source also remembers a position, as a Kafka group does. If the spout has no
// position in state, it should ignore one that the source stored under another id, since the user asked to start again.
func (t *Task) FreshStart() string {
	if run := t.surroundings().Run(); run.IsFresh {
		return run.Lineage
	}
	return ""
}

// WantCheckpoint asks for a checkpoint now, or as soon as the open one is committed. It is for a spout whose callers wait
// for their acks. In a tracked topology it does nothing.
func (t *Task) WantCheckpoint() { t.surroundings().WantCheckpoint() }

// Logger returns the worker's logger, with the task's component and id attached.
func (t *Task) Logger() *slog.Logger { return t.surroundings().Log }

// ReportError counts err among the component's errors, and logs it, at most 5 in 10 seconds. It fails no tuple.
func (t *Task) ReportError(err error) { t.surroundings().Report(err) }

// SetWarning shows text in storm describe and the UI for as long as something holds the task up, where
// [Task.ReportError] tells of what has happened once. A later call with the same name replaces the text, and an empty
// text withdraws it, as does the end of the instance. A task has at most 8 warnings, which are cut to 512 bytes.
func (t *Task) SetWarning(name, text string) { (*program.Task)(t).SetWarning(name, text) }

// SetWatermarkHolder names what a spout's watermark waits for, such as its slowest partition. Storm describe and the UI
// show it for the task that is furthest behind. It is cut to 512 bytes.
func (t *Task) SetWatermarkHolder(text string) { (*program.Task)(t).SetWatermarkHolder(text) }

// AcksFrom returns a count that grows whenever the bolt called component acks a tuple that stems from this spout task.
// It helps a spout to tell a bad record from an outage: if the count grows between two failures of one record, the bolt
// works, and the record is likely at fault.
func (t *Task) AcksFrom(component string) int64 { return t.surroundings().AcksFrom(component) }

// A Counter is a metric that adds up. It is safe for concurrent use.
type Counter program.Metric

// Counter returns the task's counter called name, which is reported with its statistics and outlives a panic.
// A task has at most 256 metrics, with names of at most 128 bytes.
func (t *Task) Counter(name string) *Counter { return (*Counter)((*program.Task)(t).Metric(name)) }

// Add adds n to the counter.
func (c *Counter) Add(n int64) { (*program.Metric)(c).Add(n) }

// A Gauge is a metric that holds its latest level. It is safe for concurrent use.
type Gauge program.Metric

// Gauge returns the task's gauge called name. Gauges and counters share their names and limits.
func (t *Task) Gauge(name string) *Gauge { return (*Gauge)((*program.Task)(t).Metric(name)) }

// Set sets the gauge.
func (g *Gauge) Set(level float64) { (*program.Metric)(g).Set(level) }
