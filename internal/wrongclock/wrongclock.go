// Package wrongclock decides whether event times in the future may move a source's watermark. A watermark never goes back,
// so one time from a wrong clock would make all later records late. But made-up data may be in the future as a whole.
package wrongclock

import "time"

const (
	// MaxLead is how far a time may be ahead of this machine's clock, and still be believed without question.
	MaxLead = time.Hour
	// Consequence ends the report of a time that is not believed.
	Consequence = "over an hour ahead of the clock: such records are passed on, but do not move the watermark"
	// firstTrueYear tells a true clock from a test's, or one that has not been set. To those, all real data is in the future.
	firstTrueYear = 2020
)

// IsAhead reports whether a time is too far in the future to be believed without question.
func IsAhead(eventTime, now time.Time) bool { return eventTime.After(now.Add(MaxLead)) }

// A LiveSource takes records as they happen, from clients that each have a clock. Its times are never made up.
type LiveSource interface{ TakesLiveRecords() }

// Evidence is what a source's task knows of its times. The zero value is that of a source which has read nothing.
type Evidence struct {
	// IsReal says that the times are not made up, so none that is ahead is believed. One time that is not ahead shows that.
	IsReal bool
	// Ahead counts the times that were ahead while IsReal was false.
	Ahead int
}

// AtStart returns the evidence of a task that has just opened. Restored is the source's watermark in the checkpoint from
// which it goes on, or zero.
func AtStart(isLive bool, restored time.Time, disorder time.Duration, now time.Time) Evidence {
	hadPast := !restored.IsZero() && !IsAhead(restored.Add(disorder), now)
	return Evidence{IsReal: hadPast || isLive && isTrue(now)}
}

// IsMadeUp reports whether the times that are ahead should be believed. Under a true clock, one alone never is.
func (e Evidence) IsMadeUp(now time.Time) bool {
	if e.IsReal || e.Ahead == 0 {
		return false
	}
	return e.Ahead > 1 || !isTrue(now)
}

func isTrue(clock time.Time) bool { return clock.Year() >= firstTrueYear }
