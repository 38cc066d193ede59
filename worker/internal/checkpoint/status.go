package checkpoint

import "time"

// A Phase is what a coordinator is waiting for.
type Phase int

// The phases, in their usual order.
const (
	// Linking waits for workers to answer.
	Linking Phase = iota
	// Pausing waits because runs or claims have failed quickly.
	Pausing
	// Claiming waits for the commit record.
	Claiming
	// Restoring waits for workers to open their state.
	Restoring
	// Flowing has no checkpoint open.
	Flowing
	// Collecting waits for workers' parts.
	Collecting
	// Recording waits for the commit.
	Recording
)

// Status is a coordinator's account of itself.
type Status struct {
	Phase Phase
	// Awaited are the workers that the phase waits for.
	Awaited []Worker
	// Run is the current one, or the last.
	Run int64
	// Committed is the last checkpoint. Took is the time from its barrier to its commit, or 0 if that was not seen.
	Committed ID
	Took      time.Duration
	// Open is the zero ID unless a checkpoint is open.
	Open     ID
	OpenedAt time.Duration
	// Requests counts the [Requested] events, and Served those that a committed checkpoint has answered.
	Requests, Served int64
	// Rollbacks counts the runs that have ended, and Cause ended the last.
	Rollbacks int64
	Cause     string
	// IsFinished says that every task has ended, and that a checkpoint has been committed since.
	IsFinished bool
}

// Status describes the coordinator.
func (c *Coordinator) Status() Status {
	s := Status{
		Run: c.run.number, Committed: c.committed, Took: c.took, Requests: c.requests, Served: c.served,
		Rollbacks: c.rollbacks, Cause: c.cause, IsFinished: c.run.isFinished,
	}
	open := c.run.open
	if open != nil {
		s.Open, s.OpenedAt = open.id, open.openedAt
	}
	switch {
	case c.stage == claiming:
		s.Phase = Claiming
	case c.mayClaim():
		s.Phase = Pausing
	case c.stage == stopped:
		s.Phase, s.Awaited = Linking, missingFrom(c.linked, c.workers)
	case c.stage == restoring:
		s.Phase, s.Awaited = Restoring, missingFrom(c.run.ready, c.workers)
	case open == nil:
		s.Phase = Flowing
	case len(open.parts) < len(c.workers):
		s.Phase, s.Awaited = Collecting, missingFrom(open.parts, c.workers)
	default:
		s.Phase = Recording
	}
	return s
}

func missingFrom[T any](present map[Worker]T, workers []Worker) (missing []Worker) {
	for _, w := range workers {
		if _, isPresent := present[w]; !isPresent {
			missing = append(missing, w)
		}
	}
	return missing
}
