package kafka

import (
	"errors"
	"time"

	"github.com/galestream/gale/topology"
)

// timeoutsPerAttempt is how many timeouts use one attempt while some bolt is silent, which may be idle or stuck.
const timeoutsPerAttempt = 5

// A witness tells a bad record from an outage. A record is at fault only if what failed it says so, or has acked
// something else since its last failure, for any of the spout's tasks.
//
// The spout counts as a component that acks, too. It does so when a tree is completed at a time when no record has
// begun to time out.
type witness struct {
	task *topology.Task
	// bolts are all that the spout's tuples can reach.
	bolts []string
	// moment counts the failures that have been judged, and so orders them.
	moment int64
	// own has the counts of acks at the last failure, and told those at the last [witness.news].
	own, told map[string]int64
	seen      map[string]ackSighting

	// completed counts the trees that have been acked. newTimeout is when a record last timed out that had not before.
	completed  int64
	newTimeout time.Time
	// doubted is the one record whose timeouts count though some bolt is silent.
	doubted *entry
}

// An ackSighting is the latest news that a component acks: the moment at which it came, and a time that the ack was after.
type ackSighting struct {
	moment int64
	after  time.Time
}

func newWitness(task *topology.Task) *witness {
	return &witness{
		task: task, bolts: task.Downstream(),
		own: map[string]int64{}, told: map[string]int64{}, seen: map[string]ackSighting{},
	}
}

// judge reports whether the latest failure of a record uses up an attempt. The first always does.
func (w *witness) judge(e *entry, now time.Time) (counts bool) {
	f := e.failure
	previous := f.moment
	w.moment++
	f.moment = w.moment
	isTimeout := errors.Is(f.cause, topology.ErrTimeout)
	if isTimeout && !f.hasTimedOut {
		f.hasTimedOut, w.newTimeout = true, now
	}
	if w.doubted != nil && (w.doubted.done || w.doubted == e && !isTimeout) {
		w.doubted = nil
	}
	for _, component := range w.ackedSince(w.own, now) {
		w.seen[component] = ackSighting{w.moment, now}
	}
	works := func(component string) bool {
		return w.seen[component].moment > previous && !w.seen[component].after.Before(f.since)
	}

	failed, isNamed := errors.AsType[*topology.ComponentError](f.cause)
	switch {
	case previous == 0 || w.isCertain(f):
		return true
	case isNamed:
		return works(failed.Component)
	}
	// A timeout names nobody, so any bolt could be the one that is stuck.
	for _, bolt := range w.bolts {
		if !works(bolt) {
			return works(w.task.Component()) && w.isCalm(now) && w.doubt(e)
		}
	}
	return true
}

// isCertain reports whether a failure is the record's fault, whatever becomes of others.
func (w *witness) isCertain(f *failure) bool {
	failed, isNamed := errors.AsType[*topology.ComponentError](f.cause)
	madeNoTuple := !f.hadTuple || isNamed && failed.Component == w.task.Component()
	return madeNoTuple || isNamed && failed.Permanent
}

// doubt reports whether a timeout counts though a bolt is silent. Nothing tells a bolt that gets no tuples from one
// that is stuck and seldom gets any. So these count slowly, and for one record at a time.
func (w *witness) doubt(e *entry) (counts bool) {
	if w.doubted == nil {
		w.doubted = e
	}
	if w.doubted != e {
		return false
	}
	e.failure.doubts++
	return e.failure.doubts%timeoutsPerAttempt == 0
}

// isCalm reports whether no record has begun to time out of late, as they keep doing while a bolt in use is stuck.
func (w *witness) isCalm(now time.Time) bool { return now.Sub(w.newTimeout) > w.task.MessageTimeout() }

// ackedSince returns the components whose acks have grown past counts, and brings those up to date.
func (w *witness) ackedSince(counts map[string]int64, now time.Time) (components []string) {
	spout := w.task.Component()
	if w.completed > counts[spout] && w.isCalm(now) {
		components = append(components, spout)
	}
	counts[spout] = w.completed
	for _, bolt := range w.bolts {
		acks := w.task.AcksFrom(bolt)
		if acks > counts[bolt] {
			components = append(components, bolt)
		}
		counts[bolt] = acks
	}
	return components
}

// news returns the components that have acked since the last call, for the other tasks to hear.
func (w *witness) news(now time.Time) []string { return w.ackedSince(w.told, now) }

// hear takes another task's news, whose acks all came after a time.
func (w *witness) hear(components []string, after time.Time) {
	for _, component := range components {
		w.seen[component] = ackSighting{w.moment + 1, later(w.seen[component].after, after)}
	}
}
