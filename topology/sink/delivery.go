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
	// shownRowLetters is how much of a refused row an admin is shown.
	shownRowLetters = 2000
	// stuckWarning names the task's warning that its first batch is not getting through.
	stuckWarning = "sink.stuck"
)

// A delivery writes an outbox's batches, one at a time. Its methods are for the task's goroutine, and never wait for the store.
type delivery struct {
	ctx    context.Context
	outbox *outbox
	task   *topology.Task
	// newWrite readies the write of a batch's rows.
	newWrite func(*parcel, storedRows) write
	// failures is nil if the bolt has no FailuresTo.
	failures *topology.Collector

	// rows are the first batch's, from its first attempt on.
	rows *storedRows
	// attempt is nil between calls. The next may start at retryAt.
	attempt  *attempt
	retryAt  time.Time
	delays   backoff.ExponentialBackOff
	patience time.Duration
	// refusedRow is the first of the rows that block the batch, or "". It is the users' data, which only an admin may see,
	// so it goes in no error, warning or log.
	refusedRow string

	deliveries int64
	// recordedBy is the checkpoint that records the latest delivery.
	recordedBy int64

	written, refused *topology.Counter
	undelivered      *topology.Gauge
}

func newDelivery(ctx context.Context, o *outbox, newWrite func(*parcel, storedRows) write, task *topology.Task, out *topology.Collector) *delivery {
	d := &delivery{
		ctx: ctx, outbox: o, newWrite: newWrite, task: task, patience: firstPatience,
		delays:  backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 5 * time.Second},
		written: task.Counter("sink.written"), refused: task.Counter("sink.refused"), undelivered: task.Gauge(stats.UndeliveredRows),
	}
	if stream := componentOf(task).Declared.FailuresTo; stream != "" {
		d.failures = out.Stream(stream)
	}
	return d
}

// tend takes in the result of an attempt, and starts the next one that is due.
func (d *delivery) tend(news program.CourierNews) (load program.CourierLoad) {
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
	load.RefusedRow = d.refusedRow
	if d.attempt != nil {
		load.WakeAt = d.watchAttempt()
	} else if load.IsDelivering {
		load.WakeAt = d.retryAt
	}
	return load
}

// isDue reports whether there is a first batch that has been committed, and that no earlier era must precede.
func (d *delivery) isDue(news program.CourierNews) bool {
	p := d.outbox.first()
	return p != nil && p.awaits <= news.Committed && (news.OldestEra == 0 || p.Era <= news.OldestEra)
}

func (d *delivery) start() {
	p := d.outbox.first()
	if d.rows == nil {
		d.rows = new(d.outbox.load(p))
	}
	d.attempt = startAttempt(d.ctx, d.newWrite(p, *d.rows), d.patience, surroundingsOf(d.task).Rouse)
}

// watchAttempt warns of a slow call, or returns when to look again.
func (d *delivery) watchAttempt() time.Time {
	if slowAt := d.attempt.startedAt.Add(slowWrite); time.Now().Before(slowAt) {
		return slowAt
	}
	d.warn(fmt.Sprintf("its store has not answered for more than %v", slowWrite))
	return time.Time{}
}

func (d *delivery) settle() {
	a := d.attempt
	d.attempt = nil
	d.refusedRow = ""
	refused := a.write.refused()
	switch {
	case len(refused) > 0 && d.failures != nil:
		d.giveUp(refused)
	case len(refused) > 0:
		place := slices.Min(slices.Collect(maps.Keys(refused)))
		d.refusedRow = fmt.Sprintf("%.*s", shownRowLetters, secret.Scrub(d.describeRowAt(place)))
		d.retry(fmt.Errorf("its store refuses %d rows, which block the rest until you mend the store or give the sink FailuresTo: %w",
			len(refused), refused[place]))
	case a.err != nil:
		if a.hasTimedOut {
			d.patience = min(2*d.patience, mostPatience)
		}
		d.retry(a.err)
	default:
		d.written.Add(int64(d.outbox.first().rowsLeft()))
		d.finishBatch()
	}
}

func (d *delivery) retry(cause error) {
	d.task.ReportError(fmt.Errorf("%s, and will try again: %w", stats.CannotWriteBatch, cause))
	d.warn(cause.Error())
	d.retryAt = time.Now().Add(d.delays.NextBackOff())
}

func (d *delivery) warn(reason string) {
	d.task.SetWarning(stuckWarning, fmt.Sprintf("%d %s%s", d.outbox.rows, stats.BatchIsStuck, reason))
}

func (d *delivery) finishBatch() {
	d.outbox.dropFirst()
	d.deliveries++
	d.recordedBy = d.outbox.checkpoint
	d.startAfresh()
}

func (d *delivery) startAfresh() {
	d.rows, d.retryAt = nil, time.Time{}
	d.delays.Reset()
	d.task.SetWarning(stuckWarning, "")
}

// giveUp sends refused rows to FailuresTo. Their places are those in the batch that Write was given.
func (d *delivery) giveUp(refused map[int]error) {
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

func (d *delivery) describeRowAt(place int) string {
	for _, encoded := range d.rows.all() {
		if place == 0 {
			return d.describe(encoded)
		}
		place--
	}
	return ""
}

// describe returns a row of the first batch as JSON.
func (d *delivery) describe(encoded []byte) string {
	stored := graph.State{Kind: graph.ListState, Schema: json.RawMessage(d.outbox.first().Schema)}
	text, err := schema.ValueJSON(stored, encoded)
	if err != nil {
		return fmt.Sprintf("%x", encoded)
	}
	return string(text)
}

func (d *delivery) stop() {
	if d.attempt != nil {
		d.attempt.stop()
	}
}
