package kafka

import (
	"container/heap"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/galestream/gale/topology"
)

const (
	// maxBackoffs is how many times Backoff the longest pause before a retry is.
	maxBackoffs = 100
	// probeRecords is how many records are read past MaxUncommitted, in each longest pause, while a failure is in doubt.
	probeRecords = 100
	// failureReportInterval is the least time between two errors that name a failed record.
	failureReportInterval = 5 * time.Second
)

// pauseAfter returns the pause before a retry of a record that had failed so many times before its latest failure.
func (c *SpoutConfig) pauseAfter(failures int) time.Duration {
	return c.Backoff * time.Duration(min(1<<min(failures, 7), maxBackoffs))
}

// A tracker follows each record from when it is taken from the feed until it is done: acked, skipped or written as a
// dead letter. It is safe for concurrent use. It calls the feed with its lock held, and the feed never calls it.
type tracker struct {
	settings *SpoutConfig
	task     *topology.Task
	memory   *topology.Memory
	feed     *feed

	mu sync.Mutex
	// ledgers are by slot.
	ledgers []*ledger
	// share is how many bytes each ledger may hold while the task's memory is full. It is 0 at other times.
	share int64
	// probes is how many records may be taken beyond the limits, and probed is when that was last allowed.
	probes int
	probed time.Time

	witness *witness
	retries retries
	trials  trials
	// dead have used up their attempts, and await the dead-letter topic.
	dead []*entry
	// reported is when an error last named a failed record, and longestFailing is the one that the warning names.
	reported       time.Time
	longestFailing *entry
}

func newTracker(source *feed) *tracker {
	return &tracker{settings: source.settings, task: source.task, memory: source.memory, feed: source, witness: newWitness(source.task)}
}

func (t *tracker) beginningOf(o opening, stored commits) beginning {
	return stored.beginningOf(o, t.settings.Reset)
}

func (t *tracker) begin(o opening, b beginning) { t.feed.start(o.id, b.from, time.Time{}) }

// next returns a record to emit, or nil. It can return an error as well.
func (t *tracker) next() (*entry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.nextReplay(); e != nil {
		e.failure.replayed = time.Now()
		return e, nil
	}
	t.shareMemory()
	a, ok, err := t.feed.take(t.hasRoom)
	if !ok {
		return nil, err
	}
	l := t.ledger(a.slot)
	switch {
	case t.overShare(l):
		t.probes = 0 // memory allows only one
	case t.atLimit(l):
		t.probes--
	}
	if a.early {
		a.detach()
	}
	return l.add(a), err
}

func (t *tracker) nextReplay() *entry {
	if len(t.retries) > 0 && !time.Now().Before(t.retries[0].failure.due) {
		return heap.Pop(&t.retries).(*entry)
	}
	return t.trials.next(t.settings.Backoff)
}

// awaitingReplay yields the records that have failed and will be given out again.
func (t *tracker) awaitingReplay(yield func(*entry) bool) {
	for _, waiting := range []retries{t.retries, t.trials.waiting} {
		for _, e := range waiting {
			if !yield(e) {
				return
			}
		}
	}
}

func (t *tracker) ledger(slot int) *ledger {
	for len(t.ledgers) <= slot {
		t.ledgers = append(t.ledgers, new(ledger))
	}
	return t.ledgers[slot]
}

// shareMemory divides what the task holds when its memory fills. Each partition keeps a share, or those ahead could
// starve the one that the watermark waits for.
func (t *tracker) shareMemory() {
	switch {
	case !t.memory.IsFull():
		t.share = 0
	case t.share == 0:
		partitions, bytes := t.feed.holding()
		for _, l := range t.ledgers {
			bytes += l.bytes
		}
		t.share = max(1, bytes/int64(partitions))
	}
}

func (t *tracker) overShare(l *ledger) bool { return t.share > 0 && l.bytes >= t.share }

func (t *tracker) atLimit(l *ledger) bool {
	return l.uncommitted() >= int64(t.settings.MaxUncommitted) || t.overShare(l)
}

