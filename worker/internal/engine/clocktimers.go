package engine

import (
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// This file rings a bolt's clock timers.
//
// A firing that keeps failing is known by its key and its time. But a timer that is set from the clock has another time
// in each replay, unless it is in the checkpoint. So after a firing has cost a rollback, the task for a while rings a
// timer only once a checkpoint that has it is committed.

const (
	// carefulBarriers is how many barriers that while lasts.
	carefulBarriers = 20
	// commitPoll is how often the task looks for the commit that a timer waits for.
	commitPoll = 10 * time.Millisecond
)

// A timerGate knows which of a task's clock timers are in a committed checkpoint.
type timerGate struct {
	// passedAt is when the task passed its last barrier, or began the run. committedAt is that of the last committed one.
	passedAt, committedAt time.Time
	// hasAsked says that a checkpoint has been asked for since the last barrier.
	hasAsked bool
}

// noteBarrierForTimers is called as a barrier passes. The one before it has then been committed.
func (f *checkpointedFeed) noteBarrierForTimers() {
	f.timerGate = timerGate{passedAt: time.Now(), committedAt: f.timerGate.passedAt}
	if f.carefulBarriersLeft.Load() > 0 {
		f.carefulBarriersLeft.Add(-1)
	}
}

// holdsTimersBack is false while a barrier waits for the bolt's acks, since the bolt may need a timer to make them.
func (f *checkpointedFeed) holdsTimersBack() bool {
	return f.carefulBarriersLeft.Load() > 0 && !f.alignment.isAligned
}

// clockReached returns the time up to which clock timers may ring.
func (f *checkpointedFeed) clockReached() time.Time {
	if !f.holdsTimersBack() {
		return time.Now()
	}
	storedAt := f.timerGate.committedAt
	if f.run.committed.Load() >= f.passed.Load() {
		storedAt = f.timerGate.passedAt
	}
	return storedAt.Add(-time.Nanosecond) // one for that very instant may have been set after the barrier
}

// clockTimerStep returns the first clock timer that may ring, or nil. It asks for the checkpoint that a due one waits for.
func (f *checkpointedFeed) clockTimerStep() (*step, error) {
	st, err := f.timerStep(keyed.ByClock, f.clockReached())
	if st != nil || err != nil || !f.holdsTimersBack() || f.timerGate.hasAsked {
		return st, err
	}
	at, isSet, err := f.state.NextTimer(keyed.ByClock)
	if isSet && at.Before(time.Now()) && !at.Before(f.timerGate.passedAt) {
		f.timerGate.hasAsked = true
		f.run.Events.Wanted()
	}
	return nil, err
}

// untilClockTimer returns how long the task may sleep if its first clock timer is set for that time.
func (f *checkpointedFeed) untilClockTimer(at time.Time) time.Duration {
	left := time.Until(at)
	if f.holdsTimersBack() && at.After(f.clockReached()) {
		return max(left, commitPoll)
	}
	return left
}
