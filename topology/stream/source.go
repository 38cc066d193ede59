package stream

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
)

// A Source reads records of type T from outside the topology. It is a typed [topology.Spout], and its methods are called
// as a spout's are. Embed [topology.BaseSpout] for those that you do not need. Each task has an instance of its own, and
// finds its share of the input from [topology.Task.Index] and [topology.Task.TasksOf].
//
// A source is safe against faults in one of two ways:
//
//   - It keeps its position in a state.Table, which it declares as a [topology.Keeper]. After a fault a new instance goes
//     on from there. It may be a [topology.CheckpointSpout], and uses [Output.Emit], [Output.EmitAll] and [Output.Reject].
//   - It has no position, and uses only [Output.EmitTracked] and [Output.RejectTracked]. It gets Ack once a checkpoint
//     covers a record. It lives through a rollback, and then gets Fail for every other record. It should emit those again
//     in their first order, before any new one, or else tell their sender.
//
// A source may also be a [TimedSource], a [topology.Checker] or a [topology.Configurer].
type Source[T any] interface {
	// Open is called first.
	Open(ctx context.Context, task *topology.Task, out Output[T]) error
	// Next emits the next record, or a few hundred, or returns without one; then it is called again after a pause. It returns
	// [topology.ErrEnd] when there are no more. Any other error is reported, and Next is called again after a pause.
	Next(ctx context.Context) error
	// Ack says that a checkpoint covers the record that was emitted with id.
	Ack(ctx context.Context, id any)
	// Fail says that the record emitted with id was undone, and should be emitted again.
	Fail(ctx context.Context, id any, cause error)
	// Activate precedes calls of Next.
	Activate(ctx context.Context)
	// Deactivate says that Next will not be called until the next Activate.
	Deactivate(ctx context.Context)
	// Close is called last, if Open succeeded.
	Close(ctx context.Context) error
}

// An Output takes a source's records. Call it only from Next, on that goroutine: the operators that follow the source
// run inside the call. The record belongs to the stream from then on, so do not reuse memory that it refers to.
type Output[T any] interface {
	// Emit passes a record on. To a [TimedSource] it returns the event time that the stream's Timed gave the record. That is
	// the zero time for any other source, if the stream is not timed, or if the record was dropped before it had a time.
	Emit(record T) time.Time
	// EmitAll passes several records on, in order, which costs less for each than Emit does. The slice is yours again afterwards.
	EmitAll(records []T)
	// EmitTracked is Emit for a source with no position, which later gets Ack or Fail with id, once.
	EmitTracked(id any, record T) time.Time
	// Reject passes on input that cannot be made a record. If the topology has no way out for that, it returns an error that
	// names the place, the cause and the cure. The source must then stay before that input, and return the error from Next.
	Reject(bad BadRecord) error
	// RejectTracked is Reject for a source with no position. Unless it returns an error, Ack or Fail follows.
	RejectTracked(id any, bad BadRecord) error
}

// A BadRecord is input that a source cannot make a record of.
type BadRecord struct {
	// Place lets a person find it, as "payments.csv:17" or "topic payments, partition 3, offset 1207" does.
	Place string
	// Raw is the input as it was read. At most its first MiB is passed on.
	Raw   []byte
	Cause error
}

// A TimedSource is a [Source] that makes its own watermarks, because one task reads several partitions or files, of
// which some may be far behind the others. It keeps the latest time that [Output.Emit] has returned for each of them.
// Those times are as the records give them, so a [ClockCheck] should say which of them to believe.
//
// For any other source, a task's watermark is the latest event time that it has seen, less the disorder. A task that has
// had no record for a minute no longer holds back those of its source that are ahead.
type TimedSource interface {
	// UseEventTime is called before Open and Check, if the stream is timed. Within one partition, a record may be up to
	// disorder older than an earlier one. Watermark is called only after this.
	UseEventTime(disorder time.Duration)
	topology.WatermarkSpout
}

// A TableSource is a [Source] of the changes to a look-up table. The table itself is kept in the topology's state, so
// after a fault a source with a position goes on from there, and need not read everything again. All the changes to one
// key must come from one task, in order.
type TableSource[K comparable, V any] interface {
	Source[Change[K, V]]
	// IsLoading reports whether the task has yet to emit some of what the table held when it was opened. No other source is
	// read meanwhile, so no look-up misses a row that is still on its way. See [topology.LoadingSpout].
	IsLoading() bool
}

// A Change sets the row of a look-up table that has Key to Value, unless it says otherwise.
type Change[K comparable, V any] struct {
	Key   K
	Value V
	// Delete deletes the row instead.
	Delete bool

	// Version and Sweep are for a source of one task that reads the whole table again and again, and so never sees a deletion.
	// It gives each reading's rows a higher Version, and ends the reading with Change{Version: v, Sweep: true}. That deletes
	// every row with a lower one.
	Version int64
	Sweep   bool
}