func (t *tracker) hasRoom(slot int) bool { return t.probes > 0 || !t.atLimit(t.ledger(slot)) }

func (t *tracker) ack(e *entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.witness.completed++
	t.remove(e)
}

// finish is for a record that is done without a tuple's ack.
func (t *tracker) finish(e *entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(e)
}

func (t *tracker) remove(e *entry) {
	if e.failure != nil {
		t.trials.end(e.failure, false)
	}
	t.ledgers[e.slot].remove(e)
	t.memory.Add(-e.bytes)
}

// fail has e retried or made a dead letter. hadTuple says that it failed after it was emitted.
func (t *tracker) fail(e *entry, cause error, hadTuple bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if e.failure == nil {
		e.failure = &failure{since: now}
		e.detach()
	}
	f := e.failure
	f.cause, f.hadTuple, f.due = cause, hadTuple, now
	wasAlone := t.trials.end(f, true)
	if t.mayBeBystander(f) && !f.replayed.IsZero() {
		f.slowest = max(f.slowest, now.Sub(f.replayed))
	}
	pause := t.settings.pauseAfter(f.count)
	if !errors.Is(cause, topology.ErrWorkerLost) {
		f.due = now.Add(pause)
		f.count++
		t.charge(e, wasAlone, now)
		t.report(e, now)
	}
	switch {
	case t.settings.DeadLetters != "" && f.used >= t.settings.Attempts:
		t.dead = append(t.dead, e)
	case t.needsTrial(f):
		f.due = now.Add(pause - rand.N(pause/2+1)) // out of step with other tasks, whose records may have failed with it
		heap.Push(&t.trials.waiting, e)
	default:
		heap.Push(&t.retries, e)
	}
}

// mayBeBystander reports whether a bolt may have failed the record only for being in a batch with another.
func (t *tracker) mayBeBystander(f *failure) bool {
	_, isNamed := errors.AsType[*topology.ComponentError](f.cause)
	return isNamed && !t.witness.isCertain(f)
}

// needsTrial reports whether such a failure counts only if the record was tried alone.
func (t *tracker) needsTrial(f *failure) bool {
	return f.used > 0 && f.used >= firstTrial(t.settings.Attempts) && t.mayBeBystander(f)
}

// charge uses up an attempt if the record is at fault. If that is in doubt it lets a few more records be read: once
// reading has stopped at a limit, the bolt has nothing to ack, and the doubt would last for ever.
func (t *tracker) charge(e *entry, wasAlone bool, now time.Time) {
	if t.settings.DeadLetters == "" {
		return
	}
	isAtFault := t.witness.judge(e, now)
	switch {
	case isAtFault && (wasAlone || !t.needsTrial(e.failure)):
		e.failure.used++
	case now.Sub(t.probed) >= maxBackoffs*t.settings.Backoff:
		t.probes, t.probed = probeRecords, now
	}
}

// report names a record that a bolt has failed, which the bolt's own error cannot.
func (t *tracker) report(e *entry, now time.Time) {
	if e.failure.hadTuple && now.Sub(t.reported) >= failureReportInterval {
		t.reported = now
		t.task.ReportError(fmt.Errorf("processing %s: %w", e.place(), e.failure.cause))
	}
}

// earliestReplay returns the earliest event time among the records that await a retry, and that record's place. The
// place is empty if there is none. A record that Decode keeps refusing is left out, as it may never make a tuple.
func (t *tracker) earliestReplay() (at time.Time, place string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var earliest *entry
	for e := range t.awaitingReplay {
		expected := e.failure.hadTuple || !e.untimed && e.failure.count < t.settings.Attempts
		if expected && !e.Time.IsZero() && (earliest == nil || e.Time.Before(earliest.Time)) {
			earliest = e
		}
	}
	if earliest == nil {
		return time.Time{}, ""
	}
	return earliest.Time, earliest.place()
}

// progress is the feed's, held back to the first record of each partition that is not done.
func (t *tracker) progress() []progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.feed.progress()
	for i := range all {
		if first := t.ledger(all[i].slot).first; first != nil {
			all[i].resume = first.mark
		}
	}
	return all
}
