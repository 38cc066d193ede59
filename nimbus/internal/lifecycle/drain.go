package lifecycle

import (
	"slices"
	"time"

	"github.com/galestream/gale/zkstate"
)

// silenceGrace is ample for a running worker to report, which it does as soon as its topology begins to drain.
const silenceGrace = 2 * time.Second

// A Drain follows one topology until nothing is in flight. One round of idle reports does not show that, since a tuple
// may pass from a worker that reports late to one that reported early. So every worker must report again, idle and with
// the same progress.
type Drain struct {
	// idle is the first round in which every worker was as idle as now.
	idle []zkstate.Beat
}

// Observe takes a pulse of each of the topology's workers, and reports whether it has drained.
func (d *Drain) Observe(pulses []zkstate.Beat) bool {
	still := func(a, b zkstate.Beat) bool {
		return a.Stats.Progress == b.Stats.Progress && a.Generation == b.Generation
	}
	switch {
	case slices.ContainsFunc(pulses, func(b zkstate.Beat) bool { return !b.Stats.Idle }):
		d.idle = nil
		return false
	case !slices.EqualFunc(d.idle, pulses, still):
		d.idle = pulses
		return false
	}
	return slices.EqualFunc(d.idle, pulses, func(a, b zkstate.Beat) bool { return a.WriteID != b.WriteID })
}

// CannotDrain reports whether a topology that has waited so long would wait in vain: none of its workers has come up, or
// one of its tasks cannot start.
func CannotDrain(pulses []zkstate.Beat, waited time.Duration) bool {
	anyReported := slices.ContainsFunc(pulses, func(b zkstate.Beat) bool { return b.WriteID != 0 })
	anyBroken := slices.ContainsFunc(pulses, func(b zkstate.Beat) bool { return b.Stats.StartError != "" })
	return len(pulses) == 0 || (!anyReported || anyBroken) && waited >= silenceGrace
}
