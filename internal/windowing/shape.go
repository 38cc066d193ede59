package windowing

import (
	"fmt"
	"strings"
	"time"
)

// maxOverlap is the most totals into which one record is folded.
const maxOverlap = 1000

// A Kind is a way to cut records into windows.
type Kind int

// The kinds. The zero Kind is none.
const (
	// Timed windows have a length, and one ends at each multiple of their slide.
	Timed Kind = iota + 1
	// Counted windows are the same, by the number of a key's records.
	Counted
	// Daily windows are the days of a time zone.
	Daily
	// Session windows end when a key has had no record for their length.
	Session
)

// A Shape says which windows there are, and when they fire.
type Shape struct {
	Kind Kind
	// Length and Slide are in records for counted windows, and otherwise in milliseconds.
	Length, Slide int64
	Zone          *time.Location
	// ByEventTime is false for windows that go by the clock, or by count.
	ByEventTime bool
	// Early is the milliseconds from a change to an open window until its early result, or 0 for none.
	Early int64
	// Lateness is for how many milliseconds of event time a window that has ended still takes records.
	Lateness int64
}

// Problems says what keeps windows of this shape from working, in phrases that follow a component's name. CanMerge says
// that totals have a Merge, or that the records are kept.
func (s Shape) Problems(canMerge bool) (problems []string) {
	if s.Kind == 0 {
		return []string{"needs a window: start with window.Tumbling, Sliding, Daily, Session, TumblingCount or SlidingCount"}
	}
	if s.Kind == Session && !canMerge {
		problems = append(problems, "has sessions, which grow together, so it needs a function that merges two totals")
	}
	if s.overlaps() && !canMerge && (s.Length-1)/s.Slide >= maxOverlap {
		problems = append(problems, fmt.Sprintf("would fold each tuple into more than %d windows: "+
			"lengthen the slide, or give it a function that merges two totals", maxOverlap))
	}
	if s.Lateness > 0 && !s.ByEventTime {
		problems = append(problems, "allows lateness, which only a window by event time can have")
	}
	return problems
}

func (s Shape) overlaps() bool {
	return (s.Kind == Timed || s.Kind == Counted) && s.Slide > 0 && s.Slide < s.Length
}

// panesInWindow is for windows that overlap.
func (s Shape) panesInWindow() int64 {
	from, to := s.Grid().panes(0)
	return to - from
}

// FiresOnce reports whether each window goes by event time and fires only at its end. In other windows, the moment at which
// each record arrives shows in the results.
func (s Shape) FiresOnce() bool { return s.ByEventTime && s.Early == 0 && s.Lateness == 0 }

// HasFewPanes reports whether each window is a few fixed panes.
func (s Shape) HasFewPanes() bool {
	return s.Kind != Session && (!s.overlaps() || s.panesInWindow() <= maxStripPanes)
}

func (s Shape) isByClock() bool { return s.Kind != Counted && !s.ByEventTime }

// String has all that gives stored totals their meaning. It is part of the states' names, so a program with other windows
// is refused the old state, and never misreads it.
func (s Shape) String() string {
	var name string
	switch {
	case s.Kind == Daily:
		name = "daily-" + strings.NewReplacer("/", "_", "+", "plus").Replace(s.Zone.String())
	case s.Kind == Session:
		name = "session-" + s.amount(s.Length)
	case s.overlaps():
		name = "sliding-" + s.amount(s.Length) + "-" + s.amount(s.Slide)
	default:
		name = "tumbling-" + s.amount(s.Length)
	}
	if s.isByClock() {
		name += "-clock"
	}
	if s.Lateness > 0 {
		name += "-late-" + s.amount(s.Lateness)
	}
	return name
}

func (s Shape) amount(n int64) string {
	if s.Kind == Counted {
		return fmt.Sprint(n)
	}
	return (time.Duration(n) * time.Millisecond).String()
}

// A Timing says when in its life a window has fired.
type Timing int

// The timings, which package window explains.
const (
	OnTime Timing = iota
	Early
	Correction
)

// A Window is one that fires.
type Window struct {
	// Start and End are positions. The window holds its start, but not its end.
	Start, End int64
	Timing     Timing
}

// Times returns w's bounds in UTC. Those of a window by count are zero.
func (s Shape) Times(w Window) (start, end time.Time) {
	if s.Kind == Counted {
		return start, end
	}
	return time.UnixMilli(w.Start).UTC(), time.UnixMilli(w.End).UTC()
}
