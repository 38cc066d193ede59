package flow

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/stats"
)

// inputCounts are a bolt's figures for one stream. Counts are exact. The clock is read once a batch, so the time
// to an ack runs from the start of its tuple's batch to the next reading.
type inputCounts struct {
	executed, acked, failed    int64
	executeNanos, processNanos float64
	// untimed acks await a reading of the clock; their start times are summed, and may wrap around.
	untimed       int64
	untimedStarts int64
}

func (o *Outbox) countAcks(d *Delivery, stream uint16, n int) {
	if n == 0 {
		return
	}
	counts := &d.counts[stream]
	if counts.untimed == 0 {
		o.ledger.untimed = append(o.ledger.untimed, counts)
		o.arm()
	}
	counts.acked += int64(n)
	counts.untimed += int64(n)
	counts.untimedStarts += int64(d.started) * int64(n)
}

func (l *ledger) timeAcks(now time.Duration) {
	for _, counts := range l.untimed {
		counts.processNanos += float64(max(0, int64(now)*counts.untimed-counts.untimedStarts))
		counts.untimed, counts.untimedStarts = 0, 0
	}
	l.untimed = l.untimed[:0]
}

// Executed counts tuples, all of one delivery, whose calls of Execute took busy in sum.
func (o *Outbox) Executed(tuples []Tuple, busy, now time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.progress += int64(len(tuples))
	o.ackReturned()
	o.ledger.inOrder = nil
	o.ledger.timeAcks(now)
	counts, each := tuples[0].delivery.counts, float64(busy)/float64(len(tuples))
	if len(counts) == 1 {
		counts[0].executed += int64(len(tuples))
		counts[0].executeNanos += float64(busy)
		return
	}
	for i := range tuples {
		counts[tuples[i].stream].executed++
		counts[tuples[i].stream].executeNanos += each
	}
}

// Stats returns the task's figures. Idle covers only what the outbox knows: nothing is unsent, unexecuted or pending.
func (o *Outbox) Stats() stats.Task {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
	o.credit.mu.Lock()
	figures := stats.Task{Progress: o.progress, Idle: o.credit.flying == 0 && o.backlog.empty()}
	o.credit.mu.Unlock()
	if o.trees != nil {
		figures.Pending = int64(o.trees.pending)
		figures.Idle = figures.Idle && o.trees.pending == 0
		figures.Load = stats.Load{Failures: maps.Clone(o.trees.failures), Latency: stats.Histogram{}}
		for bucket, count := range o.trees.latencies {
			if count > 0 {
				figures.Load.Latency[bucket] = count
			}
		}
	}
	for _, out := range o.outputs {
		figures.Outputs = append(figures.Outputs, stats.Output{
			Stream: out.id, Emitted: out.emitted, Transferred: out.transferred,
			Acked: out.acked, Failed: out.failed, CompleteNanos: out.completeNanos,
		})
	}
	for source, streams := range o.ledger.counts {
		for i, counts := range streams {
			if slices.Contains(o.component.inputs, source.Streams[i]) {
				figures.Inputs = append(figures.Inputs, stats.Input{
					Source: source.ID, Stream: source.Streams[i].ID, Executed: counts.executed, Acked: counts.acked,
					Failed: counts.failed, ExecuteNanos: counts.executeNanos, ProcessNanos: counts.processNanos,
				})
			}
		}
	}
	slices.SortFunc(figures.Inputs, func(a, b stats.Input) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Stream, b.Stream))
	})
	return figures
}
