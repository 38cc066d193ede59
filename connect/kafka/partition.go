package kafka

import (
	"container/heap"
	"time"
)

// recordOverhead is what a record in memory is reckoned to take beside its bytes.
const recordOverhead = 200

// An entry is a record that has been fetched and not yet committed. It is the id of its tuple.
type entry struct {
	Record
	partition *partition
	next      *entry
	bytes     int64
	done      bool
	// failures counts those that bring it nearer the dead-letter topic. After one, due is when to retry.
	failures int
	due      time.Time
	cause    error
}

// A queue is entries in order of offset.
type queue struct {
	first, last *entry
	records     int
	bytes       int64
}

func (q *queue) push(e *entry) {
	if q.last == nil {
		q.first = e
	} else {
		q.last.next = e
	}
	q.last, q.records, q.bytes = e, q.records+1, q.bytes+e.bytes
}

func (q *queue) pop() *entry {
	e := q.first
	if q.first, e.next = e.next, nil; q.first == nil {
		q.last = nil
	}
	q.records, q.bytes = q.records-1, q.bytes-e.bytes
	return e
}

// A partition follows records, and not a run of offsets, since compaction and transactions leave gaps.
type partition struct {
	id partitionID
	// emitted starts with the first record that is not done, and fetched has those that follow.
	emitted, fetched queue
	// next is the offset to fetch, and end the partition's.
	next, end int64
	// stored is the group's offset when it was last seen, or -1.
	stored int64
	// lost says that next is out of range, and paused that the client has been told not to fetch.
	lost, paused bool

	// clock is the latest event time among the records that were emitted and the next one.
	clock time.Time
	// grew is when the end was last seen to move, and checked when it was last seen at all.
	grew, checked time.Time
}

// frontier returns the offset to commit.
func (p *partition) frontier() int64 {
	switch {
	case p.emitted.first != nil:
		return p.emitted.first.Offset
	case p.fetched.first != nil:
		return p.fetched.first.Offset
	}
	return p.next
}

func (p *partition) behind() bool { return p.fetched.first != nil || p.next < p.end }

func (e *entry) finish() {
	e.done, e.Key, e.Value, e.Headers = true, nil, nil, nil
	for q := &e.partition.emitted; q.first != nil && q.first.done; {
		q.pop()
	}
}

// forgetBefore finishes the records before offset, wherever they have got to.
func (p *partition) forgetBefore(offset int64) {
	for p.emitted.first != nil && p.emitted.first.Offset < offset {
		p.emitted.first.finish()
	}
	for p.fetched.first != nil && p.fetched.first.Offset < offset {
		p.fetched.pop()
	}
	p.windClock()
}

func (p *partition) windClock() {
	if e := p.fetched.first; e != nil && e.cause == nil && e.Time.After(p.clock) {
		p.clock = e.Time
	}
}

// retries is a heap of entries, with the first to be due on top.
type retries []*entry

func (r *retries) Len() int           { return len(*r) }
func (r *retries) Less(i, j int) bool { return (*r)[i].due.Before((*r)[j].due) }
func (r *retries) Swap(i, j int)      { (*r)[i], (*r)[j] = (*r)[j], (*r)[i] }
func (r *retries) Push(e any)         { *r = append(*r, e.(*entry)) }

func (r *retries) Pop() any {
	last := len(*r) - 1
	e := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return e
}

func (r *retries) popDue() *entry {
	for len(*r) > 0 && !time.Now().Before((*r)[0].due) {
		if e := heap.Pop(r).(*entry); !e.done {
			return e
		}
	}
	return nil
}
