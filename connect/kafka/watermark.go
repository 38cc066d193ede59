package kafka

import (
	"context"
	"fmt"
	"time"
)

// warnAfter is how long a watermark stands, or a record keeps failing, before the task says so in a warning.
const warnAfter = 5 * time.Second

// A timedSpout is a spout with EventTime.
type timedSpout struct {
	*spout
	// highest is the latest watermark so far, and moved is when it came.
	highest, moved time.Time
}

func (s *timedSpout) Watermark(context.Context) (watermark time.Time, idle bool) {
	watermark, idle = s.feed.watermark()
	replayTime, replay := s.tracker.earliestReplay()
	heldByReplay := replay != "" && (idle && watermark.IsZero() || replayTime.Before(watermark))
	if heldByReplay {
		watermark = replayTime
	}
	idle = idle && replay == ""

	if idle || s.moved.IsZero() || watermark.After(s.highest) {
		s.highest, s.moved = later(s.highest, watermark), time.Now()
	}
	switch {
	case time.Since(s.moved) < warnAfter:
		s.task.SetWarning("watermark", "")
	case heldByReplay:
		s.warnOfStanding(fmt.Sprintf("%s, which has failed and will be retried", replay))
	default:
		s.warnOfStanding(s.feed.holdup())
	}
	return watermark, idle
}

func (s *timedSpout) warnOfStanding(holdup string) {
	standing := "there is no watermark yet"
	if !s.highest.IsZero() {
		standing = "the watermark stands at " + s.highest.UTC().Format(time.RFC3339)
	}
	s.task.SetWarning("watermark", standing+": it waits for "+holdup)
}
