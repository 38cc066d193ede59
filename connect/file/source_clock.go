package file

import (
	"fmt"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

// An inputTime is how far one file, or standard input, has got in event time.
type inputTime struct {
	// latest is the latest time of its records that is believed, and latestPlace is that record's.
	latest      time.Time
	latestPlace place
	// hasHadWrongClock says that a record from the future has been reported.
	hasHadWrongClock bool
}

// A place is a line of an input.
type place struct {
	input string
	line  int64
}

// A timeJudge applies a [stream.ClockCheck] to a source that keeps a time for each of its inputs.
type timeJudge struct {
	check             *stream.ClockCheck
	hasGivenWatermark bool
	// onTrust are the inputs whose times are in the future, and can still be taken back since no watermark has told of them.
	onTrust []*inputTime
}

func newTimeJudge(task *topology.Task, disorder time.Duration) timeJudge {
	return timeJudge{check: stream.NewClockCheck(task, disorder)}
}

// note takes in a record's event time, which is zero if it has none.
func (j *timeJudge) note(task *topology.Task, input *inputTime, at place, eventTime time.Time) {
	mayTakeBack := len(j.onTrust) > 0 && !eventTime.IsZero()
	if !eventTime.After(input.latest) && !mayTakeBack {
		return
	}
	isAhead := j.check.Note(eventTime)
	switch {
	case !isAhead:
		j.takeBack(task)
	case j.check.HasRealTimes():
		input.reportWrongClock(task, at, eventTime)
		return
	case input.latest.IsZero() && !j.hasGivenWatermark:
		j.onTrust = append(j.onTrust, input)
	}
	if eventTime.After(input.latest) {
		input.latest, input.latestPlace = eventTime, at
	}
}

func (j *timeJudge) takeBack(task *topology.Task) {
	for _, input := range j.onTrust {
		input.reportWrongClock(task, input.latestPlace, input.latest)
		input.latest = time.Time{}
	}
	j.onTrust = nil
}

// watermark returns the one that goes with an input's latest time, which from then on cannot be taken back.
func (j *timeJudge) watermark(latest time.Time, disorder time.Duration) time.Time {
	isInDoubt := len(j.onTrust) > 0 && !j.check.HasMadeUpTimes()
	if latest.IsZero() || isInDoubt {
		return time.Time{}
	}
	j.hasGivenWatermark, j.onTrust = true, nil
	return latest.Add(-disorder)
}

// reportWrongClock tells of only the first such record of an input.
func (input *inputTime) reportWrongClock(task *topology.Task, at place, eventTime time.Time) {
	if input.hasHadWrongClock {
		return
	}
	input.hasHadWrongClock = true
	task.ReportError(fmt.Errorf("line %d of %s has the time %s, over an hour ahead of the clock: such records are passed on, but do not move the watermark",
		at.line, at.input, eventTime.Format(time.RFC3339)))
}
