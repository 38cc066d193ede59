// Package sink writes a topology's results to another system exactly once. A sink's rows are state: each checkpoint seals
// them into a numbered batch, which is written only after that checkpoint has been committed. So a store never sees a row
// that a rollback could take back, and it need only recognise a batch that it has seen before:
//
//	func (s *ledger) Write(ctx context.Context, batch *sink.Batch[payment]) error {
//		return s.db.Transact(ctx, func(tx *Tx) error {
//			if tx.LastBatch(batch.Writer) >= batch.Number {
//				return nil
//			}
//			for _, row := range batch.Rows() {
//				tx.Add(row)
//			}
//			return tx.SetLastBatch(batch.Writer, batch.Number)
//		})
//	}
//
// Packages connect/kafka, connect/sql, connect/file and connect/redis have ready-made sinks.
package sink

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
)

// A Sink stores batches of rows. Each task has its own, whose methods are called one at a time. It may also be an
// [Opener], a [Roller], a [Checker] or an [io.Closer].
type Sink[T any] interface {
	// Write stores the rows together with the batch's number, all or nothing. If the store already has that number or a
	// higher one for the batch's writer, it stores nothing and returns nil. A worker that has been replaced may be writing the
	// same batch at the same moment, so the store must make that check and the write as one step.
	//
	// After an error, Write is called again with the same batch, for as long as it takes. It must return when ctx ends.
	// One sink may be given the batches of several writers, each writer's in order.
	Write(ctx context.Context, batch *Batch[T]) error
}

// An Opener is a [Sink] that has work to do before its first Write, such as connecting to its store.
type Opener interface {
	// Open is called first. After an error, the task tries again with a new sink.
	Open(ctx context.Context, task *topology.Task) error
}

// A Roller is a [Sink] that chooses the size of its batches, as one that writes few, large files does.
type Roller interface {
	// Roll returns the size and the age at which a batch is complete, whichever comes first. The size is that of the rows
	// in state, which is close to their size as JSON. A batch also ends when the topology is paused, ends or rolls back.
	Roll() (bytes int64, age time.Duration)
}

// A Checker is a [Sink] that can tell at submit whether its settings will do.
type Checker interface {
	// Check is called on a sink that is never opened, so it should not use the network.
	Check() error
}

// Bolt makes a bolt that writes a row for each tuple, and makes the topology checkpointed. Any grouping may feed it. Rows
// that reach one task are written in order, so group by the key wherever a later row replaces an earlier one.
//
// The function row only converts. If it returns an error, the tuple is poison. T is stored as state is, so it has no
// function, channel or interface in it.
func Bolt[T any](newSink func() Sink[T], row func(*topology.Tuple) (T, error)) func() topology.Bolt {
	return func() topology.Bolt { return &bolt[T]{newSink: newSink, toRow: row} }
}
