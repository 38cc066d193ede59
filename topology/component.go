package topology

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
)

// DefaultStream is the stream of an emit or a grouping that names none.
const DefaultStream = graph.DefaultStream

// A Stream is one output of a component. Every tuple on it has one value for each field.
type Stream struct {
	// ID is [DefaultStream] if empty.
	ID     string
	Fields []string
	// Direct says that each emit names its task.
	Direct bool
}

// Fields declares only the default stream.
func Fields(names ...string) []Stream { return []Stream{{Fields: names}} }

// A Spout is a source of tuples. Embed [BaseSpout] for the methods that you do not need.
//
// Its methods are never called at the same time. Their context ends when the instance is stopped, and [TaskFrom]
// finds the task in it. After a panic in one of them, or an error from Open, the task gets a new instance; the old
// one's collector goes dead, and its trees are forgotten.
type Spout interface {
	// Outputs declares the spout's streams. It is called on an instance that is never opened.
	Outputs() []Stream
	// Open is called first, once the topology is active and the worker has reached its peers.
	Open(ctx context.Context, task *Task, out *SpoutCollector) error
	// NextTuple emits the next tuple, or several, or returns without one; then it is called again after a pause.
	// It may block, but Ack and Fail wait meanwhile. An error is reported, and the spout goes on after a pause.
	NextTuple(ctx context.Context) error
	// Ack says that the tree of the tuple emitted with id is done.
	Ack(ctx context.Context, id any)
	// Fail says that it is not: the cause is [ErrTimeout], [ErrWorkerLost] or a [*ComponentError].
	// Gale never replays; emit the tuple again, from here or later.
	Fail(ctx context.Context, id any, cause error)
	// Activate precedes calls of NextTuple, and Deactivate ends them. Ack and Fail go on in between.
	Activate(ctx context.Context)
	Deactivate(ctx context.Context)
	// Close is called last, if Open succeeded, with a fresh context that has a deadline.
	Close(ctx context.Context) error
}

// A Bolt processes tuples, and anchors, acks and fails them itself. Embed [BaseBolt] for what you do not need.
//
// Its methods are never called at the same time. Their context ends when the instance is stopped, and [TaskFrom]
// finds the task in it. After a panic in one of them, or an error from Prepare, the task gets a new instance; the old
// one's collector goes dead, and the tuples that it held are failed.
type Bolt interface {
	// Outputs declares the bolt's streams. It is called on an instance that is never prepared.
	Outputs() []Stream
	// Prepare is called first, once the topology is active.
	Prepare(ctx context.Context, task *Task, out *Collector) error
	// Execute takes a tuple, which the bolt must ack or fail, now or later, from any goroutine.
	Execute(ctx context.Context, in *Tuple)
	// Cleanup is called last, if Prepare succeeded, with a fresh context that has a deadline.
	Cleanup(ctx context.Context) error
}

// A BasicBolt is a [Bolt] that is done with each tuple when Execute returns. Embed [BaseBasicBolt] for what you do
// not need, or use [Func].
type BasicBolt interface {
	Outputs() []Stream
	Prepare(ctx context.Context, task *Task) error
	// Execute's emits are anchored to in, which is acked when it returns. An error fails in instead, and is reported.
	// The collector is for this call only.
	Execute(ctx context.Context, in *Tuple, out *BasicCollector) error
	Cleanup(ctx context.Context) error
}

// A WatermarkSpout is a [Spout] whose tuples have event times. Its watermarks travel in order with its tuples, through
// every bolt, to the event-time windows downstream.
type WatermarkSpout interface {
	// Watermark returns a time before which the task expects to emit nothing more, replays included; the zero time
	// if it cannot tell yet. A task that says it is idle does not hold back the others. It is called every 50 ms while
	// the spout is active, never at the same time as another method.
	Watermark(ctx context.Context) (watermark time.Time, idle bool)
}

// A WatermarkBolt is a [Bolt] that is told when event time moves on.
type WatermarkBolt interface {
	// Watermark is called between calls of Execute, with ever later times. The time is the earliest watermark of the
	// tasks that feed this one and are not idle, or if all are idle, the latest. It is passed on when the call returns.
	Watermark(ctx context.Context, watermark time.Time)
}

// A CheckpointSpout is a [Spout] that keeps its positions in state, and is told of checkpoints. Both methods are called
// between its other ones.
type CheckpointSpout interface {
	// BeforeCheckpoint is its last chance to bring its tables into line with what it has emitted. An error rolls the
	// topology back.
	BeforeCheckpoint(ctx context.Context, checkpoint int64) error
	// AfterCommit says that nothing from before that checkpoint will be read again. A rollback can make it miss one.
	AfterCommit(ctx context.Context, checkpoint int64)
}

// A CheckpointBolt is a [Bolt] or a [BasicBolt] that is called before each checkpoint. It is for a bolt that acks its
// tuples at once and buffers their results outside state, as one that adds up counts before it sends them on does. Such
// a bolt loses nothing in a failure if BeforeCheckpoint emits all that it has buffered. Everything that it emits needs
// an ack.
type CheckpointBolt interface {
	// BeforeCheckpoint is called when the bolt has been given every tuple that the checkpoint covers, and no other. An
	// error rolls the topology back.
	BeforeCheckpoint(ctx context.Context, checkpoint int64) error
}

// A LoadingSpout is a [Spout] whose first tuples must be in state before any other spout's get there, as those of a table
// for look-ups must. In a checkpointed topology, the spouts that feed the same state are not asked for tuples until every
// task of this one has stopped loading, and a checkpoint covers what it loaded. That holds again after each rollback.
type LoadingSpout interface {
	// IsLoading is called between the spout's other methods, until it returns false or the spout ends.
	IsLoading() bool
}

// ErrEnd is what NextTuple returns when the spout has no more tuples. In a checkpointed topology it is then not called
// again, unless there is a rollback; and once all spouts have ended, every event-time timer fires and a last checkpoint
// commits. In a tracked topology it only means that there is no tuple now.
var ErrEnd = errors.New("the spout has no more tuples")

// A Configurer is a component with settings of its own, such as its tick interval. Its declarer's settings win.
type Configurer interface{ Config() Config }

// Causes that a spout's Fail can be given.
var (
	// ErrTimeout says that the tree was not done within topology.message.timeout.secs.
	ErrTimeout = errors.New("the tuple timed out")
	// ErrWorkerLost says that a worker or a link on the tree's way was lost. The tree may have been processed in full.
	ErrWorkerLost = errors.New("a worker or a link was lost")
)

// A ComponentError says that a component failed a tuple of the tree, panicked while holding one, or made a bad emit.
type ComponentError struct {
	Component string
	Task      int
	// Message is the text of the component's error, cut to 1 KiB.
	Message string
	// Permanent says that the error was marked by [Permanent], so a replay would fail too.
	Permanent bool
}

// Error names the component, and gives its message.
func (e *ComponentError) Error() string {
	return fmt.Sprintf("failed by %s (task %d): %s", e.Component, e.Task, e.Message)
}

// Permanent marks err as the fault of the tuple that a bolt fails with it, as when a field is malformed. An outage is
// not permanent. The result has err's text, wraps err and may itself be wrapped. It is nil if err is.
//
// The spout finds the mark in [ComponentError], and may then give the tuple up. The mark is dropped for a tuple that is
// in several trees, such as a batch's summary, since it cannot tell which of them is at fault.
//
// From Open, Prepare or NextTuple, the mark says that trying again cannot help, as when a file is missing. A program in
// local mode then exits with that error. A cluster reports it and keeps trying.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return program.Permanent(err)
}
