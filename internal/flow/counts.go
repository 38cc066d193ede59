package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// inputCounts are a bolt's figures for one stream. Counts are exact. The clock is read once a batch, so the time to an
// ack runs from the opening of its tuple's batch to the next reading.
type inputCounts struct {
	executed, acked, failed    int64
	executeNanos, processNanos float64
	// untimed counts the acks that await a reading of the clock. untimedStarts sums their start times, and may wrap around.
	untimed, untimedStarts int64
}

// countsOf returns the figures for each of source's streams.
func (in *Input) countsOf(source *Component) []inputCounts {
	counts := in.counts[source]
	if counts == nil {
		counts = make([]inputCounts, len(source.Streams))
		in.counts[source] = counts
	}
	return counts
}

func (in *Input) countAcks(d *Delivery, stream uint16, acks int) {
	if acks == 0 {
		return
	}
	counts := &d.counts[stream]
	if counts.untimed == 0 {
		in.untimed = append(in.untimed, counts)
		in.task.scheduleFlush()
	}
	in.acks += int64(acks)
	counts.acked += int64(acks)
	counts.untimed += int64(acks)
	counts.untimedStarts += int64(d.opened) * int64(acks)
}

// timeWaitingAcks reads the clock only if an ack awaits that.
func (in *Input) timeWaitingAcks() {
	if len(in.untimed) > 0 {
		in.timeAcks(in.task.layout.Now())
	}
}

func (in *Input) timeAcks(now time.Duration) {
	for _, counts := range in.untimed {
		counts.processNanos += float64(max(0, int64(now)*counts.untimed-counts.untimedStarts))
		counts.untimed, counts.untimedStarts = 0, 0
	}
	in.untimed = in.untimed[:0]
}

func (in *Input) countExecuted(tuples []Tuple, busy, now time.Duration) {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	in.ackReturned()
	if d := tuples[0].delivery; &tuples[len(tuples)-1] == &d.Tuples[len(d.Tuples)-1] {
		in.inOrder.end()
	}
	in.timeAcks(now)
	if in.custody != nil {
		in.custody.countExecuted(tuples[0].delivery, len(tuples))
	}

	busy = in.withoutWaits(busy)
	counts := tuples[0].delivery.counts
	if len(counts) == 1 {
		counts[0].executed += int64(len(tuples))
		counts[0].executeNanos += float64(busy)
		return
	}
	each := float64(busy) / float64(len(tuples))
	for i := range tuples {
		counts[tuples[i].stream].executed++
		counts[tuples[i].stream].executeNanos += each
	}
}

// withoutWaits takes off the time of some calls that in which the task's emits have waited for credit. What is more than
// the calls took belongs to others that are under way.
func (in *Input) withoutWaits(busy time.Duration) time.Duration {
	waited := &in.task.Output.waited
	taken := min(waited.Load(), int64(busy))
	if taken > 0 {
		waited.Add(-taken)
	}
	return busy - time.Duration(taken)
}

// forgetEarlierWaits is for the opening of a batch. If the task makes one call at a time, any waits since its last batch
// were those of a tick or a watermark.
func (in *Input) forgetEarlierWaits() {
	c, waited := in.task.component, &in.task.Output.waited
	if waited.Load() != 0 && c.Concurrency == 1 && c.Declared.Code.Language != graph.Shell {
		waited.Store(0)
	}
}

func (in *Input) addStats(figures *stats.Task) {
	figures.Queued = int64(in.queuedTuples())
	for source, streams := range in.counts {
		for i, counts := range streams {
			if !slices.Contains(in.task.component.inputs, source.Streams[i]) {
				continue
			}
			figures.Progress += counts.executed
			figures.Inputs = append(figures.Inputs, stats.Input{
				Source: source.ID, Stream: source.Streams[i].ID, Executed: counts.executed, Acked: counts.acked,
				Failed: counts.failed, ExecuteNanos: counts.executeNanos, ProcessNanos: counts.processNanos,
			})
		}
	}
	slices.SortFunc(figures.Inputs, func(a, b stats.Input) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Stream, b.Stream))
	})
}
