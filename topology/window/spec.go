// Package window makes bolts that gather tuples into windows, by event time, by the worker's clock or by count, and then
// aggregate or join them. Its [Spec] also describes the windows of package stream.
//
// Windows are kept in state, so they may be of any length and larger than memory, and they stay exact through crashes,
// rescaling and new code. A topology that has one is checkpointed.
package window

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // for workers whose machines have no time zones

	"github.com/galestream/gale/internal/windowing"
)

// A Spec says which windows a tuple is in, and when they fire. Its methods return a changed copy. Mistakes are reported
// when the topology is submitted.
type Spec windowing.HiddenSpec

func (s Spec) open() windowing.Spec { return windowing.RevealSpec(windowing.HiddenSpec(s)) }

func specOf(s windowing.Spec) Spec { return Spec(windowing.HideSpec(s)) }

func refuse(s *windowing.Spec, format string, args ...any) {
	s.Problems = append(slices.Clip(s.Problems), fmt.Sprintf(format, args...))
}

// milliseconds converts a duration that must be positive. It refuses a plain number, which Go takes for nanoseconds.
func milliseconds(s *windowing.Spec, what string, d time.Duration) int64 {
	if d <= 0 || d%time.Millisecond != 0 {
		refuse(s, "has %s of %v, but that must be whole milliseconds above 0, as 5*time.Second is", what, d)
	}
	return d.Milliseconds()
}

// Tumbling puts each tuple in one window of that length, by the time at which the bolt gets it.
// Windows end at multiples of the length from the Unix epoch, and hold their start but not their end.
func Tumbling(length time.Duration) Spec { return Sliding(length, length) }

// Sliding is [Tumbling] with windows that overlap: one ends at each multiple of slide.
func Sliding(length, slide time.Duration) Spec {
	s := windowing.Spec{Shape: windowing.Shape{Kind: windowing.Timed, Length: length.Milliseconds(), Slide: slide.Milliseconds()}}
	if length%time.Millisecond != 0 || slide%time.Millisecond != 0 {
		refuse(&s, "has a window of %v that slides by %v, but both must be whole milliseconds", length, slide)
		return specOf(s)
	}
	return checkSlide(s, length, slide)
}

// TumblingCount fires a window for every n tuples.
func TumblingCount(n int) Spec { return SlidingCount(n, n) }

// SlidingCount fires a window of the last n tuples, or of as many as there have been, after every slide tuples.
func SlidingCount(n, slide int) Spec {
	return checkSlide(windowing.Spec{Shape: windowing.Shape{Kind: windowing.Counted, Length: int64(n), Slide: int64(slide)}}, n, slide)
}

func checkSlide(s windowing.Spec, length, slide any) Spec {
	if s.Shape.Slide <= 0 || s.Shape.Slide > s.Shape.Length {
		refuse(&s, "has a window of %v that slides by %v, but the slide must be above 0 and at most the length", length, slide)
	}
	return specOf(s)
}

// Session keeps a key's tuples in one window for as long as each comes less than gap after another. The window starts with
// its first tuple, and ends a gap after its last.
func Session(gap time.Duration) Spec {
	s := windowing.Spec{Shape: windowing.Shape{Kind: windowing.Session}}
	s.Shape.Length = milliseconds(&s, "sessions with a gap", gap)
	return specOf(s)
}

// Daily has a window for each calendar day in a time zone, such as "Europe/Berlin" or "UTC". A day on which the clocks
// change is shorter or longer than 24 hours. The program carries the zones, for machines that have none.
func Daily(zone string) Spec {
	s := windowing.Spec{Shape: windowing.Shape{Kind: windowing.Daily, Zone: time.UTC}}
	location, err := time.LoadLocation(zone)
	switch {
	case err != nil:
		refuse(&s, "has daily windows in %q, which is no time zone: give a name such as Europe/Berlin or UTC", zone)
	case zone == "" || zone == "Local":
		refuse(&s, "has daily windows, which need a zone that is the same on every machine: give a name such as Europe/Berlin or UTC")
	default:
		s.Shape.Zone = location
	}
	return specOf(s)
}

// By gives each distinct value of fields its own windows. A bolt with several tasks needs a grouping on them, or on some of them.
func (s Spec) By(fields ...string) Spec {
	changed := s.open()
	changed.Key = slices.Clone(fields)
	return specOf(changed)
}

// EventTime places each tuple by its field, a time or milliseconds since the Unix epoch, and fires a window when the
// watermark reaches its end. Every input must come from a [topology.WatermarkSpout], through any number of bolts.
//
// A tuple is late if all its windows have ended by the watermark, and by [Spec.AllowLateness] more. Late says what becomes of it.
func (s Spec) EventTime(field string, late Late) Spec {
	changed := s.open()
	changed.Shape.ByEventTime, changed.TimeField, changed.Late = true, field, windowing.RevealLate(windowing.HiddenLate(late))
	switch {
	case changed.Shape.Kind == windowing.Counted:
		refuse(&changed, "has a window by count, which cannot use event time")
	case field == "":
		refuse(&changed, "needs the name of the field that holds the event time")
	case late == Late{}:
		refuse(&changed, "must say what becomes of late tuples: window.DropLate() or window.LateTo(stream)")
	}
	return specOf(changed)
}

// EarlyEvery also fires a window while it is open, with the timing [Early]: that long by the clock after a tuple has
// changed it. Where windows overlap, a tuple does that only for the first of them that is open.
func (s Spec) EarlyEvery(interval time.Duration) Spec {
	changed := s.open()
	changed.Shape.Early = milliseconds(&changed, "early results at an interval", interval)
	return specOf(changed)
}

// AllowLateness keeps a window by event time until the watermark is that far past its end. Each tuple that comes for it
// meanwhile fires it again, with the timing [Correction]. Windows downstream wait that much longer.
func (s Spec) AllowLateness(lateness time.Duration) Spec {
	changed := s.open()
	changed.Shape.Lateness = 0
	if lateness != 0 {
		changed.Shape.Lateness = milliseconds(&changed, "an allowed lateness", lateness)
	}
	return specOf(changed)
}

// TimedByEnd is for a window whose results feed another window by event time. It promises that the second window takes
// each result's time from this window's End, or a millisecond before it, and so lets the second one fire sooner.
//
// Without it, Gale allows for a result that is timed by its Start. Behind a sliding window, the second one then waits
// for a whole length more.
func (s Spec) TimedByEnd() Spec {
	changed := s.open()
	changed.IsTimedByEnd = true
	return specOf(changed)
}

// Late is what becomes of a late tuple. Either way it is acked, and counted in the metric window.late.
type Late windowing.HiddenLate

// DropLate drops late tuples.
func DropLate() Late { return Late(windowing.HideLate(windowing.Late{Drop: true})) }

// LateTo emits each late tuple on a stream with the fields source (its component), time and values (a list).
func LateTo(stream string) Late { return Late(windowing.HideLate(windowing.Late{Stream: stream})) }
