package stream

import (
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/topology"
)

// Distinct passes on each key's first record, and drops those that follow it within a time. The next one after that is a
// first again.
//
// On a timed stream that goes by event time: a record is dropped if one that was passed on is less than within before or
// after it. A record that is older than the watermark by within or more is late, since its key may have been forgotten.
// On any other stream it goes by the clock.
func Distinct[K comparable, T any](in *Keyed[K, T], id string, within time.Duration) *Stream[T] {
	n := in.head(id, callSite())
	in.feed(n, "")
	n.lateTo = n.late.Stream
	n.needMillis("a time", within)
	if within == 0 {
		n.problem("has a time of 0, within which nothing is a duplicate")
	}
	passed := passedTimes{within: within.Milliseconds(), forget: keyed.NewTimer("forget-by-clock", keyed.ByClock).CountingKeys()}
	states := []topology.State{passed.forget}
	if n.isTimed {
		passed.forget, passed.earlier = keyed.NewLastingTimer("forget").CountingKeys(), keyed.NewValue[[]int64]("earlier")
		states = []topology.State{passed.forget, passed.earlier}
	}

	out := newStream[T](n)
	n.runAsBolt(states, func(t *task) handler {
		k, next, record := newKeyedTask(t, in.keys), output(t, out), new(T)
		return handler{advance: k.hear, execute: func(tuple *flow.Tuple) error {
			if timer := tuple.Timer(); timer != nil {
				if n.isTimed {
					k.takeTimer(timer)
					passed.forgetEarlier(k.key)
				}
				return nil
			}
			if err := take(k, tuple, in.stream.codec, record); err != nil {
				return err
			}
			switch {
			case !n.isTimed:
				if passed.addNow(k.key) {
					next(record)
				}
			case passed.hasNear(k.key, t.at):
			case t.at+passed.within <= k.heard:
				return dropLate(k, in.stream, record)
			default:
				passed.add(k.key, t.at, k.heard)
				next(record)
			}
			return nil
		}}
	})
	return out
}

// passedTimes are the times of the records that a Distinct has passed on for each key, in Unix milliseconds.
type passedTimes struct {
	within int64
	// forget is set for within after the latest. For most keys it is all the state.
	forget keyed.Timer
	// earlier has the others that may still matter, in order. One source's task can be days ahead of another, so the latest
	// says nothing about a record from long before it. It is kept only on a timed stream.
	earlier keyed.Value[[]int64]
}

// addNow notes the clock's time and returns true, unless the key has one that is too recent.
func (p passedTimes) addNow(key keyed.Key) bool {
	now := time.Now()
	until, isKnown := p.forget.When(key)
	if isKnown && now.Before(until) {
		return false
	}
	p.forget.Set(key, now.Add(time.Duration(p.within)*time.Millisecond))
	return true
}

func (p passedTimes) latest(key keyed.Key) (at int64, isKnown bool) {
	until, isKnown := p.forget.When(key)
	return until.UnixMilli() - p.within, isKnown
}

// hasNear reports whether the key has a time that is less than within from at.
func (p passedTimes) hasNear(key keyed.Key, at int64) bool {
	latest, isKnown := p.latest(key)
	if !isKnown {
		return false
	}
	if at > latest-p.within {
		return at < latest+p.within
	}
	earlier, _ := p.earlier.Get(key)
	first, _ := slices.BinarySearch(earlier, at-p.within+1)
	return first < len(earlier) && earlier[first] < at+p.within
}

// add notes a time, and forgets those that are within or more behind the watermark.
func (p passedTimes) add(key keyed.Key, at, watermark int64) {
	latest, isKnown := p.latest(key)
	if !isKnown || at > latest {
		p.forget.Set(key, time.UnixMilli(at+p.within))
	}
	if !isKnown {
		return
	}
	earlier := p.earlier.Edit(key)
	for len(*earlier) > 0 && (*earlier)[0]+p.within <= watermark {
		*earlier = (*earlier)[1:]
	}
	*earlier = insertInOrder(*earlier, min(at, latest))
}

func (p passedTimes) forgetEarlier(key keyed.Key) {
	// Most keys have none, and deleting would write to the store all the same.
	_, hasEarlier := p.earlier.Get(key)
	if hasEarlier {
		p.earlier.Delete(key)
	}
}

// insertInOrder adds a time to sorted ones, unless they have it.
func insertInOrder(times []int64, at int64) []int64 {
	place, isThere := slices.BinarySearch(times, at)
	if isThere {
		return times
	}
	return slices.Insert(times, place, at)
}
