package stream

import (
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream/internal/pack"
	"github.com/galestream/gale/topology/window"
)

// A Stream is the records that an operator makes. Any number of operators may read it, and each gets every record.
//
// Records that go from one component to another are copied, with their unexported fields, so T must then be a type that
// state can hold: one with no function, channel or interface in it.
type Stream[T any] struct {
	marker
	node *node
	// codec is nil if records of this type cannot leave their task, and unsendable then says why.
	codec      *pack.Codec[T]
	unsendable error
}

func newStream[T any](n *node) *Stream[T] {
	s := &Stream[T]{marker: queries.NewMarker(n.markQueryable), node: n}
	s.codec, s.unsendable = pack.For[T]()
	n.newHop = func(name string) *node { return newHop(s, name) }
	n.newLink = func() *link { return laneLink(s, n) }
	return s
}

// needCodec refuses the topology, in the name of a node, if s's records cannot be sent.
func (s *Stream[T]) needCodec(reader *node) {
	if s.unsendable != nil {
		reader.problem("needs its records to be sent between tasks, but %v", s.unsendable)
	}
}

// Named names the operator that makes s, in place of a name such as map-2. It returns s.
func (s *Stream[T]) Named(name string) *Stream[T] {
	if s.node.isHead() {
		s.node.problem("already has its id as its name")
		return s
	}
	s.node.name = name
	return s
}

// Parallelism sets the number of tasks of the operator that makes s, and so of those that follow until one sets its own.
// A source has 1 unless it is set. It returns s.
func (s *Stream[T]) Parallelism(tasks int) *Stream[T] {
	n := s.node
	if n.stamp != nil {
		n = n.inputs[0].from // Timed cannot leave its source
	}
	n.setParallelism(tasks)
	return s
}

// fuse adds an operator that has no state. Open returns its code in a task: see [newOperator].
func fuse[T, U any](in *Stream[T], kind, place string, open func(c *caller, next *outlet[U]) (work[T], operator[T])) *Stream[U] {
	p := in.node.pipeline
	n := p.add(p.nameFor(kind), place)
	n.timing = in.node.timing
	n.read(in.node, new(link))
	out := newStream[U](n)
	n.fuse = func(t *task) any {
		c := t.caller(n)
		do, passOn := open(c, newOutlet(t, out))
		return newOperator(c, in, do, passOn)
	}
	return out
}

// Map turns each record into another. For a function that can fail use [FlatMap], and for one that waits, [MapConcurrent].
func Map[T, U any](in *Stream[T], convert func(T) U) *Stream[U] {
	out := fuse(in, "map", callSite(), func(c *caller, next *outlet[U]) (work[T], operator[T]) {
		var buffer []U
		do := func(records []T, _ []int64) error {
			buffer = resized(buffer, len(records))
			converted := buffer
			for i := range records {
				c.place = i
				converted[i] = convert(records[i])
			}
			return nil
		}
		return do, func(done []T, times []int64) { next.pass(buffer[:len(done)], times) }
	})
	out.node.needFunction(convert == nil)
	return out
}

// FlatMap turns each record into any number of others. They go on once expand has returned nil, and are in memory until
// then. After an error it is tried twice more, and the record then goes to [Failures].
func FlatMap[T, U any](in *Stream[T], expand func(record T, emit func(U)) error) *Stream[U] {
	out := fuse(in, "flat-map", callSite(), func(c *caller, next *outlet[U]) (work[T], operator[T]) {
		emitted := new(results[U])
		emit := emitted.add
		do := func(records []T, times []int64) error {
			emitted.dropUnconfirmed()
			for i := range records {
				c.place = i
				if err := expand(records[i], emit); err != nil {
					return err
				}
				emitted.confirm(times[i])
			}
			return nil
		}
		return do, func([]T, []int64) { emitted.passTo(next) }
	})
	out.node.multiplies = true
	out.node.needFunction(expand == nil)
	return out
}

// Filter keeps the records for which keep is true.
func (s *Stream[T]) Filter(keep func(T) bool) *Stream[T] {
	return s.filter("filter", callSite(), keep, true)
}

// Branch divides the records by a test, which it may call twice for each.
func (s *Stream[T]) Branch(test func(T) bool) (passed, failed *Stream[T]) {
	place := callSite()
	return s.filter("branch", place, test, true), s.filter("branch", place, test, false)
}

