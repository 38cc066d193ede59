package kafka

import (
	"slices"
	"time"
)

// paceSteps is into how many steps MaxUncommitted is cut. A partition's lead is known to within one.
const paceSteps = 16

// A pace says which partitions a [reader] may take from. One that is far ahead in event time must wait, since windows
// keep all that it gives until the slowest has caught up. The lead is counted in records and not in time, so that it
// bounds that state, and a sparse backlog of years is still read at full speed. The worker does the same between
// tasks, by their watermarks.
type pace struct {
	settings *SpoutConfig
	// A partition waits once it leads by maxSteps steps of stepRecords each.
	stepRecords, maxSteps int
	// lanes are by slot.
	lanes []lane
}

type lane struct {
	// newest is the latest event time that has been passed on, and records counts those since the last step.
	newest  time.Time
	records int
	// steps has what newest was at each step that the slowest partition is not known to have reached.
	steps []time.Time

	// cause is why the first record could not be passed on, or nil. That has happened failures times.
	cause    error
	failures int
	// retryAt is when it is tried again, and is zero once that time has come.
	retryAt time.Time
}

func newPace(settings *SpoutConfig) pace {
	steps := min(paceSteps, settings.MaxUncommitted)
	return pace{settings: settings, stepRecords: settings.MaxUncommitted / steps, maxSteps: steps}
}

func (p *pace) lane(slot int) *lane {
	for len(p.lanes) <= slot {
		p.lanes = append(p.lanes, lane{})
	}
	return &p.lanes[slot]
}

func (p *pace) hasRoom(slot int) bool {
	l := p.lane(slot)
	return len(l.steps) < p.maxSteps && l.retryAt.IsZero()
}

// passed counts a record, and reports whether it had failed before.
func (p *pace) passed(a *arrival) (hadFailed bool) {
	l := p.lane(a.slot)
	hadFailed = l.cause != nil
	l.cause, l.failures = nil, 0
	l.newest = later(l.newest, a.counts)
	l.records++
	if l.records == p.stepRecords && p.settings.isTimed() {
		l.records = 0
		l.steps = append(l.steps, l.newest)
	}
	return hadFailed
}

func (p *pace) failed(slot int, cause error) {
	l := p.lane(slot)
	l.cause, l.retryAt = cause, time.Now().Add(p.settings.pauseAfter(l.failures))
	l.failures++
}

// failure returns why some partition waits at a record, or nil if none does.
func (p *pace) failure() error {
	for i := range p.lanes {
		if p.lanes[i].cause != nil {
			return p.lanes[i].cause
		}
	}
	return nil
}

// release lets the partitions go on that need wait no longer.
func (p *pace) release(f *feed) {
	var floor time.Time
	hasFloor := false
	for i := range p.lanes {
		l := &p.lanes[i]
		if !l.retryAt.IsZero() && time.Now().After(l.retryAt) {
			l.retryAt = time.Time{}
		}
		if len(l.steps) < p.maxSteps {
			continue
		}
		if !hasFloor {
			floor, hasFloor = f.slowestClock(), true
		}
		l.steps = slices.DeleteFunc(l.steps, func(step time.Time) bool { return !step.After(floor) })
	}
}

// slowestClock returns the event time of the task's partition that is furthest behind.
func (f *feed) slowestClock() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.slowest(); p != nil {
		return p.clock
	}
	return time.Time{}
}
