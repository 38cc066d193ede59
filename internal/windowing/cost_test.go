package windowing

import (
	"errors"
	"fmt"
	"testing"

	"github.com/galestream/gale/internal/keyed"
)

const second = 1000

// A tally is what a rig of sums has done.
type tally struct{ calls, firings, sum int }

func rigOfSums(t testing.TB, shape Shape, memory int64, done *tally) *rig {
	add := func(sum *int, n int) {
		done.calls++
		*sum += n
	}
	totals := NewTotals("w", shape, Fold[int, int]{Add: add, Merge: add})
	return newRig(t, memory, totals.States(), func(task *keyed.Task) instance {
		return totals.Open(task, func(_ keyed.Key, _ Window, sum int) error {
			done.firings, done.sum = done.firings+1, done.sum+sum
			return nil
		})
	})
}

var commonShapes = []Shape{
	{Kind: Timed, Length: 10 * second, Slide: 10 * second, ByEventTime: true},
	{Kind: Timed, Length: 10 * second, Slide: 2 * second, ByEventTime: true},
	{Kind: Timed, Length: 3600 * second, Slide: second, ByEventTime: true},
	{Kind: Session, Length: 10 * second, ByEventTime: true},
}

func TestALongerSlidingWindowCostsNoMoreForEachSlide(t *testing.T) {
	for _, panes := range []int{maxStripPanes + 1, 3000} {
		var done tally
		r := rigOfSums(t, Shape{Kind: Timed, Length: int64(panes) * second, Slide: second, ByEventTime: true}, ample, &done)
		const slides = 7000
		for slide := range int64(slides) {
			r.add(1, slide*second, 1)
			r.add(1, slide*second-1, 1) // behind the watermark, but in windows that are open
			r.advance((slide + 1) * second)
		}
		r.advance((slides + int64(panes)) * second)
		if want := 2*slides*panes - (slides - 1); done.sum != want {
			t.Errorf("with %d panes, the results add up to %d; want %d", panes, done.sum, want)
		}
		if edits := int(r.tasks[0].Edits()); done.calls > 8*slides || edits > 16*done.firings {
			t.Errorf("with %d panes, %d firings took %d adds and merges, and %d edits", panes, done.firings, done.calls, edits)
		}
	}
}

func TestARecordForAnOpenWindowAllocatesNothing(t *testing.T) {
	for _, shape := range append(commonShapes, Shape{Kind: Counted, Length: 1 << 20, Slide: 1 << 20}) {
		shape.Early = 60 * second
		var done tally
		key, engine := rigOfSums(t, shape, ample, &done).key(1)
		allocations := testing.AllocsPerRun(100, func() { _, _ = engine.Add(key, 5*second, 1) })
		if allocations > 0 || done.calls < 100 {
			t.Errorf("%v: %v allocations for each of %d records", shape, allocations, done.calls)
		}
	}
}

func TestWindowsOfManyKeysGoToDisk(t *testing.T) {
	const keys = 20_000
	var done tally
	r := rigOfSums(t, commonShapes[0], 1<<20, &done)
	for round := range 2 {
		for key := range keys {
			r.add(key, int64(round), key)
		}
	}
	r.advance(10 * second)
	if want := keys * (keys - 1); done.firings != keys || done.sum != want {
		t.Errorf("%d windows add up to %d; want %d and %d", done.firings, done.sum, keys, want)
	}
}

func TestAKeyFromATaskThatWasAheadFiresNoSlidingWindowAgain(t *testing.T) {
	var done tally
	r := rigOfSums(t, commonShapes[1], ample, &done)
	r.add(1, 0, 1)
	r.advance(4 * second)
	r.checkpoint()
	r.restart(1)
	r.add(1, second, 10)
	r.advance(100 * second)
	if done.firings != 5 || done.sum != 5*1+3*10 {
		t.Errorf("%d windows add up to %d", done.firings, done.sum)
	}
}

func TestASlidingWindowRefusesATimeThatItsTimersCannotOrder(t *testing.T) {
	key, engine := rigOfSums(t, commonShapes[1], ample, new(tally)).key(1)
	_, err := engine.Add(key, latestPane, 1)
	if _, isRefused := errors.AsType[*TimeError](err); !isRefused || key.Task.Edits() > 0 {
		t.Errorf("got the error %v, and %d edits", err, key.Task.Edits())
	}
}

// BenchmarkAdd has 1,000 keys with 100,000 records in each second of event time, and includes the firings and checkpoints.
func BenchmarkAdd(b *testing.B) {
	for _, shape := range commonShapes {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			r := rigOfSums(b, shape, ample, new(tally))
			keys := make([]keyed.Key, 1000)
			for i := range keys {
				keys[i], _ = r.key(i)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				at := int64(i / 100)
				_, err := r.instances[0].Add(keys[i%len(keys)], at, 1)
				r.check(err)
				if i%512 == 0 {
					r.advance(at)
				}
				if i%(1<<22) == 0 {
					r.checkpoint()
				}
			}
		})
	}
}

// BenchmarkShortLivedKeys gives each key 16 records and then no more, so most of its time goes to making and firing windows.
func BenchmarkShortLivedKeys(b *testing.B) {
	for _, shape := range []Shape{commonShapes[0], commonShapes[1], commonShapes[3]} {
		b.Run(fmt.Sprint(shape), func(b *testing.B) {
			r := rigOfSums(b, shape, ample, new(tally))
			var key keyed.Key
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%16 == 0 {
					key, _ = r.key(i)
				}
				at := int64(i / 10)
				_, err := r.instances[0].Add(key, at, 1)
				r.check(err)
				if i%512 == 0 {
					r.advance(at)
				}
				if i%(1<<20) == 0 {
					r.checkpoint()
				}
			}
		})
	}
}
