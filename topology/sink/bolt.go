package sink

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/topology"
)

const (
	// usualBatchBytes is the size at which a batch ends, unless its sink is a [Roller].
	usualBatchBytes = 4 << 20
	// maxWaitingBytes is how much may wait behind the batch that is being delivered, before the task takes no more input.
	maxWaitingBytes = 64 << 20
	// batchShare is the part of a worker's memory, as a divisor, that one sink's batches may take while they are written.
	batchShare = 8
	// fullWarning names the task's warning that it has reached maxWaitingBytes.
	fullWarning = "sink.full"
)

// A bolt takes rows into its outbox, and seals them at each barrier. Its delivery writes them.
type bolt[T any] struct {
	newSink func() Sink[T]
	toRow   func(*topology.Tuple) (T, error)

	out      *topology.Collector
	sink     Sink[T]
	codec    *schema.Codec[T]
	outbox   *outbox
	delivery *delivery
	// A batch ends at rollBytes, or at the first barrier after rollAge.
	rollBytes int64
	rollAge   time.Duration
	// isOutrun says that fullWarning is set.
	isOutrun bool
	// row and encoded are scratch space.
	row     T
	encoded []byte
}

var _ program.Courier = (*bolt[int])(nil)

func (*bolt[T]) Outputs() []topology.Stream { return nil }

func (*bolt[T]) Keeps() []topology.State { return []topology.State{headers, chunks, eras} }

func (*bolt[T]) Config() topology.Config {
	return topology.Config{config.TaskKeys.Name: config.MovableTaskKeys}
}

func (b *bolt[T]) Check(topology.Node, map[string]topology.Node) (problems []string) {
	if _, err := schema.For[T](); err != nil {
		problems = append(problems, fmt.Sprintf("cannot keep its rows, of type %v, until they are written: %v", reflect.TypeFor[T](), err))
	}
	if b.newSink == nil || b.toRow == nil {
		return append(problems, "needs a function that makes its sink, and one that makes a row of a tuple")
	}
	if checker, checks := b.newSink().(Checker); checks {
		if err := checker.Check(); err != nil {
			problems = append(problems, fmt.Sprintf("has a sink that cannot work: %v", err))
		}
	}
	return problems
}

func (b *bolt[T]) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) (err error) {
	b.out = out
	b.codec, err = schema.For[T]()
	if err != nil {
		return err
	}
	b.outbox = openOutbox(task, string(b.codec.Schema()))
	if misfit, found := b.outbox.findMisfit(); found {
		return topology.Permanent(fmt.Errorf("it has undelivered rows of the type %s, which %v cannot hold: "+
			"keep the old fields until those have been written", misfit, reflect.TypeFor[T]()))
	}

	b.sink = b.newSink()
	if opener, opens := b.sink.(Opener); opens {
		if err := opener.Open(ctx, task); err != nil {
			return err
		}
	}
	b.rollBytes = usualBatchBytes
	if roller, rolls := b.sink.(Roller); rolls {
		b.rollBytes, b.rollAge = roller.Roll()
	}
	b.rollBytes = min(b.rollBytes, maxBatchBytes(componentOf(task)))
	b.delivery = newDelivery(ctx, b.outbox, b.newWrite, task, out)
	return nil
}

// newWrite gives the sink a batch whose rows are decoded as it reads them.
func (b *bolt[T]) newWrite(p *parcel, stored storedRows) write {
	batch := &Batch[T]{Writer: p.writer, Number: p.number, length: p.rowsLeft()}
	batch.rows = func(yield func(T) bool) {
		for _, encoded := range stored.all() {
			var row T
			if err := b.codec.Decode(encoded, &row); err != nil {
				panic(fmt.Errorf("a stored row cannot be read: %w", err))
			}
			if !yield(row) {
				return
			}
		}
	}
	call := func(ctx context.Context) error { return b.sink.Write(ctx, batch) }
	return write{call: call, refused: batch.Refused}
}

