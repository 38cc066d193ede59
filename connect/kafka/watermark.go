package kafka

import (
	"context"
	"time"
)

type timedSpout struct{ *spout }

func (s timedSpout) Watermark(context.Context) (watermark time.Time, idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.surveyed {
		return time.Time{}, false
	}
	var busy []time.Time
	for _, p := range s.partitions {
		// Only what the broker has confirmed counts as quiet, so that an outage makes nothing idle.
		if beyond := p.checked.Sub(p.grew) - s.IdleTimeout; p.behind() || beyond < 0 || s.IdleTimeout < 0 {
			busy = append(busy, s.watermarkOf(p.clock))
		} else if later := s.watermarkOf(p.clock).Add(beyond); !p.clock.IsZero() && later.After(watermark) {
			watermark = later
		}
	}
	if len(busy) > 0 {
		watermark = busy[0]
	}
	idle = len(busy) == 0
	for _, t := range busy {
		if t.Before(watermark) {
			watermark = t
		}
	}
	for _, e := range s.retries {
		if _, hasNoTuple := e.cause.(undecodable); !hasNoTuple && !e.done && !e.Time.IsZero() { //nolint:errorlint // it is never wrapped
			if idle = false; e.Time.Before(watermark) {
				watermark = e.Time
			}
		}
	}
	return watermark, idle
}

func (s timedSpout) watermarkOf(clock time.Time) time.Time {
	if clock.IsZero() {
		return clock
	}
	return clock.Add(-s.OutOfOrder)
}

func (p *partition) sawEnd(end int64) {
	if p.checked = time.Now(); end > p.end {
		p.end, p.grew = end, p.checked
	}
}
