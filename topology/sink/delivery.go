package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/topology"
)

const (
	// firstPatience is how long a call of Write may last. It doubles whenever that was too little, up to mostPatience.
	firstPatience, mostPatience = time.Minute, time.Hour
	// slowWrite is how long a call may last before storm describe tells of it.
	slowWrite = 10 * time.Second
	// stuckWarning names the task's warning that its first batch is not getting through.
	stuckWarning = "sink.stuck"
)

// A delivery writes an outbox's batches, one at a time. Its methods are for the task's goroutine, and never wait for the store.
type delivery[T any] struct {
	ctx    context.Context
	sink   Sink[T]
	outbox *outbox
	codec  *schema.Codec[T]
	task   *topology.Task
	// failures is nil if the bolt has no FailuresTo.
	failures *topology.Collector

	// rows are the first batch's, from its first attempt on.
	rows *storedRows
	// attempt is nil between calls. The next may start at retryAt.
	attempt  *attempt[T]
	retryAt  time.Time
	delays   backoff.ExponentialBackOff
	patience time.Duration

	deliveries int64
	// recordedBy is the checkpoint that records the latest delivery.
	recordedBy int64

	written, refused *topology.Counter
	undelivered      *topology.Gauge
}

func newDelivery[T any](ctx context.Context, s Sink[T], o *outbox, codec *schema.Codec[T], task *topology.Task, out *topology.Collector) *delivery[T] {
	d := &delivery[T]{
		ctx: ctx, sink: s, outbox: o, codec: codec, task: task, patience: firstPatience,
		delays:  backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 5 * time.Second},
		written: task.Counter("sink.written"), refused: task.Counter("sink.refused"), undelivered: task.Gauge(stats.UndeliveredRows),
	}
	if stream := d.surroundings().Layout.ComponentOf(task.ID()).Declared.FailuresTo; stream != "" {
		d.failures = out.Stream(stream)
	}
	return d
}

func (d *delivery[T]) surroundings() *program.Surroundings {
	return (*program.Task)(d.task).Surroundings()
}

// tend takes in the result of an attempt, and starts the next one that is due.
func (d *delivery[T]) tend(news program.CourierNews) (load program.CourierLoad) {
	if d.attempt != nil && d.attempt.isDone() && d.ctx.Err() == nil {
		d.settle()
	}
	for d.isDue(news) && d.outbox.first().rowsLeft() == 0 {
		d.finishBatch()
	}
	if d.isDue(news) && d.attempt == nil && !time.Now().Before(d.retryAt) {
		d.start()
	}
	d.undelivered.Set(float64(d.outbox.rows))

	load.Deliveries, load.IsDelivering = d.deliveries, d.isDue(news)
	if d.attempt != nil {
		load.WakeAt = d.watchAttempt()
	} else if load.IsDelivering {
		load.WakeAt = d.retryAt
	}
	return load
}

// isDue reports whether there is a first batch that has been committed, and that no earlier era must precede.
func (d *delivery[T]) isDue(news program.CourierNews) bool {
	p := d.outbox.first()
	return p != nil && p.awaits <= news.Committed && (news.OldestEra == 0 || p.Era <= news.OldestEra)
}

func (d *delivery[T]) start() {
	p := d.outbox.first()
	if d.rows == nil {
		d.rows = new(d.outbox.load(p))
	}
	stored := *d.rows
	batch := &Batch[T]{Writer: p.writer, Number: p.number, length: p.rowsLeft()}
	batch.rows = func(yield func(T) bool) {
		for _, encoded := range stored.all() {
			var row T
			if err := d.codec.Decode(encoded, &row); err != nil {
				panic(fmt.Errorf("a stored row cannot be read: %w", err))
			}
			if !yield(row) {
				return
			}
		}
	}
	d.attempt = startAttempt(d.ctx, d.sink, batch, d.patience, d.surroundings().Rouse)
}

// watchAttempt warns of a slow call, or returns when to look again.
func (d *delivery[T]) watchAttempt() time.Time {
	if slowAt := d.attempt.startedAt.Add(slowWrite); time.Now().Before(slowAt) {
		return slowAt
	}
	d.warn(fmt.Sprintf("its store has not answered for more than %v", slowWrite))
	return time.Time{}
}

func (d *delivery[T]) settle() {
	a := d.attempt
	d.attempt = nil
	refused := a.batch.Refused()
	switch {
	case len(refused) > 0 && d.failures != nil:
		d.giveUp(refused)
	case len(refused) > 0:
		place := slices.Min(slices.Collect(maps.Keys(refused)))
		d.retry(fmt.Errorf("its store refuses %d rows, which block the rest until you mend the store or give the sink FailuresTo. The first is %.200s: %w",
			len(refused), d.describeRowAt(place), refused[place]))
	case a.err != nil:
		if a.hasTimedOut {
			d.patience = min(2*d.patience, mostPatience)
		}
		d.retry(a.err)
	default:
		d.written.Add(int64(a.batch.Len()))
		d.finishBatch()
	}
}

func (d *delivery[T]) retry(cause error) {
	d.task.ReportError(fmt.Errorf("%s, and will try again: %w", stats.CannotWriteBatch, cause))
	d.warn(cause.Error())
	d.retryAt = time.Now().Add(d.delays.NextBackOff())
}

func (d *delivery[T]) warn(reason string) {
	d.task.SetWarning(stuckWarning, fmt.Sprintf("%d %s: %s", d.outbox.rows, stats.RowsAreUndelivered, reason))
}

func (d *delivery[T]) finishBatch() {
	d.outbox.dropFirst()
	d.deliveries++
	d.recordedBy = d.outbox.checkpoint
	d.startAfresh()
}

func (d *delivery[T]) startAfresh() {
	d.rows, d.retryAt = nil, time.Time{}
	d.delays.Reset()
	d.task.SetWarning(stuckWarning, "")
}

// giveUp sends refused rows to FailuresTo. Their places are those in the batch that Write was given.
func (d *delivery[T]) giveUp(refused map[int]error) {
	var struck []int
	place := 0
	for storedPlace, encoded := range d.rows.all() {
		if cause := refused[place]; cause != nil {
			d.failures.Emit(nil, secret.Scrub(cause.Error()), d.task.Component(), "", []any{d.describe(encoded)})
			struck = append(struck, storedPlace)
		}
		place++
	}
	d.refused.Add(int64(len(struck)))
	d.outbox.strike(struck)
	d.startAfresh()
}

func (d *delivery[T]) describeRowAt(place int) string {
	for _, encoded := range d.rows.all() {
		if place == 0 {
			return d.describe(encoded)
		}
		place--
	}
	return ""
}

// describe returns a row of the first batch as JSON.
func (d *delivery[T]) describe(encoded []byte) string {
	stored := graph.State{Kind: graph.ListState, Schema: json.RawMessage(d.outbox.first().Schema)}
	text, err := schema.ValueJSON(stored, encoded)
	if err != nil {
		return fmt.Sprintf("%x", encoded)
	}
	return string(text)
}

func (d *delivery[T]) stop() {
	if d.attempt != nil {
		d.attempt.stop()
	}
}
