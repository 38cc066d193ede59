package flow

import (
	"sync"
	"sync/atomic"
)

// A Gate holds back the tuples that would enter a cycle while any lane inside it, in any worker, is over its limit.
// Tuples that are already inside keep moving, so the cycle drains and the gate opens again. Each worker has one gate
// for each cycle in which it has a task.
type Gate struct {
	// announce tells the other workers whether this one is congested. It never blocks.
	announce func(congested bool)
	// entrances are the local tasks on the cycle that are also fed from outside it.
	entrances []*Task
	isShut    atomic.Bool

	mu sync.Mutex
	// localLanes and remoteWorkers count those that are congested.
	localLanes, remoteWorkers int
}

// count changes the numbers of congested lanes and workers.
func (g *Gate) count(localLanes, remoteWorkers int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasCongested := g.localLanes > 0
	g.localLanes += localLanes
	g.remoteWorkers += remoteWorkers
	if isCongested := g.localLanes > 0; isCongested != wasCongested {
		g.announce(isCongested)
	}

	shut := g.localLanes+g.remoteWorkers > 0
	wasShut := g.isShut.Swap(shut)
	if wasShut && !shut {
		for _, t := range g.entrances {
			t.signal()
		}
	}
}
