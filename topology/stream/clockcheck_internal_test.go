package stream

import (
	"testing"
	"time"
)

func TestWhenTimesInTheFutureAreBelieved(t *testing.T) {
	year := func(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }
	for name, c := range map[string]struct {
		isLive        bool
		restored, now time.Time
		ahead         int
		want          bool
	}{
		"the first alone":                  {now: year(2026), ahead: 1},
		"two":                              {now: year(2026), ahead: 2, want: true},
		"the first under a test's clock":   {now: year(2000), ahead: 1, want: true},
		"many from a live source":          {isLive: true, now: year(2026), ahead: 1000},
		"a live source under an unset one": {isLive: true, now: year(1970), ahead: 1, want: true},
		"many after a restart":             {restored: year(2025), now: year(2026), ahead: 1000},
		"made-up data after a restart":     {restored: year(2062), now: year(2026), ahead: 2, want: true},
	} {
		check := clockCheckAfter(c.restored, time.Minute, c.now)
		if c.isLive {
			check.expectLiveRecords(c.now)
		}
		check.ahead = c.ahead
		if got := check.hasMadeUpTimesAt(c.now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
