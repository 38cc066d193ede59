package kafka

import "time"

// An entry is a record that has been taken from the feed and is not done. It is the id of its tuple.
type entry struct {
	arrival
	// serial counts the records of its partition, whose offsets have gaps.
	serial         int64
	previous, next *entry
	// failure is nil until it first fails.
	failure *failure
	done    bool
}

// A failure is what has gone wrong with a record so far.
type failure struct {
	// cause is the latest, and hadTuple says that it came after the record was emitted.
	cause    error
	hadTuple bool
	// count sets the pause before the next retry, which is due then. used counts the attempts that it has used up.
	count, used int
	since, due  time.Time
	// moment is the [witness]'s at the latest failure.
	moment int64
	// hasTimedOut says that one of its failures was a timeout, and doubts counts those that [witness.doubt] has taken.
	hasTimedOut bool
	doubts      int
	// replayed is when it was last given out again, and slowest the longest that a replay has taken to be failed by a bolt.
	replayed time.Time
	slowest  time.Duration
	// round is that of the [trials] in which it is in flight, or 0.
	round int
	// omit is how much its dead letter leaves out.
	omit omission
}

// A ledger has one partition's entries, in the order in which they were taken.
type ledger struct {
	first, last *entry
	// oldest is the first that MaxUncommitted counts from. That passes over records from the future: a window keeps
	// them until the watermark gets there, which it never would if reading stopped.
	oldest *entry
	taken  int64
	bytes  int64
}

func (l *ledger) add(a arrival) *entry {
	e := &entry{arrival: a, serial: l.taken, previous: l.last}
	if l.last == nil {
		l.first = e
	} else {
		l.last.next = e
	}
	l.last = e
	if l.oldest == nil && !e.early {
		l.oldest = e
	}
	l.taken++
	l.bytes += e.bytes
	return e
}

func (l *ledger) remove(e *entry) {
	if l.oldest == e {
		l.oldest = e.next
		for l.oldest != nil && l.oldest.early {
			l.oldest = l.oldest.next
		}
	}
	if e.previous == nil {
		l.first = e.next
	} else {
		e.previous.next = e.next
	}
	if e.next == nil {
		l.last = e.previous
	} else {
		e.next.previous = e.previous
	}
	e.previous, e.next, e.done = nil, nil, true
	l.bytes -= e.bytes
}

// uncommitted counts the records that have been taken, from the oldest entry on.
func (l *ledger) uncommitted() int64 {
	if l.oldest == nil {
		return 0
	}
	return l.taken - l.oldest.serial
}

// retries is a heap of entries, with the first to be due on top.
type retries []*entry

func (r *retries) Len() int           { return len(*r) }
func (r *retries) Less(i, j int) bool { return (*r)[i].failure.due.Before((*r)[j].failure.due) }
func (r *retries) Swap(i, j int)      { (*r)[i], (*r)[j] = (*r)[j], (*r)[i] }
func (r *retries) Push(e any)         { *r = append(*r, e.(*entry)) }

func (r *retries) Pop() any {
	last := len(*r) - 1
	e := (*r)[last]
	(*r)[last] = nil
	*r = (*r)[:last]
	return e
}
