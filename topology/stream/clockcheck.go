package stream

import (
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

const (
	// maxClockLead is how far a time may be ahead of this machine's clock, and still be believed without question.
	maxClockLead = time.Hour
	// firstTrueYear tells a true clock from a test's, or one that has not been set. To those, all real data is in the future.
	firstTrueYear = 2020
)

// A LiveSource is a [Source] that takes records as they happen, from clients that each have their own clock. Its times are
// never made up, so none that is over an hour ahead of the clock moves its watermark, not even the first.
type LiveSource interface {
	// TakesLiveRecords only marks the source, and is never called.
	TakesLiveRecords()
}

// A ClockCheck tells one task of a [TimedSource] whether to believe times that are over an hour ahead of the clock. A
// watermark never goes back, so one time from a wrong clock would make all later records late. But made-up data may be in
// the future as a whole. Any other source gets this check from [Stream.Timed].
type ClockCheck struct {
	hasRealTimes bool
	// ahead counts the times that were ahead of the clock.
	ahead int
	// A time up to horizon is known not to be ahead, with no look at the clock.
	horizon time.Time
}

// NewClockCheck is for a source's Open. Disorder is what its UseEventTime was given.
func NewClockCheck(task *topology.Task, disorder time.Duration) *ClockCheck {
	restored := (*program.Task)(task).Surroundings().StoredWatermark().Time()
	return clockCheckAfter(restored, disorder, time.Now())
}

// clockCheckAfter is given the source's watermark in the checkpoint from which it goes on, or the zero time.
func clockCheckAfter(restored time.Time, disorder time.Duration, now time.Time) *ClockCheck {
	wasAhead := restored.Add(disorder).After(now.Add(maxClockLead))
	return &ClockCheck{hasRealTimes: !restored.IsZero() && !wasAhead}
}

// expectLiveRecords is for a [LiveSource].
func (c *ClockCheck) expectLiveRecords(now time.Time) {
	c.hasRealTimes = c.hasRealTimes || isTrueClock(now)
}

// Note takes in a record's time, and reports whether that is over an hour ahead of the clock.
func (c *ClockCheck) Note(eventTime time.Time) (isAhead bool) {
	if eventTime.After(c.horizon) {
		c.horizon = time.Now().Round(0).Add(maxClockLead)
	}
	isAhead = eventTime.After(c.horizon)
	if isAhead {
		c.ahead++
	} else {
		c.hasRealTimes = true
	}
	return isAhead
}

// HasRealTimes reports whether the source has had a time that was not ahead, in this run or before its checkpoint. Those that
// are ahead then come from wrong clocks, and must not move the watermark.
func (c *ClockCheck) HasRealTimes() bool { return c.hasRealTimes }

// HasMadeUpTimes reports whether the times that are ahead should move the watermark, since there have been at least two
// and no others. While neither this nor [ClockCheck.HasRealTimes] is true, the source should give no watermark.
func (c *ClockCheck) HasMadeUpTimes() bool { return c.hasMadeUpTimesAt(time.Now()) }

func (c *ClockCheck) hasMadeUpTimesAt(now time.Time) bool {
	if c.hasRealTimes || c.ahead == 0 {
		return false
	}
	return c.ahead > 1 || !isTrueClock(now)
}

func isTrueClock(now time.Time) bool { return now.Year() >= firstTrueYear }
