package file

import (
	"fmt"
	"strings"
	"time"
)

// parseLocalTime is [time.ParseInLocation], but refuses the times at which that would guess.
func parseLocalTime(layout, cell string, zone *time.Location) (time.Time, error) {
	const fix = "write times with their offsets, or make the field a string and convert it yourself"
	t, err := time.ParseInLocation(layout, cell, zone)
	if err != nil {
		return t, fmt.Errorf("it does not fit the TimeLayout %q", layout)
	}
	name, _ := t.Zone()
	switch {
	case strings.Contains(layout, "Z07") || strings.Contains(layout, "-07"):
	case strings.Contains(layout, "MST"):
		if t.Location() != zone && name != "UTC" && name != "GMT" {
			return t, fmt.Errorf("%s is not a name that the TimeLayout's zone, %s, has: %s", name, zone, fix)
		}
	case !strings.Contains(layout, "4"):
		// With no minutes it stands for a whole day or hour, which is there whatever the clocks do.
	case wasSkipped(layout, cell, t):
		return t, fmt.Errorf("the clocks of %s skipped that time: check the TimeLayout's zone", zone)
	case wasRepeated(t):
		return t, fmt.Errorf("the clocks of %s showed that time twice, as they were put back: %s", zone, fix)
	}
	return t, nil
}

// wasSkipped reports whether parsing has moved a cell's time, to one that t's zone has.
func wasSkipped(layout, cell string, t time.Time) bool {
	written, _ := time.Parse(layout, cell) // it has been parsed before
	_, offset := t.Zone()
	return t.Unix()+int64(offset) != written.Unix()
}

// wasRepeated reports whether the clocks of t's zone showed the same at another moment.
func wasRepeated(t time.Time) bool {
	_, offset := t.Zone()
	for _, step := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, otherOffset := t.Add(step).Zone()
		_, offsetOfTwin := t.Add(time.Duration(offset-otherOffset) * time.Second).Zone()
		if otherOffset != offset && offsetOfTwin == otherOffset {
			return true
		}
	}
	return false
}
