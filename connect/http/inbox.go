package http

import (
	"slices"
	"sync"
)

// A request is a body whose records are all good.
type request struct {
	body []byte
	// number counts an inbox's requests from 1.
	number int64
	// safe is closed when a committed checkpoint covers it.
	safe chan struct{}
	// wasTaken says that the source has emitted it, in this run or an earlier one.
	wasTaken bool
}

// An inbox holds requests from their arrival until they are safe. It outlives rollbacks, after which the source takes
// again those that its restored checkpoint does not cover. It is safe for concurrent use.
type inbox struct {
	limit int

	mu sync.Mutex
	// places counts the requests that are held, and those that are still being read.
	places     int
	held       []*request
	lastNumber int64
}

// reserve finds a place for a request. It must be followed by add or unreserve.
func (b *inbox) reserve() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.places == b.limit {
		return false
	}
	b.places++
	return true
}

func (b *inbox) unreserve() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.places--
}

func (b *inbox) add(body []byte) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastNumber++
	r := &request{body: body, number: b.lastNumber, safe: make(chan struct{})}
	b.held = append(b.held, r)
	return r
}

// withdraw removes a request that was never taken, and reports whether it did. Any other may already be in a checkpoint.
func (b *inbox) withdraw(r *request) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.wasTaken {
		return false
	}
	b.held = slices.DeleteFunc(b.held, func(other *request) bool { return other == r })
	b.places--
	return true
}

// takeAfter returns the first request with a higher number, or nil.
func (b *inbox) takeAfter(number int64) *request {
	b.mu.Lock()
	defer b.mu.Unlock()
	index := b.countUpTo(number)
	if index == len(b.held) {
		return nil
	}
	b.held[index].wasTaken = true
	return b.held[index]
}

// confirm says that the requests up to that number are safe.
func (b *inbox) confirm(number int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := b.countUpTo(number)
	for _, r := range b.held[:count] {
		close(r.safe)
	}
	b.held = slices.Delete(b.held, 0, count)
	b.places -= count
}

func (b *inbox) countUpTo(number int64) int {
	count, _ := slices.BinarySearchFunc(b.held, number+1, func(r *request, target int64) int { return int(r.number - target) })
	return count
}
