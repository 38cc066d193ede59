package flow

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/config"
)

// A Gate holds back the tuples that would enter a cycle while any edge inside it, in any worker, is over its limit.
// Tuples already inside keep moving, so the cycle drains and the gate opens again.
type Gate struct {
	// announce tells the other workers whether this one is congested. It never blocks.
	announce func(congested bool)
	closed   atomic.Bool

	mu            sync.Mutex
	local, remote int
	inboxes       []*Inbox
}

// NewGate makes one worker's gate for one cycle.
func NewGate(announce func(congested bool)) *Gate { return &Gate{announce: announce} }

// AddRemote changes the number of other workers that are congested.
func (g *Gate) AddRemote(change int) { g.add(0, change) }

func (g *Gate) add(local, remote int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	was := g.local > 0
	g.local, g.remote = g.local+local, g.remote+remote
	if is := g.local > 0; is != was {
		g.announce(is)
	}
	if closed := g.local+g.remote > 0; g.closed.Swap(closed) && !closed {
		for _, inbox := range g.inboxes {
			signal(inbox.wake)
		}
	}
}

func (o *Outbox) watchCycle(e *edge, change Amount) {
	o.credit.cyclicBytes.Add(int64(change.Bytes))
	switch congested := e.flying.exceeds(e.limit); {
	case congested && !e.congested:
		e.congested = true
		o.Gate.add(1, 0)
	case !congested && e.congested:
		e.congested = false
		o.Gate.add(-1, 0)
	}
}

// admitToCycle is the hard cap, for a cycle that multiplies what is already inside it.
func (o *Outbox) admitToCycle() error {
	if backlog := o.credit.cyclicBytes.Load(); backlog > int64(o.layout.memory/8) {
		return fmt.Errorf("%d bytes from this task are queued inside its cycle, over an eighth of %s; "+
			"make the cycle emit less, or raise that setting", backlog, config.WorkerMemoryMB.Name)
	}
	return nil
}
