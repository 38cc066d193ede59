package worker

import (
	"errors"
	"slices"
	"time"

	"github.com/galestream/gale/topology"
)

// failureLogInterval is the least time between two lines about one spout task's failures.
const failureLogInterval = 10 * time.Second

// A failureLog tells of failed trees, which a spout may drop or replay without a word.
type failureLog struct {
	due    time.Duration
	unsaid int
}

func (t *task) logFailure(cause error) {
	f, now := &t.failures, t.layout.Now()
	if f.unsaid++; now < f.due {
		return
	}
	attributes := []any{"count", f.unsaid, "latest_cause", cause}
	f.unsaid, f.due = 0, now+failureLogInterval
	if errors.Is(cause, topology.ErrTimeout) {
		if holders := t.engine.holders(); holders != nil {
			attributes = append(attributes, "unacked_in", holders)
		} else {
			attributes = append(attributes, "hint", "storm describe shows which bolt is slow, or leaves tuples unacked")
		}
	}
	t.log.Warn("tuples have failed", attributes...)
}

// holders lists this worker's bolts that have executed tuples, and neither acked nor failed them.
func (e *engine) holders() (bolts []string) {
	for _, t := range e.tasks {
		for _, in := range t.outbox.Stats().Inputs {
			if in.Executed > in.Acked+in.Failed && !slices.Contains(bolts, t.component.ID) {
				bolts = append(bolts, t.component.ID)
			}
		}
	}
	return bolts
}
