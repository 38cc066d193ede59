package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/topology"
)

// failureLogInterval is the least time between two lines about one spout task's failures.
const failureLogInterval = 10 * time.Second

// A failureLog tells of failed trees, which a spout may drop or replay without a word.
type failureLog struct {
	// nextLine is the earliest time for another line, and unlogged counts the failures since the last.
	nextLine time.Duration
	unlogged int
}

// causeOf returns what a spout's Fail is told, or nil for a tree that was acked.
func (t *task) causeOf(failure *track.Failure) error {
	switch {
	case failure == nil:
		return nil
	case failure.Reason == track.TimedOut:
		return topology.ErrTimeout
	case failure.Reason == track.WorkerLost:
		return topology.ErrWorkerLost
	}
	cause := &topology.ComponentError{Task: failure.Task, Message: failure.Message, Permanent: failure.Permanent}
	if component := t.layout.ComponentOf(failure.Task); component != nil {
		cause.Component = component.ID
	}
	return cause
}

// logOutcomes logs a failure now and then, and with topology.debug every outcome.
func (f *spoutFeed) logOutcomes(outcomes []track.Outcome) {
	for _, outcome := range outcomes {
		if f.debug {
			f.log.Info("outcome", "id", outcome.ID, "failure", f.causeOf(outcome.Failure))
		}
		if outcome.Failure != nil {
			f.logFailure(outcome.Failure)
		}
	}
}

func (f *spoutFeed) logFailure(failure *track.Failure) {
	f.failures.unlogged++
	now := f.layout.Now()
	if now < f.failures.nextLine {
		return
	}
	cause := f.causeOf(failure)
	attributes := []any{"count", f.failures.unlogged, "latest_cause", cause}
	f.failures = failureLog{nextLine: now + failureLogInterval}
	if errors.Is(cause, topology.ErrTimeout) {
		if bolts := f.engine.boltsWithUnsettledTuples(); bolts != nil {
			attributes = append(attributes, "unacked_in", bolts)
		} else {
			attributes = append(attributes, "hint", "storm describe shows which bolt is slow, or leaves tuples unacked")
		}
	}
	f.log.Warn("tuples have failed", attributes...)
}

// boltsWithUnsettledTuples lists this worker's bolts that have executed tuples, and neither acked nor failed them.
func (e *Engine) boltsWithUnsettledTuples() (bolts []string) {
	for _, t := range e.tasks {
		for _, in := range t.flow.Stats().Inputs {
			if in.Executed > in.Acked+in.Failed {
				bolts = append(bolts, t.component.ID)
			}
		}
	}
	slices.Sort(bolts)
	return slices.Compact(bolts)
}
