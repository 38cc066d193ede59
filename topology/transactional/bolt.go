package transactional

import (
	"context"
	"slices"

	"github.com/galestream/gale/topology"
)

// A Bolt processes one task's share of one attempt at a batch. Its emits are anchored, and its tuples acked, for it.
// An error is reported and fails the attempt, and the batch is replayed to new instances.
//
// An attempt can be abandoned at any moment, so keep connections in a [topology.Shared].
type Bolt interface {
	// Outputs declares the bolt's streams.
	Outputs() []topology.Stream
	Execute(ctx context.Context, in *topology.Tuple, batch *Batch) error
	// Finish is called after the last tuple, even if there was none.
	Finish(ctx context.Context, batch *Batch) error
}

// Func makes a bolt of a function that keeps nothing between tuples. If there are fields, it declares the default stream.
func Func(execute func(ctx context.Context, in *topology.Tuple, batch *Batch) error, fields ...string) func() Bolt {
	return func() Bolt { return funcBolt{execute, fields} }
}

type funcBolt struct {
	execute func(context.Context, *topology.Tuple, *Batch) error
	fields  []string
}

func (b funcBolt) Outputs() []topology.Stream {
	if len(b.fields) == 0 {
		return nil
	}
	return topology.Fields(b.fields...)
}

func (b funcBolt) Execute(ctx context.Context, in *topology.Tuple, batch *Batch) error {
	return b.execute(ctx, in, batch)
}

func (funcBolt) Finish(context.Context, *Batch) error { return nil }

// A Batch emits tuples into one attempt at a batch. It is only for the call, and the goroutine, that it is given to.
type Batch struct {
	out topology.Collector
	// width is the number of fields that the user has declared for the stream.
	width int
	sent  *tally
}

// A tally is what one task has emitted into one attempt.
type tally struct {
	record        string
	txid, attempt int64
	// boxed are the txid and the attempt, ready to emit.
	boxed  [2]any
	anchor *topology.Tuple
	// counts are by receiving task.
	counts    map[int]int64
	receivers []int
	// widths are by stream.
	widths map[string]int
	// commit is nil until the coordinator has asked the task to commit.
	commit *commit
	// emission is nil except in an emitter.
	emission *emission
}

func (s *sender) newBatch(txid, attempt int64) *Batch {
	sent := &tally{record: s.builder.name, txid: txid, attempt: attempt, boxed: [2]any{txid, attempt}, counts: map[int]int64{}, widths: s.widths}
	return &Batch{*s.out, s.widths[topology.DefaultStream], sent}
}

// Record returns the name that was given to [New], by which `storm transactions` knows the topology's progress.
func (b *Batch) Record() string { return b.sent.record }

// TxID returns the batch's number.
func (b *Batch) TxID() int64 { return b.sent.txid }

// Attempt returns a number that is higher in each replay of the batch.
func (b *Batch) Attempt() int64 { return b.sent.attempt }

// Emit emits one value for each field of the stream. An emit that is wrong in any way fails the attempt.
//
// The _txid and _attempt that end an input's values do not count, so those can be passed on whole, or with others added.
func (b *Batch) Emit(values ...any) {
	var room [8]any
	t := b.sent
	own := t.withoutProtocol(append(room[:0], values...), b.width)
	t.receivers = b.out.EmitListed(t.receivers[:0], t.anchor, append(own, t.boxed[:]...)...)
	for _, task := range t.receivers {
		t.counts[task]++
	}
}

// withoutProtocol removes each txid that is followed by the attempt, but only while there are more than width values.
func (t *tally) withoutProtocol(values []any, width int) []any {
	for i := 0; i+1 < len(values) && len(values) >= width+2; {
		if values[i] == t.boxed[0] && values[i+1] == t.boxed[1] {
			values = slices.Delete(values, i, i+2)
		} else {
			i++
		}
	}
	return values
}

// Stream returns a batch that emits on the stream called id.
func (b *Batch) Stream(id string) *Batch {
	return &Batch{*b.out.Stream(id), b.sent.widths[id], b.sent}
}

// To returns a batch that emits to task, on a direct stream.
func (b *Batch) To(task int) *Batch { return &Batch{*b.out.To(task), b.width, b.sent} }
