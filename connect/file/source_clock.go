package file

import (
	"fmt"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/wrongclock"
	"github.com/galestream/gale/topology"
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

// A timeJudge applies the rule of package wrongclock to a source that keeps a time for each of its inputs.
type timeJudge struct {
	evidence          wrongclock.Evidence
	hasGivenWatermark bool
	// onTrust are the inputs whose times are in the future, and can still be taken back since no watermark has told of them.
	onTrust []*inputTime
}

func newTimeJudge(task *topology.Task, disorder time.Duration) timeJudge {
	restored := (*program.Task)(task).Surroundings().StoredWatermark().Time()
	return timeJudge{evidence: wrongclock.AtStart(false, restored, disorder, time.Now())}
}

// note takes in a record's event time, which is zero if it has none.
func (j *timeJudge) note(task *topology.Task, input *inputTime, at place, eventTime, now time.Time) {
	mayTakeBack := len(j.onTrust) > 0 && !eventTime.IsZero()
	if !eventTime.After(input.latest) && !mayTakeBack {
		return
	}
	switch {
	case !wrongclock.IsAhead(eventTime, now):
		j.evidence.IsReal = true
		j.takeBack(task)
	case j.evidence.IsReal:
		input.reportWrongClock(task, at, eventTime)
		return
	default:
		j.evidence.Ahead++
		if input.latest.IsZero() && !j.hasGivenWatermark {
			j.onTrust = append(j.onTrust, input)
		}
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
	isInDoubt := len(j.onTrust) > 0 && !j.evidence.IsMadeUp(time.Now())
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
	task.ReportError(fmt.Errorf("line %d of %s has the time %s, %s", at.line, at.input, eventTime.Format(time.RFC3339), wrongclock.Consequence))
}
