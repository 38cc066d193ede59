package windowing

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// future is ahead of the real clock, so the engine keeps to a time from there on that it is given.
var future = time.Date(2150, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// moveClock rings the timers up to a time, at which the next records then come.
func (r *rig) moveClock(to int64) {
	r.ring(keyed.ByClock, time.UnixMilli(to))
	for _, each := range r.instances {
		switch e := each.(type) {
		case *RecordEngine[int]:
			e.ranges.clock = to
		case *Engine[int, []int]:
			e.clock = to
		default:
			r.t.Fatalf("a %T has no clock", e)
		}
	}
}

func (r *rig) endByClock() {
	for _, each := range r.instances {
		each.Advance(endOfInput)
	}
	r.endAndResume(noWatermark, 2)
}

func TestAWindowByTheClockThatTheEndHasFiredGoesOnWithItsWholeTotal(t *testing.T) {
	runs := [][]int64{{0, 1, 3, 6, 12, 20, 21}, {22}, {}, {23, 27}, {31}, {90}}
	for _, size := range [][2]int64{{5, 5}, {7, 3}, {19, 1}, {31, 2}} {
		for _, layout := range []string{"folded", "merged", "records"} {
			shape := Shape{Kind: Timed, Length: size[0], Slide: size[1]}
			t.Run(fmt.Sprint(shape, "/", layout), func(t *testing.T) {
				var got, want []string
				r := rigOfLayout(t, layout, shape, ample, &got)
				contents, timings := map[int64][]int{}, map[int64]Timing{}
				id := 0
				for _, times := range runs {
					changed := map[int64]bool{}
					for _, offset := range times {
						at := future + offset
						r.moveClock(at)
						r.add(1, 0, id)
						for end := at + 1; end <= at+shape.Length; end++ {
							if end%shape.Slide == 0 {
								contents[end], changed[end] = append(contents[end], id), true
							}
						}
						id++
					}
					r.endByClock()
					for end := range changed {
						want = append(want, line(1, Window{end - shape.Length, end, timings[end]}, contents[end]))
						timings[end] = Correction
					}
				}
				r.moveClock(future + 1000)
				slices.Sort(got)
				slices.Sort(want)
				if left := r.storedEntries(); !slices.Equal(got, want) || len(left) > 0 {
					t.Errorf("got %v, and the state has %v; want %v", got, left, want)
				}
			})
		}
	}
}

func TestASessionByTheClockThatTheEndHasFiredGoesOn(t *testing.T) {
	var got []string
	r := rigOfLayout(t, "merged", Shape{Kind: Session, Length: 5}, ample, &got)
	for id, offset := range []int64{0, 2, 20} {
		r.moveClock(future + offset)
		r.add(1, 0, id)
		r.endByClock()
		r.endByClock()
	}
	r.moveClock(future + 1000)
	want := []string{
		line(1, Window{future, future + 5, OnTime}, []int{0}), line(1, Window{future, future + 7, Correction}, []int{0, 1}),
		line(1, Window{future + 20, future + 25, OnTime}, []int{2}),
	}
	if left := r.storedEntries(); !slices.Equal(got, want) || len(left) > 0 {
		t.Errorf("got %v, and the state has %v; want %v", got, left, want)
	}
}