func (s *Stream[T]) filter(kind, place string, test func(T) bool, wanted bool) *Stream[T] {
	out := fuse(s, kind, place, func(c *caller, next *outlet[T]) (work[T], operator[T]) {
		var kept []T
		var keptTimes []int64
		do := func(records []T, times []int64) error {
			for i := range records {
				c.place = i
				if test(records[i]) == wanted {
					kept = append(kept, records[i])
					keptTimes = append(keptTimes, times[i])
				}
			}
			return nil
		}
		return do, func([]T, []int64) {
			next.pass(kept, keptTimes)
			kept, keptTimes = kept[:0], keptTimes[:0]
		}
	})
	out.node.needFunction(test == nil)
	return out
}

// Peek shows each record to a function, and passes it on. After a fault it sees some again, so results belong in [Stream.To].
func (s *Stream[T]) Peek(look func(T)) *Stream[T] {
	out := fuse(s, "peek", callSite(), func(c *caller, next *outlet[T]) (work[T], operator[T]) {
		do := func(records []T, _ []int64) error {
			for i := range records {
				c.place = i
				look(records[i])
			}
			return nil
		}
		return do, next.pass
	})
	out.node.needFunction(look == nil)
	return out
}

// Merge joins streams into one. Each keeps its order, and they interleave freely. All must be timed, or none.
func Merge[T any](first *Stream[T], others ...*Stream[T]) *Stream[T] {
	out := fuse(first, "merge", callSite(), func(_ *caller, next *outlet[T]) (work[T], operator[T]) {
		return func([]T, []int64) error { return nil }, next.pass
	})
	for _, other := range others {
		out.node.read(other.node, new(link))
		out.node.needSameTiming(first.node, other.node)
	}
	return out
}

func (n *node) needSameTiming(a, b *node) {
	switch {
	case a.isTimed != b.isTimed:
		n.problem("reads %q and %q, of which only one is timed: call Timed on both", a.name, b.name)
	case a.late != b.late:
		n.problem("reads %q and %q, which differ in what becomes of late records: give Timed the same on both", a.name, b.name)
	}
}

// A stamp is what a source must know of its Timed.
type stamp struct{ disorder time.Duration }

// The years in which state can tell times apart.
var (
	earliestTime = time.Date(1679, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	latestTime   = time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

	errNoTime = errors.New("it has no event time")
)

// Timed gives each record its event time: when it happened, to the millisecond. Windows, joins and timers downstream then
// go by those times, and not by the clock. Call it once for a source, before any operator that has an id.
//
// Disorder is how much older a record may be than one that was read before it. A window waits that long for stragglers,
// and late says what becomes of a record that misses it all the same: [window.DropLate], or [window.LateTo] with [Late].
// A record whose time is zero goes to [Failures]. One that is over an hour ahead of the clock is passed on, but ends no
// window, unless all the source's times are like that, as made-up ones may be.
func (s *Stream[T]) Timed(timeOf func(T) time.Time, disorder time.Duration, late window.Late) *Stream[T] {
	out := fuse(s, "timed", callSite(), func(c *caller, next *outlet[T]) (work[T], operator[T]) {
		t := c.task
		var buffer []int64
		do := func(records []T, _ []int64) error {
			buffer = resized(buffer, len(records))
			times := buffer
			for i := range records {
				c.place = i
				when := timeOf(records[i])
				at := when.UnixMilli()
				if at < earliestTime || at >= latestTime {
					return timeError(when)
				}
				times[i], t.stamped = at, at
				if at > t.latest.believed {
					t.latest.raise(at)
				}
			}
			return nil
		}
		return do, func(done []T, _ []int64) { next.pass(done, buffer[:len(done)]) }
	})
	n := out.node
	n.stamp = &stamp{disorder}
	n.timing = timing{true, windowing.RevealLate(windowing.HiddenLate(late))}
	n.needFunction(timeOf == nil)
	if disorder < 0 || disorder%time.Millisecond != 0 {
		n.problem("has a disorder of %v, which must be 0 or more whole milliseconds: write a unit, as in 5*time.Second", disorder)
	}
	if n.late == (windowing.Late{}) {
		n.problem("must say what becomes of late records: window.DropLate() or window.LateTo(name)")
	}
	return out
}

// timeError is for a time that is outside those years.
func timeError(t time.Time) error {
	if t.IsZero() {
		return topology.Permanent(errNoTime)
	}
	return topology.Permanent(fmt.Errorf("its event time, %v, is not from 1679 to 2261", t))
}
