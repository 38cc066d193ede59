package program

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyspace"
)

// Limits on a task's own metrics, which travel in each of its heartbeats.
const (
	maxMetrics   = 256
	maxNameBytes = 128
)

// Surroundings are what a worker gives a task.
type Surroundings struct {
	ID     int
	Layout *flow.Layout
	Log    *slog.Logger
	Report func(error)
	Shared *SharedValues
	Blobs  *blob.Live
	// AcksFrom counts the acks that a spout's task has heard from a bolt.
	AcksFrom func(component string) int64
	// State returns the task's *keyed.Task in the current run, or nil if it has none.
	State func() any
	// Run describes the current run of a checkpointed topology.
	Run func() RunFacts
	// WillResume reports whether a spout that is paused or stopped now is expected to run again soon, here or elsewhere.
	WillResume func() bool
	// RunContext ends with the current run. In a tracked topology it never does.
	RunContext func() context.Context
	// WantCheckpoint asks for one now, and Rouse for a call of [Courier.Tend]. Any goroutine may call them.
	WantCheckpoint, Rouse func()
	// LoseRun reports a cause, and rolls a checkpointed topology back. It blames no tuple.
	LoseRun func(cause error)
	// LeadingWatermark returns the highest among a spout's tasks that were not idle, at the run's latest commit.
	LeadingWatermark func() flow.Watermark
	// StoredWatermark is the same for the latest checkpoint, which may be the one that the run was restored from.
	StoredWatermark func() flow.Watermark
	// IsLocal says that the whole topology is in this process, and that no cluster runs it.
	IsLocal bool
	// Node is the configuration of the worker's machine.
	Node config.Config
	// LocalCalls stands in for the DRPC servers in local mode, and is nil on a cluster.
	LocalCalls *calls.Local
	// Claim takes over the journal of that name, and returns what it holds, or nil if it is new.
	Claim func(ctx context.Context, name string) (Journal, []byte, error)
}

// RunFacts say what a run of a checkpointed topology started from.
type RunFacts struct {
	// Lineage names the history that the state belongs to. Within it, no committed checkpoint's number is used twice.
	Lineage string
	// IsFresh says that the history began with --fresh.
	IsFresh bool
	// Restored is the number of the checkpoint, or 0.
	Restored int64
	// Copy is the id that the state was given when it was last restored as a copy, or "".
	Copy string
}

// A Task is what outlives the instances of one task's component.
type Task struct {
	surroundings Surroundings
	holder       atomic.Pointer[flow.Holder]

	mu       sync.Mutex
	metrics  map[string]*Metric
	warnings map[string]string
	lasting  map[reflect.Type]any
	// watermarkHolder is what a spout says that its watermark waits for.
	watermarkHolder string
}

// NewTask makes a task.
func NewTask(s Surroundings) *Task {
	return &Task{surroundings: s, metrics: map[string]*Metric{}, warnings: map[string]string{}, lasting: map[reflect.Type]any{}}
}

// Surroundings returns what the task was made with.
func (t *Task) Surroundings() *Surroundings { return &t.surroundings }

// OwnHash returns a hash that t owns, under which a bolt with gale.component.task.keys stores its state.
func (t *Task) OwnHash() uint64 {
	tasks := t.surroundings.Layout.ComponentOf(t.surroundings.ID).Tasks
	return keyspace.RangeOf(t.surroundings.ID-tasks.First, tasks.Len()).First
}

// Begin readies t for a new instance, whose memory is counted by holder.
func (t *Task) Begin(holder *flow.Holder) { t.holder.Store(holder) }

// End gives back the memory of the instance that has ended, and withdraws its warnings.
func (t *Task) End() {
	t.Holder().Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.warnings)
	t.watermarkHolder = ""
}

// Holder returns that of the current instance.
func (t *Task) Holder() *flow.Holder { return t.holder.Load() }

type taskKey struct{}

// WithTask returns a context in which [TaskFrom] finds t.
func WithTask(ctx context.Context, t *Task) context.Context {
	return context.WithValue(ctx, taskKey{}, t)
}

// TaskFrom returns the task that ctx belongs to, or nil.
func TaskFrom(ctx context.Context) *Task {
	t, _ := ctx.Value(taskKey{}).(*Task)
	return t
}

// A Metric is a counter or a gauge: its figure is the last level set, plus all that was added.
type Metric struct {
	added atomic.Int64
	level atomic.Uint64
}

// Add adds n to m.
func (m *Metric) Add(n int64) { m.added.Add(n) }

// Set sets m's level.
func (m *Metric) Set(level float64) { m.level.Store(math.Float64bits(level)) }

// Metric returns the metric called name. Past the limits it reports an error, and returns one that nobody reads.
func (t *Task) Metric(name string) *Metric {
	t.mu.Lock()
	metric := t.metrics[name]
	if metric == nil && len(t.metrics) < maxMetrics && len(name) <= maxNameBytes && utf8.ValidString(name) {
		metric = new(Metric)
		t.metrics[name] = metric
	}
	t.mu.Unlock()
	if metric == nil {
		t.surroundings.Report(fmt.Errorf("metric %.200q is not kept: a task has at most %d, with names of at most %d bytes of UTF-8",
			name, maxMetrics, maxNameBytes))
		return new(Metric)
	}
	return metric
}

// Metrics returns each metric's figure, leaving out those that are not finite.
func (t *Task) Metrics() map[string]float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	figures := make(map[string]float64, len(t.metrics))
	for name, metric := range t.metrics {
		if level := math.Float64frombits(metric.level.Load()); !math.IsNaN(level) && !math.IsInf(level, 0) {
			figures[name] = level + float64(metric.added.Load())
		}
	}
	return figures
}
