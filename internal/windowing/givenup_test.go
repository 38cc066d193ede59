package windowing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/keyed"
)

func TestATimerThatIsGivenUpCostsOnlyItsOwnWindow(t *testing.T) {
	shapes := []Shape{{Kind: Session, Length: 3}}
	for _, size := range [][2]int64{{5, 5}, {7, 3}, {20, 1}, {19, 3}} {
		shapes = append(shapes, Shape{Kind: Timed, Length: size[0], Slide: size[1]})
	}
	seed := uint64(0)
	for _, shape := range shapes {
		for _, layout := range []string{"merged", "records"} {
			for _, lateness := range []int64{0, 8} {
				seed++
				shape.ByEventTime, shape.Lateness, shape.Early = true, lateness, min(lateness, 1)
				t.Run(fmt.Sprint(shape, "/", layout, "/", seed), func(t *testing.T) {
					checkGivingUp(t, shape, layout, rand.New(rand.NewPCG(seed, 1)))
				})
			}
		}
	}
}

func checkGivingUp(t *testing.T, shape Shape, layout string, random *rand.Rand) {
	isPoison := func(end int64) bool { return end%7 < 2 } // so that some are given up in a row
	var got []string
	r := rigOfLayout(t, layout, shape, ample, &got)
	r.givesUp = func(f keyed.Firing) bool { return isPoison(f.At.UnixMilli()) }
	events := randomEvents(random, 100, 1)
	play(r, random, events, &got)

	model := modelOfGrid
	if shape.Kind == Session {
		model = modelOfSessions
	}
	lost := 0
	for _, want := range model(shape, events) {
		if i := slices.Index(got, want); i >= 0 {
			got = slices.Delete(got, i, i+1)
			continue
		}
		var key, start, end int64
		_, err := fmt.Sscanf(want, "%d {%d %d", &key, &start, &end)
		if err != nil || !isPoison(end) {
			t.Fatalf("%s is missing, though its timer was not given up", want)
		}
		lost++
	}
	if len(got) > 0 || lost == 0 {
		t.Errorf("%d results were given up, and these are wrong: %.500v", lost, got)
	}
	if left := r.storedEntries(); len(left) > 0 {
		t.Errorf("all windows have expired, but the state still has %v", left)
	}
}
