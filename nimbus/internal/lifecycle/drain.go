package lifecycle

import (
	"slices"
	"time"

	"github.com/galestream/gale/zkstate"
)

// silenceGrace is ample for a running worker to report, which it does every 200 ms while its topology drains.
const silenceGrace = 2 * time.Second

// A Drain follows one topology until nothing is in flight. One round of idle reports does not show that, since a tuple
// may pass from a task that reports late to one that reported early. So every task must report again, idle and with
// the same progress.
type Drain struct {
	// idle is the last round in which every task was idle.
	idle map[int]zkstate.Beat
	// pulses are those that led to the last round.
	pulses []zkstate.Beat
}

// StartRound reports whether to read every task's heartbeat now, going by one of each worker: only if all are idle and new.
func (d *Drain) StartRound(pulses []zkstate.Beat) bool {
	for i, pulse := range pulses {
		if !pulse.Stats.Idle || i < len(d.pulses) && pulse.Revision == d.pulses[i].Revision {
			return false
		}
	}
	d.pulses = pulses
	return true
}

// Observe takes the heartbeats of a topology with that many tasks, and reports whether it has drained.
func (d *Drain) Observe(beats map[int]zkstate.Beat, tasks int) bool {
	still, allAgain := d.idle != nil, true
	idle := 0
	for task, beat := range beats {
		if beat.Stats.Idle {
			idle++
		}
		before := d.idle[task]
		still = still && beat.Stats.Progress == before.Stats.Progress && beat.Generation == before.Generation
		allAgain = allAgain && beat.Revision != before.Revision
	}
	switch {
	case idle < tasks:
		d.idle = nil
		return false
	case !still:
		d.idle = beats
		return false
	}
	return allAgain
}

// NeverRan reports whether a topology that has waited so long has nothing to drain, as none of its workers has come up.
func NeverRan(pulses []zkstate.Beat, waited time.Duration) bool {
	anyReported := slices.ContainsFunc(pulses, func(b zkstate.Beat) bool { return b.Revision != 0 })
	return len(pulses) == 0 || !anyReported && waited >= silenceGrace
}
