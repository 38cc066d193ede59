package windowing

import (
	"sort"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	// widestOffset is more seconds than any zone has ever been from UTC.
	widestOffset = 18 * 60 * 60
)

// A calendar finds the days of a time zone.
type calendar struct {
	zone *time.Location
	// recent are the last two days that were found, since records near midnight alternate between two.
	recent [2]day
}

// A day is from its start until just before its end, in Unix milliseconds.
type day struct{ start, end int64 }

func (c *calendar) dayOf(position int64) day {
	for _, d := range c.recent {
		if d.start <= position && position < d.end {
			return d
		}
	}
	// Where clocks have been set back across midnight, a position's date is not always its day's.
	date := c.dateAt(floorDiv(position, 1000))
	for position < c.startOf(date) {
		date--
	}
	for position >= c.startOf(date+1) {
		date++
	}
	c.recent[0], c.recent[1] = day{c.startOf(date), c.startOf(date + 1)}, c.recent[0]
	return c.recent[0]
}

// dateAt returns the local date at a Unix second, in days from the first of 1970.
func (c *calendar) dateAt(second int64) int64 {
	_, offset := time.Unix(second, 0).In(c.zone).Zone()
	return floorDiv(second+int64(offset), secondsPerDay)
}

// startOf returns the instant at which a date begins. It searches for that, because [time.Date] gives no promise for a
// midnight that a change of the clocks skips or repeats.
func (c *calendar) startOf(date int64) int64 {
	earliest := date*secondsPerDay - widestOffset
	later := sort.Search(2*widestOffset, func(i int) bool { return c.dateAt(earliest+int64(i)) >= date })
	return (earliest + int64(later)) * 1000
}
