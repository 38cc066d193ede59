package stats

import (
	"slices"
	"time"
)

// A few seconds hold too few tuples of a trickle to give its rate, so that is taken over a longer span.
const (
	trickleSpan = 2 * time.Minute
	trickleStep = 10 * time.Second
	// A trickle has at most this many tuples in the long span, and in the recent one.
	trickleTuples       = 60
	trickleRecentTuples = 3
)

// recordTrickle returns the counts of the long span, or nil if no stream is a trickle.
func (h *History) recordTrickle(now *reading) *Window {
	if len(h.long) == 0 || now.age-h.long[len(h.long)-1].age >= trickleStep {
		h.long = append(h.long, now)
	}
	for len(h.long) > 1 && now.age-h.long[1].age >= trickleSpan {
		h.long = h.long[1:]
	}
	then := h.long[0]
	rows := now.since(then)
	isFew := func(count float64) bool { return count > 0 && count <= trickleTuples }
	if !slices.ContainsFunc(rows, func(r row) bool { return slices.ContainsFunc(r[:4], isFew) }) {
		return nil
	}
	return &Window{Millis: (now.age - then.age).Milliseconds(), Rows: rows}
}

// Rate returns how much a count of t's grows in a second: over the last few seconds or, for a trickle, the last two minutes.
func (t Task) Rate(count func(Task) int64) float64 {
	span := t.Lately()
	if t.Recent != nil && t.Recent.Long != nil && count(span) <= trickleRecentTuples {
		if long := t.within(*t.Recent.Long); count(long) <= trickleTuples {
			span = long
		}
	}
	if span.Millis <= 0 {
		return 0
	}
	return float64(count(span)) * 1000 / float64(span.Millis)
}