func surroundingsOf(task *topology.Task) *program.Surroundings {
	return (*program.Task)(task).Surroundings()
}

func componentOf(task *topology.Task) *flow.Component {
	return surroundingsOf(task).Layout.ComponentOf(task.ID())
}

// maxBatchBytes allows for each of a worker's tasks of the sink to have a batch in memory.
func maxBatchBytes(component *flow.Component) int64 {
	workers := config.Workers.Get(component.Config)
	tasksOnWorker := (component.Tasks.Len() + workers - 1) / workers
	return budget.WorkerBytes(component.Config) / batchShare / int64(tasksOnWorker)
}

func (b *bolt[T]) Execute(_ context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	if err := b.encode(in); err != nil {
		b.delivery.task.ReportError(err)
		b.out.Fail(in, topology.Permanent(err))
		return
	}
	b.outbox.add(b.encoded)
	if b.outbox.open.Bytes >= b.rollBytes && b.outbox.mayClose() {
		b.outbox.close()
	}
	b.out.Ack(in)
}

func (b *bolt[T]) encode(in *topology.Tuple) (err error) {
	b.row, err = b.toRow(in)
	if err != nil {
		return err
	}
	b.encoded, err = b.codec.Append(b.encoded[:0], &b.row)
	return err
}

// isRipe reports whether the open batch should end at the next barrier.
func (b *bolt[T]) isRipe(news program.CourierNews) bool {
	open := b.outbox.open
	return open != nil && (news.MustFlush || time.Since(open.openedAt) >= b.rollAge)
}

func (b *bolt[T]) Seal(checkpoint int64, news program.CourierNews) manifest.Standing {
	// While the store is behind, rows go on gathering: fewer batches catch up sooner.
	isBehind := b.rollAge == 0 && b.outbox.first() != nil && b.outbox.first().awaits < checkpoint-1 && !news.MustFlush
	if b.isRipe(news) && !isBehind {
		b.outbox.close()
	}
	b.outbox.pass(checkpoint)
	return manifest.Standing{UndeliveredRows: b.outbox.rows, OldestEra: b.outbox.oldestEra()}
}

func (b *bolt[T]) Tend(news program.CourierNews) program.CourierLoad {
	load := b.delivery.tend(news)
	o := b.outbox
	first := o.first()
	load.HasRows = first != nil || o.open != nil || b.delivery.recordedBy > news.Committed
	load.IsFull = first != nil && o.closedBytes-first.Bytes >= maxWaitingBytes
	b.warnOfFullness(load.IsFull && load.IsDelivering)

	switch {
	case first != nil:
		// It is stuck behind its own checkpoint, which only a drain, a refusal or a full outbox cannot wait for.
		isUrgent := news.MustFlush || load.IsFull || len(first.Refused) > 0
		load.NeedsCheckpoint = isUrgent && first.awaits == o.checkpoint
	case o.open != nil:
		load.NeedsCheckpoint = b.isRipe(news) && (news.MustFlush || b.rollAge > 0)
		if !b.isRipe(news) {
			load.WakeAt = o.open.openedAt.Add(b.rollAge)
		}
	default:
		load.NeedsCheckpoint = news.MustFlush && b.delivery.recordedBy == o.checkpoint
	}
	return load
}

// warnOfFullness tells of a store that takes every batch, but more slowly than they come.
func (b *bolt[T]) warnOfFullness(isOutrun bool) {
	if isOutrun == b.isOutrun {
		return
	}
	b.isOutrun = isOutrun
	text := ""
	if isOutrun {
		text = "so many " + stats.RowsAreUndelivered + " that it takes no more until its store has caught up"
	}
	b.delivery.task.SetWarning(fullWarning, text)
}

func (b *bolt[T]) Cleanup(context.Context) error {
	b.delivery.stop()
	if closer, closes := b.sink.(io.Closer); closes {
		return closer.Close()
	}
	return nil
}
