package kafka

import (
	"errors"

	"github.com/galestream/gale/topology"
)

// A witness tells a bad record from an outage. A record is at fault only if what failed it says so, or has acked
// something else since its last failure.
type witness struct {
	task *topology.Task
	// bolts are all that the spout's tuples can reach.
	bolts []string
	// moment counts the failures that have been judged, and so orders them.
	moment int64
	seen   map[string]ackSighting
}

// An ackSighting is a bolt's count of acks, and the moment at which it was first seen to have got there.
type ackSighting struct{ acks, moment int64 }

func newWitness(task *topology.Task) *witness {
	return &witness{task: task, bolts: task.Downstream(), seen: map[string]ackSighting{}}
}

// judge reports whether the latest failure of a record uses up an attempt. The first always does.
func (w *witness) judge(f *failure) (counts bool) {
	previous := f.moment
	w.moment++
	f.moment = w.moment

	// A timeout names nobody, so any bolt could be the one that is stuck.
	suspects := w.bolts
	failed, isNamed := errors.AsType[*topology.ComponentError](f.cause)
	switch {
	case !f.hadTuple || isNamed && failed.Component == w.task.Component():
		return true // the spout itself could make no tuple of it
	case isNamed && failed.Permanent:
		return true
	case isNamed:
		suspects = []string{failed.Component}
	}
	allWork := true
	for _, bolt := range suspects {
		if w.lastAck(bolt) <= previous {
			allWork = false
		}
	}
	return allWork || previous == 0
}

// lastAck returns the moment by which the bolt had last acked, or 0.
func (w *witness) lastAck(bolt string) int64 {
	acks := w.task.AcksFrom(bolt)
	if acks > w.seen[bolt].acks {
		w.seen[bolt] = ackSighting{acks, w.moment}
	}
	return w.seen[bolt].moment
}
