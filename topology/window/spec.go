// Package window makes bolts that gather tuples into windows, by count, by the worker's clock or by event time, and
// then aggregate or join them.
//
// A result is anchored to the tuples that it came from, and a tuple is acked when its last window has fired. So
// windows are kept in memory alone: if a worker is lost, the spouts replay what it held.
package window

import (
	"fmt"
	"slices"
	"time"
)

// maxOverlap is the most windows that one tuple can be in.
const maxOverlap = 1000

// A Spec says which windows a tuple is in. Its methods return a changed copy.
type Spec struct {
	// length and slide are in tuples if counted, and otherwise in milliseconds.
	length, slide int64
	counted       bool
	key           []string
	// timeField is empty for processing time.
	timeField string
	late      Late
	problems  []string
}

// Tumbling puts each tuple in one window of that length, by the time at which the bolt gets it.
// Windows end at multiples of the length from the Unix epoch, and hold their start but not their end.
func Tumbling(length time.Duration) Spec { return Sliding(length, length) }

// Sliding is [Tumbling] with windows that overlap: one ends at each multiple of slide.
func Sliding(length, slide time.Duration) Spec {
	s := Spec{length: length.Milliseconds(), slide: slide.Milliseconds()}
	if length%time.Millisecond != 0 || slide%time.Millisecond != 0 {
		return s.with("has a window of %v that slides by %v, but both must be whole milliseconds", length, slide)
	}
	return s.checked(length, slide)
}

// TumblingCount fires a window for every n tuples.
func TumblingCount(n int) Spec { return SlidingCount(n, n) }

// SlidingCount fires a window of the last n tuples, or of as many as there have been, after every slide tuples.
func SlidingCount(n, slide int) Spec {
	return Spec{length: int64(n), slide: int64(slide), counted: true}.checked(n, slide)
}

func (s Spec) checked(length, slide any) Spec {
	switch {
	case s.slide <= 0 || s.slide > s.length:
		return s.with("has a window of %v that slides by %v, but the slide must be above 0 and at most the length", length, slide)
	case (s.length-1)/s.slide >= maxOverlap:
		return s.with("has a window of %v that slides by %v, but a tuple can be in at most %d windows: lengthen the slide", length, slide, maxOverlap)
	}
	return s
}

func (s Spec) with(format string, args ...any) Spec {
	s.problems = append(slices.Clip(s.problems), fmt.Sprintf(format, args...))
	return s
}

// By gives each distinct value of fields its own windows. A bolt with several tasks needs a grouping on them.
func (s Spec) By(fields ...string) Spec {
	s.key = slices.Clone(fields)
	return s
}

// EventTime places each tuple by its field, a time or milliseconds since the Unix epoch, and fires a window when the
// watermark reaches its end. Every input must come from a [topology.WatermarkSpout], through any number of bolts.
//
// A tuple is late if all its windows have ended by the watermark. Late says what becomes of it.
func (s Spec) EventTime(field string, late Late) Spec {
	s.timeField, s.late = field, late
	switch {
	case s.counted:
		return s.with("has a window by count, which cannot use event time")
	case field == "":
		return s.with("needs the name of the field that holds the event time")
	case late == Late{}:
		return s.with("must say what becomes of late tuples: window.DropLate() or window.LateTo(stream)")
	}
	return s
}

// Late is what becomes of a late tuple. Either way it is acked, and counted in the metric window.late.
type Late struct {
	drop   bool
	stream string
}

// DropLate drops late tuples.
func DropLate() Late { return Late{drop: true} }

// LateTo emits each late tuple, anchored, on a stream with the fields source (its component), time and values (a list).
func LateTo(stream string) Late { return Late{stream: stream} }

// ends returns those of the first and the last window that hold position.
func (s *Spec) ends(position int64) (first, last int64) {
	return s.floor(position) + s.slide, s.floor(position + s.length)
}

func (s *Spec) floor(position int64) int64 { return position - (position%s.slide+s.slide)%s.slide }
