package board

import (
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/calls"
)

// A query is a call that changes nothing, so unlike others it may run twice. Its offers come and go with each run of their
// topology. This file hides those gaps from callers.

const (
	// queryPatience is how long a query waits for a worker that can answer it.
	queryPatience = 10 * time.Second
	// queryMemory is how long a state that nobody answers for counts as unavailable, and not as unknown.
	queryMemory = 10 * time.Minute
	// queryPause is the time between two attempts at one query.
	queryPause = 20 * time.Millisecond
)

// attempts is what a call has once it is known to be a query.
type attempts struct {
	// function is the one that its caller named.
	function string
	// giveUpAt is zero until an attempt has come to nothing.
	giveUpAt time.Time
}

func (f *function) hasEpochAfter(epoch int64) bool {
	return slices.ContainsFunc(f.offers, func(o *offer) bool { return o.epoch > epoch })
}

// dropEpochsBefore ends the offers of workers that have been replaced and do not know it, whose answers would be out of date.
func (f *function) dropEpochsBefore(epoch int64) {
	for _, o := range slices.Clone(f.offers) {
		if o.epoch != 0 && o.epoch < epoch {
			o.session.remove(o)
		}
	}
}

// awaitNextRun follows the end of an offer of queries. A private name belongs to one run, and does not come back.
func (f *function) awaitNextRun() {
	if !strings.HasPrefix(f.name, privatePrefix) {
		f.awaitedUntil = time.Now().Add(queryPatience)
		f.queriedUntil = time.Now().Add(queryMemory)
	}
}

var errUnavailable = calls.Errorf(calls.Overloaded,
	"no worker has been able to read the state for %v, as happens while a topology recovers or changes, or once it is killed: try again", queryPatience)

// abandon ends a call that has lost its worker, or can find none. A query starts over instead, for as long as that is worth it.
func (b *Board) abandon(c *call, cause error) {
	q := c.query
	if q == nil || b.isClosed {
		b.finish(c, "", cause)
		return
	}
	if q.giveUpAt.IsZero() {
		q.giveUpAt = time.Now().Add(queryPatience)
	}
	if !time.Now().Before(q.giveUpAt) {
		b.finish(c, "", errUnavailable)
		return
	}
	c.detach()
	c.redirects = 0
	time.AfterFunc(queryPause, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.calls[c.id] == c {
			b.enqueue(c, q.function)
		}
	})
}
