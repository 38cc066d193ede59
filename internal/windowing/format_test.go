package windowing

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/value"
)

// Running programs have stored their windows in this form.
func TestEntriesAreStoredAsInTheSample(t *testing.T) {
	var got strings.Builder
	for _, sample := range []struct {
		layout string
		shape  Shape
	}{
		{"folded", Shape{Kind: Counted, Length: 4, Slide: 4}},
		{"merged", Shape{Kind: Timed, Length: 7, Slide: 3, ByEventTime: true, Lateness: 1}},
		{"merged", Shape{Kind: Timed, Length: 19, Slide: 3, ByEventTime: true}},
		{"merged", Shape{Kind: Session, Length: 2, ByEventTime: true, Lateness: 9}},
		{"records", Shape{Kind: Timed, Length: 10, Slide: 10, ByEventTime: true}},
	} {
		r := rigOfLayout(t, sample.layout, sample.shape, ample, new([]string))
		for id, at := range []int64{1, 4, 8} {
			r.add(42, at, id)
		}
		r.advance(6)
		r.printEntries(&got)
	}
	ended := rigOfLayout(t, "merged", Shape{Kind: Timed, Length: 5, Slide: 5, ByEventTime: true, Lateness: 2}, ample, new([]string))
	ended.add(42, 1, 0)
	ended.endAndResume(0, 1)
	ended.printEntries(&got)
	want, err := os.ReadFile("testdata/entries.txt")
	if err != nil {
		t.Fatal(err)
	}
	if got.String() != string(want) {
		t.Errorf("got:\n%s", got.String())
	}
}

func (r *rig) printEntries(to *strings.Builder) {
	r.checkpoint()
	for _, state := range r.states {
		for entry, err := range r.store.Task(1).Scan(store.Key{State: state.Name}) {
			r.check(err)
			if entry.Order == 0 { // the rest is the index of timers
				fmt.Fprintf(to, "%s %v %x\n", state.Name, value.FromKey(entry.Key.Key).All(), entry.Value)
			}
		}
	}
}
