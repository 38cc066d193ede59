package lifecycle

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

const (
	// failuresToMove in a row take a supervisor about a second, if the worker dies as it starts.
	failuresToMove = 5
	// mostMoves is how many slots are blamed for failing with one executor. At the next, the topology's code is.
	mostMoves = 2
	// curedAfter is longer than a supervisor takes to report a moved worker that fails too, even slowly.
	curedAfter = 25 * time.Second
	// Forgiveness is how long a topology must go without a slot being blamed, for all of them to be tried again.
	Forgiveness = 5 * time.Minute
)

// Failures yields those of t's workers that their supervisors report as failing.
func Failures(t zkstate.TopologyState, supervisors []zkstate.Supervisor) iter.Seq2[zkstate.Worker, zkstate.Failure] {
	return func(yield func(zkstate.Worker, zkstate.Failure) bool) {
		for _, s := range supervisors {
			for port, failure := range s.Progress.Failing {
				if failure.TopologyID != t.ID {
					continue
				}
				if w := t.Assignment.Worker(s.ID, port); w != nil && w.Generation == failure.Generation && !yield(*w, failure) {
					return
				}
			}
		}
	}
}

// Blame decides, for one revision of one topology, whether it is a slot's fault that a worker keeps failing.
type Blame struct {
	// Shunned are the slots that the topology is to keep off.
	Shunned []scheduler.Slot

	// first has the count with which each failing worker was first seen: only one that grows shows that it still fails.
	first map[scheduler.WorkerKey]int
	// moves is by an executor's first task.
	moves map[int]int
	// ownFault is set once moving has not helped.
	ownFault bool
	changed  time.Duration
}

// Observe takes the supervisors' reports, at a time from a [Clock], and returns the workers whose slots it now shuns.
func (b *Blame) Observe(now time.Duration, t zkstate.TopologyState, supervisors []zkstate.Supervisor) (blamed []zkstate.Worker) {
	if now-b.changed >= Forgiveness {
		*b = Blame{first: b.first, changed: now}
	}
	before := b.first
	b.first = map[scheduler.WorkerKey]int{}
	for w, failure := range Failures(t, supervisors) {
		id, slot := scheduler.KeyOf(t.ID, w), scheduler.SlotOf(w)
		if before[id] == 0 && now-b.changed >= curedAfter { // the last move helped, so this is new trouble
			b.moves = nil
		}
		b.first[id] = min(cmp.Or(before[id], failure.Count), failure.Count)
		if failure.Count < failuresToMove || failure.Count == b.first[id] || slices.Contains(b.Shunned, slot) {
			continue
		}
		b.changed = now
		b.ownFault = b.ownFault || !b.chargeMove(w)
		if b.ownFault {
			b.Shunned, blamed = nil, nil
		} else {
			b.Shunned, blamed = append(b.Shunned, slot), append(blamed, w)
		}
		b.first[id] = failure.Count
	}
	return blamed
}

// chargeMove reports whether w's executors may move once more.
func (b *Blame) chargeMove(w zkstate.Worker) (allowed bool) {
	if b.moves == nil {
		b.moves = map[int]int{}
	}
	allowed = true
	for _, executor := range w.Executors {
		b.moves[executor.First]++
		allowed = allowed && b.moves[executor.First] <= mostMoves
	}
	return allowed
}
