package windowing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/keyed"
)

// endAndResume ends the input, and starts a new run at the watermark that was stored.
func (r *rig) endAndResume(watermark int64, tasks int) {
	r.ring(keyed.ByEnd, endOfInput)
	r.checkpoint()
	r.restart(tasks)
	if watermark != noWatermark {
		r.advance(watermark)
	}
}

func TestWindowsThatTheEndHasFiredNeverStartAgainFromNothing(t *testing.T) {
	seed := uint64(0)
	for _, size := range [][2]int64{{5, 5}, {7, 3}, {19, 1}} {
		for _, layout := range []string{"folded", "merged", "records"} {
			for _, lateness := range []int64{0, 3} {
				seed++
				shape := Shape{Kind: Timed, Length: size[0], Slide: size[1], ByEventTime: true, Lateness: lateness}
				t.Run(fmt.Sprint(shape, "/", layout), func(t *testing.T) {
					random := rand.New(rand.NewPCG(seed, 2))
					events := randomEvents(random, -100, 1)
					for range 6 {
						events = slices.Insert(events, random.IntN(len(events)), event{isEnd: true})
					}
					compareWithModel(t, shape, layout, random, events)
				})
			}
		}
	}
}

func TestASessionThatTheEndHasFiredIsClosedUnlessLatenessIsAllowed(t *testing.T) {
	for lateness, want := range map[int64][]string{
		0: {line(1, Window{10, 17, OnTime}, []int{0, 1}), lateLine(2), line(1, Window{14, 19, OnTime}, []int{3}), lateLine(4)},
		2: {
			line(1, Window{10, 17, OnTime}, []int{0, 1}), line(1, Window{10, 19, Correction}, []int{0, 1, 2, 3}),
			line(1, Window{10, 19, Correction}, []int{0, 1, 2, 3, 4}),
		},
	} {
		for _, layout := range []string{"merged", "records"} {
			var got []string
			r := rigOfLayout(t, layout, Shape{Kind: Session, Length: 5, ByEventTime: true, Lateness: lateness}, ample, &got)
			id := 0
			for _, times := range [][]int64{{10, 12}, {}, {10, 14}, {13}} {
				for _, at := range times {
					if r.add(1, at, id) {
						got = append(got, lateLine(id))
					}
					id++
				}
				r.endAndResume(9, 2)
			}
			r.advance(100)
			if left := r.storedEntries(); !slices.Equal(got, want) || len(left) > 0 {
				t.Errorf("%s with a lateness of %d: got %v, and the state has %v; want %v", layout, lateness, got, left, want)
			}
		}
	}
}
