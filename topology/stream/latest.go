package stream

import (
	"fmt"
	"math"
	"time"
)

// A latestTimeRead is how far a task has got in event time, leaving out the times that come from wrong clocks. Its times are
// in Unix milliseconds.
type latestTimeRead struct {
	// believed is the highest time that moves the watermark, or noTime.
	believed int64
	// A time up to horizon is believed without a look at the clock.
	horizon int64
	// doubted is the highest time while all have been in the future and no watermark has told of them, and otherwise noTime.
	doubted int64

	check       *ClockCheck
	report      func(error)
	hasReported bool
}

// believingAll is for a task whose watermarks are made elsewhere.
func believingAll() latestTimeRead {
	return latestTimeRead{believed: noTime, horizon: math.MaxInt64, doubted: noTime, check: new(ClockCheck)}
}

func judgingBy(check *ClockCheck, report func(error)) latestTimeRead {
	return latestTimeRead{believed: noTime, horizon: noTime, doubted: noTime, check: check, report: report}
}

// raise takes in a time that is later than the one believed. It is small enough to be inlined.
func (l *latestTimeRead) raise(at int64) {
	if at > l.horizon {
		l.judge(at)
	} else {
		l.believed = at
	}
}

// judge takes in a time that is beyond the horizon.
func (l *latestTimeRead) judge(at int64) {
	isAhead := l.check.Note(time.UnixMilli(at))
	switch {
	case !isAhead:
		if l.doubted != noTime {
			l.reportOnce(l.doubted)
		}
		l.believed, l.horizon, l.doubted = at, l.check.horizon.UnixMilli(), noTime
	case l.check.HasRealTimes():
		l.reportOnce(at)
	default:
		l.doubted = max(l.doubted, at)
	}
}

func (l *latestTimeRead) reportOnce(at int64) {
	if l.hasReported {
		return
	}
	l.hasReported = true
	l.report(fmt.Errorf("a record has the time %s, over an hour ahead of the clock: such records are passed on, but do not move the watermark",
		time.UnixMilli(at).UTC().Format(time.RFC3339)))
}

// forWatermark returns the time from which to make a watermark, or noTime. Once it has found the times to be made up,
// all are believed.
func (l *latestTimeRead) forWatermark() int64 {
	if l.doubted != noTime && l.check.HasMadeUpTimes() {
		l.believed, l.horizon, l.doubted = l.doubted, math.MaxInt64, noTime
	}
	return l.believed
}

// rewind goes back to what was believed before a record that will be read again.
func (l *latestTimeRead) rewind(believed int64) {
	l.believed = min(l.believed, believed)
	l.doubted, l.check.ahead = noTime, 0
}
