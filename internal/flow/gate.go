package flow

import (
	"sync"
	"sync/atomic"
)

// A Pressure is a reason to hold back the tuples that would enter a cycle.
type Pressure uint8

const (
	// Full says that a lane inside the cycle is over its credit. Nothing enters, which bounds the cycle's memory.
	Full Pressure = iota
	// Crowded says that a task on the cycle has more than a short queue. That matters only to tuples that go round
	// again and again, since they wait in it on every lap: see [entrance].
	Crowded
	// Pressures is the number of kinds.
	Pressures
)

// A Gate knows whether a cycle is under pressure, in any worker. Tuples that are inside it always keep moving, so the
// pressure ends. Each worker has one gate for each cycle in which it has a task.
type Gate struct {
	// announce tells the other workers whether this one has a pressure. It never blocks.
	announce func(p Pressure, isOn bool)
	// entrances are the local tasks on the cycle that are also fed from outside it.
	entrances []*Task
	isOn      [Pressures]atomic.Bool

	mu sync.Mutex
	// local counts the lanes or tasks that have each pressure, and remote the other workers that have.
	local, remote [Pressures]int
}

// count changes the numbers of those that have a pressure.
func (g *Gate) count(p Pressure, local, remote int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasLocal := g.local[p] > 0
	g.local[p] += local
	g.remote[p] += remote
	if isLocal := g.local[p] > 0; isLocal != wasLocal {
		g.announce(p, isLocal)
	}

	isOn := g.local[p]+g.remote[p] > 0
	wasOn := g.isOn[p].Swap(isOn)
	if wasOn && !isOn {
		for _, t := range g.entrances {
			t.signal()
		}
	}
}

// note sets a local lane's or task's own record of a pressure, and counts a change.
func (g *Gate) note(p Pressure, record *bool, isOn bool) {
	if *record == isOn {
		return
	}
	*record = isOn
	if isOn {
		g.count(p, 1, 0)
	} else {
		g.count(p, -1, 0)
	}
}
