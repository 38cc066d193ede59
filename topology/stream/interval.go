package stream

import (
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/topology"
)

// IntervalJoin makes a record of each pair with one key whose right record's event time is from before earlier than the
// left one's to after later, both included. It does so as soon as it has both, and the result has the later of their times.
//
// Both streams must be timed. A record from before the watermark is late, since its partners may have been forgotten.
func IntervalJoin[K comparable, L, R, U any](
	left *Keyed[K, L], right *Keyed[K, R], id string, before, after time.Duration, join func(L, R) U,
) *Stream[U] {
	j := newJoining[K, L, R, U](left, right, id, callSite())
	n := j.node
	n.lateTo = n.late.Stream
	n.needFunction(join == nil)
	n.needMillis("a before", before)
	n.needMillis("an after", after)
	if !n.isTimed {
		n.problem("joins by event time, but its streams are not timed: call Timed after From")
	}
	lefts := newIntervalSide("left", left.stream, before, after)
	rights := newIntervalSide("right", right.stream, after, before)
	forget := keyed.NewLastingTimer("forget")

	n.runAsBolt([]topology.State{lefts.records, lefts.times, rights.records, rights.times, forget}, func(t *task) handler {
		k, leftStream := newKeyedTask(t, left.keys), j.leftLink.stream()
		emit := j.emitter(t, func(l *L, r *R) U { return join(*l, *r) })
		emitSwapped := func(r *R, l *L) { emit(l, r) }
		l, r := new(L), new(R)
		return handler{advance: k.hear, execute: func(in *flow.Tuple) error {
			if timer := in.Timer(); timer != nil {
				k.takeTimer(timer)
				next := min(lefts.forgetUpTo(k.key, t.at), rights.forgetUpTo(k.key, t.at))
				if next != math.MaxInt64 {
					forget.Set(k.key, time.UnixMilli(max(next, t.at+(lefts.back+lefts.ahead)/sweepsPerInterval)))
				}
				return nil
			}
			if in.Stream().ID == leftStream {
				return meet(k, in, l, lefts, rights, forget, emit)
			}
			return meet(k, in, r, rights, lefts, forget, emitSwapped)
		}}
	})
	return j.out
}

// sweepsPerInterval limits how often a busy key's timer rings. A record is then kept that fraction of the interval too long.
const sweepsPerInterval = 8

// An intervalSide is one side's records, by their event times.
type intervalSide[T any] struct {
	stream  *Stream[T]
	records keyed.Map[int64, []T]
	// times are those of records, in order. A map can only be walked from its start, and a side that is read ahead of the
	// other has far more records than are in one interval.
	times keyed.Value[[]int64]
	// A record's partners are from back milliseconds before it to ahead after it.
	back, ahead int64
}

func newIntervalSide[T any](name string, s *Stream[T], back, ahead time.Duration) intervalSide[T] {
	return intervalSide[T]{
		stream: s, records: keyed.NewMap[int64, []T](name), times: keyed.NewValue[[]int64](name + "-times"),
		back: back.Milliseconds(), ahead: ahead.Milliseconds(),
	}
}

// timesBetween returns the times of the key's records from first to last, both included.
func (s intervalSide[T]) timesBetween(key keyed.Key, first, last int64) []int64 {
	times, _ := s.times.Get(key)
	from, _ := slices.BinarySearch(times, first)
	to, _ := slices.BinarySearch(times, last+1)
	return times[from:to]
}

// expiry returns the first watermark at which no partner of a record with that time can still come.
func (s intervalSide[T]) expiry(at int64) int64 { return at + s.ahead + 1 }

// forgetUpTo deletes the key's records that have expired by a watermark, and returns the expiry of the next.
func (s intervalSide[T]) forgetUpTo(key keyed.Key, watermark int64) (next int64) {
	times, hasRecords := s.times.Get(key)
	if !hasRecords {
		return math.MaxInt64
	}
	expired := 0
	for expired < len(times) && s.expiry(times[expired]) <= watermark {
		s.records.Delete(key, times[expired])
		expired++
	}
	if expired == len(times) {
		s.times.Delete(key)
		return math.MaxInt64
	}
	if expired > 0 {
		s.times.Set(key, times[expired:])
	}
	return s.expiry(times[expired])
}

// meet pairs a tuple's record with those of the other side so far, and keeps it for those to come.
func meet[K comparable, T, O any](
	k *keyedTask[K], in *flow.Tuple, record *T, own intervalSide[T], other intervalSide[O], forget keyed.Timer, emit func(*T, *O),
) error {
	if err := take(k, in, own.stream.codec, record); err != nil {
		return err
	}
	at := k.at
	if at < k.heard {
		return dropLate(k, own.stream, record)
	}
	for _, partnersAt := range other.timesBetween(k.key, at-own.back, at+own.ahead) {
		partners, _ := other.records.Get(k.key, partnersAt)
		k.at = max(at, partnersAt)
		for i := range partners {
			emit(record, &partners[i])
		}
	}

	kept := own.records.Edit(k.key, at)
	*kept = append(*kept, *record)
	times := own.times.Edit(k.key)
	*times = insertInOrder(*times, at)
	expiry := time.UnixMilli(own.expiry(at))
	if due, isSet := forget.When(k.key); !isSet || due.After(expiry) {
		forget.Set(k.key, expiry)
	}
	return nil
}
