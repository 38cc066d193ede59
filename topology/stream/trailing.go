package stream

import (
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/topology"
)

// Trailing gives each record a window of its own, which ends with it. That answers questions about any span of time, such
// as "more than 5 in any 10 minutes", which windows with fixed ends can only approximate.
//
// It calls look once for each record, in order of event time for each key, when the watermark has passed the record. Recent
// has the key's records that are less than length older, or of the same time, the oldest first. So it includes the record
// itself. It is good until look returns, and the result has the record's time.
//
// The stream must be timed, and a record that is behind the watermark is late. One key's recent records must fit in memory.
func Trailing[K comparable, T, U any](in *Keyed[K, T], id string, length time.Duration, look func(record T, recent []T) U) *Stream[U] {
	n := in.head(id, callSite())
	in.feed(n, "")
	n.lateTo = n.late.Stream
	n.needFunction(look == nil)
	n.needMillis("a length", length)
	if length == 0 {
		n.problem("has a length of 0, which holds no record")
	}
	if !n.isTimed {
		n.problem("goes by event time, but its stream is not timed: call Timed after From")
	}
	trails, due := keyed.NewValue[trail[T]]("trail"), keyed.NewTimer("due", keyed.ByEventTime)
	// forget takes over from due at the end of the input, since more records may yet need the trail.
	forget := keyed.NewLastingTimer(forgetTrail)

	out := newStream[U](n)
	n.runAsBolt([]topology.State{trails, due, forget}, func(t *task) handler {
		k, c, next := newKeyedTask(t, in.keys), t.caller(n), output(t, out)
		arrived, result := new(T), new(U)
		keep := func(tuple *flow.Tuple) error {
			if err := take(k, tuple, in.stream.codec, arrived); err != nil {
				return err
			}
			if t.at < k.heard {
				return dropLate(k, in.stream, arrived)
			}
			kept := trails.Edit(k.key)
			if !kept.insert(t.at, *arrived) {
				return dropLate(k, in.stream, arrived)
			}
			due.Set(k.key, kept.nextDue(length))
			return nil
		}
		ring := func(timer *flow.Timer) {
			k.takeTimer(timer)
			kept := trails.Edit(k.key)
			isSpent := kept.Passed == len(kept.Times)
			switch {
			case isSpent && timer.IsByEnd:
				forget.Set(k.key, timer.At)
				return
			case kept.isNeedless(timer.At, length):
				trails.Delete(k.key)
				return
			case isSpent: // an earlier program had a shorter length, or newer records have come since forget was set
				due.Set(k.key, kept.nextDue(length))
				return
			case timer.Name == forgetTrail:
				return
			}
			at, records, recent := kept.pass(length)
			due.Set(k.key, kept.nextDue(length))
			t.at = at
			for i := range records {
				if attempt(c, in.stream, &records[i], func() error { *result = look(records[i], recent); return nil }) {
					next(result)
				}
			}
		}
		return handler{advance: k.hear, execute: func(tuple *flow.Tuple) error {
			if timer := tuple.Timer(); timer != nil {
				ring(timer)
				return nil
			}
			return keep(tuple)
		}}
	})
	return out
}

const forgetTrail = "forget"

// A trail is one key's records, in order of their Times, which are Unix milliseconds. The first Passed of them have been
// looked at, and stay only for the windows of later ones.
type trail[T any] struct {
	Times   []int64
	Records []T
	Passed  int
}

// after returns the index of the first record that is later than a time.
func (t *trail[T]) after(at int64) int {
	i, _ := slices.BinarySearch(t.Times, at+1)
	return i
}

// insert adds a record, unless it belongs in a window that has been looked at.
func (t *trail[T]) insert(at int64, record T) bool {
	if t.Passed > 0 && at <= t.Times[t.Passed-1] {
		return false
	}
	i := t.after(at)
	t.Times, t.Records = slices.Insert(t.Times, i, at), slices.Insert(t.Records, i, record)
	return true
}

// pass returns the earliest time that has not been looked at, its records, and their window. It forgets what is older.
func (t *trail[T]) pass(length time.Duration) (at int64, records, recent []T) {
	at = t.Times[t.Passed]
	start, end := t.after(at-length.Milliseconds()), t.after(at)
	records, recent = t.Records[t.Passed:end], t.Records[start:end:end]
	t.Times, t.Records, t.Passed = t.Times[start:], t.Records[start:], end-start
	return at, records, recent
}

// isNeedless reports whether every record has been looked at, and none from a watermark on has any of them in its window.
func (t *trail[T]) isNeedless(watermark time.Time, length time.Duration) bool {
	return len(t.Times) == 0 || t.Passed == len(t.Times) && !watermark.Before(t.nextDue(length))
}

// nextDue returns the watermark at which the next record's window is whole, or else no record to come needs the trail.
func (t *trail[T]) nextDue(length time.Duration) time.Time {
	if t.Passed < len(t.Times) {
		return time.UnixMilli(t.Times[t.Passed] + 1)
	}
	return time.UnixMilli(t.Times[t.Passed-1]).Add(length)
}
