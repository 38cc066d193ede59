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
	watch watermarkWatch
}

func (s *timedSpout) Watermark(context.Context) (watermark time.Time, idle bool) {
	watermark, idle = s.feed.watermark()
	holdup := s.feed.holdup
	if s.tracked != nil {
		replayTime, replay := s.tracked.tracker.earliestReplay()
		if replay != "" && (idle && watermark.IsZero() || replayTime.Before(watermark)) {
			watermark = replayTime
			holdup = func() string { return fmt.Sprintf("%s, which has failed and will be retried", replay) }
		}
		idle = idle && replay == ""
	}
	s.feed.task.SetWatermarkHolder(holdup())
	s.feed.task.SetWarning("watermark", s.watch.warning(watermark, idle, holdup))
	return watermark, idle
}

// A watermarkWatch notices a watermark that stands.
type watermarkWatch struct {
	// highest is the latest watermark so far, and moved is when it came.
	highest, moved time.Time
}

// warning takes the task's next watermark, and returns nothing unless that has stood for long.
func (w *watermarkWatch) warning(watermark time.Time, idle bool, holdup func() string) string {
	if idle || w.moved.IsZero() || watermark.After(w.highest) {
		w.highest, w.moved = later(w.highest, watermark), time.Now()
	}
	if time.Since(w.moved) < warnAfter {
		return ""
	}
	standing := "there is no watermark yet"
	if !w.highest.IsZero() {
		standing = "the watermark stands at " + w.highest.UTC().Format(time.RFC3339)
	}
	return standing + ": it waits for " + holdup()
}
