package board

import (
	"container/list"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
)

const (
	// window is how many calls one offer holds at once. More wait in the queue, for the first offer that has room.
	window = 1024
	// pollerPatience is how long after a poll its function still counts as served.
	pollerPatience = 10 * time.Second
	// changePatience is how long calls wait for a topology that is being rebalanced or replaced.
	changePatience = 30 * time.Second
	// outageMemory is how long a function whose workers have not come back counts as unavailable, and not as unknown.
	outageMemory = 24 * time.Hour
	// maxFunctions bounds the names that are served at once.
	maxFunctions = 1 << 17
)

// A function exists while it is served, has calls in its queue, or is expected back.
type function struct {
	name   string
	queue  list.List
	offers []*offer
	// turn rotates the choice among equally busy offers.
	turn int
	// awaitedUntil is how long calls wait although there is no offer: for a poller, or for a new board's workers.
	awaitedUntil time.Time
	// changingUntil is the same for a topology that has said that it will be back, and has not been yet.
	changingUntil time.Time
	// queriedUntil is how long a function is still known as a state, once its last offer of queries has gone.
	queriedUntil time.Time
	// downSince is when it last lost a worker that was meant to go on serving it. It is zero once one serves it again,
	// or has withdrawn it on purpose.
	downSince time.Time
	// timer dispatches at the next of those times, and is nil otherwise.
	timer *time.Timer
}

// An offer is one task's readiness to take a function's calls.
type offer struct {
	session  *Session
	number   int
	function *function
	held     int
	// epoch is 0 unless the offer is of queries.
	epoch int64
}

func (b *Board) function(name string) *function {
	f := b.functions[name]
	if f == nil {
		f = &function{name: name, awaitedUntil: b.warmAt}
		b.functions[name] = f
	}
	return f
}

// hasRoomFor reports whether name may be served.
func (b *Board) hasRoomFor(name string) bool {
	return !b.isClosed && len(name) <= MaxNameBytes && (b.functions[name] != nil || len(b.functions) < maxFunctions)
}

func (b *Board) enqueue(c *call, name string) {
	c.function = b.function(name)
	c.place = c.function.queue.PushBack(c)
	b.dispatch(c.function)
}

// dispatch follows every change to f. It hands out the calls for which there is room, and fails those that nobody will take.
func (b *Board) dispatch(f *function) {
	for f.queue.Len() > 0 {
		o := f.leastBusy()
		if o == nil {
			break
		}
		o.give(f.first())
	}
	if len(f.offers) > 0 {
		return
	}
	patience := max(time.Until(f.awaitedUntil), time.Until(f.changingUntil))
	if patience > 0 && !b.isClosed {
		b.dispatchAfter(f, patience)
		return
	}
	for f.queue.Len() > 0 {
		b.abandon(f.first(), f.absence())
	}
	memory := max(time.Until(f.queriedUntil), time.Until(f.downSince.Add(outageMemory)))
	if memory > 0 && !b.isClosed {
		b.dispatchAfter(f, memory)
		return
	}
	// A call that was held may end after its function has gone, and another of that name has come.
	if b.functions[f.name] == f {
		delete(b.functions, f.name)
	}
}

// noteDown follows the loss of a worker that did not mean to stop serving f. A private name does not come back.
func (f *function) noteDown() {
	if !strings.HasPrefix(f.name, privatePrefix) {
		f.downSince = time.Now()
	}
}

// absence is the error of a call to f while it has no offer. It is a 404 only if nothing says that f will be back, since
// a caller takes that for a wrong name, or for a key without a value.
func (f *function) absence() error {
	switch downFor := time.Since(f.downSince); {
	case downFor < outageMemory:
		return calls.Errorf(calls.Overloaded, "the workers that served %.200q have been down or cut off for %v: try again, "+
			"or see storm describe, unless their topology has been killed", f.name, downFor.Round(time.Second))
	case time.Now().Before(f.queriedUntil):
		return errUnavailable
	}
	return calls.Unserved(f.name)
}

func (b *Board) dispatchAfter(f *function, patience time.Duration) {
	if f.timer != nil {
		f.timer.Reset(patience)
		return
	}
	f.timer = time.AfterFunc(patience, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		f.timer = nil
		b.dispatch(f)
	})
}

func (f *function) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
	}
}

func (f *function) first() *call { return f.queue.Front().Value.(*call) }

// leastBusy returns nil if no offer has room.
func (f *function) leastBusy() (best *offer) {
	f.turn++
	for i := range f.offers {
		o := f.offers[(f.turn+i)%len(f.offers)]
		if o.held < window && (best == nil || o.held < best.held) {
			best = o
		}
	}
	return best
}

func (o *offer) give(c *call) {
	c.detach()
	if o.epoch != 0 && c.query == nil {
		c.query = &attempts{function: o.function.name}
	}
	c.holder = o
	o.held++
	o.session.held[c.id] = c
	o.session.send(link.Message{Verb: link.Call, ID: c.id, Offer: o.number, Body: c.args})
}

// detach takes c out of its queue, or away from its holder.
func (c *call) detach() {
	if c.place != nil {
		c.function.queue.Remove(c.place)
		c.place = nil
	}
	if c.holder != nil {
		c.holder.held--
		delete(c.holder.session.held, c.id)
		c.holder = nil
	}
}

func (c *call) watch(s *Session) {
	if !slices.Contains(c.watchers, s) {
		c.watchers = append(c.watchers, s)
	}
}

// Fetch is for a spout that polls, as Storm's does. It returns the function's oldest waiting call, or an empty id.
func (b *Board) Fetch(name string) (id, args string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.hasRoomFor(name) {
		return "", ""
	}
	f := b.function(name)
	f.awaitedUntil = time.Now().Add(pollerPatience)
	if f.queue.Len() > 0 {
		c := f.first()
		c.detach()
		id, args = c.id, c.args
	}
	b.dispatch(f)
	return id, args
}
