package kafka

import (
	"container/heap"
	"time"
)

// trials replay the records that are on their last attempts. A bolt that batches fails good records together with a
// bad one, and would do so for ever if they were always replayed together. So they go in rounds, and a failure counts
// only in a round of one. A round is twice as wide as the last if that had no failure, so the good ones are soon through.
type trials struct {
	waiting retries
	// round numbers the present round, from 1. It has room for width records, of which size have been given out.
	round, width, size int
	// flying is how many of those have no outcome yet, and failed says that one has failed.
	flying int
	failed bool
	// until is when those in flight are taken to have passed. A window may hold them until the others have come.
	until time.Time
}

// firstTrial returns how many of its attempts a record uses before it is tried apart from others.
func firstTrial(attempts int) int { return attempts - max(1, attempts/4) }

// next returns a record to replay, or nil. grace is the least time that it is given to fail in.
func (t *trials) next(grace time.Duration) *entry {
	if len(t.waiting) == 0 {
		return nil
	}
	now := time.Now()
	if now.Before(t.waiting[0].failure.due) {
		return nil
	}
	if t.flying == 0 || now.After(t.until) {
		t.beginRound()
	}
	if t.size == t.width {
		return nil
	}
	e := heap.Pop(&t.waiting).(*entry)
	e.failure.round = t.round
	t.size++
	t.flying++
	t.until = later(t.until, now.Add(grace+2*e.failure.slowest))
	return e
}

func (t *trials) beginRound() {
	width := 2 * t.size
	if t.failed || width == 0 {
		width = 1
	}
	*t = trials{waiting: t.waiting, round: t.round + 1, width: width}
}

// end takes the outcome of any record that has been replayed, and reports whether it was tried alone.
func (t *trials) end(f *failure, failed bool) (wasAlone bool) {
	round := f.round
	f.round = 0
	if round == 0 {
		return false
	}
	t.failed = t.failed || failed
	if round != t.round {
		return false
	}
	t.flying--
	return t.size == 1
}
