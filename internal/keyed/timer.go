package keyed

import (
	"fmt"
	"iter"
	"time"

	"github.com/galestream/gale/internal/graph"
)

// A Clock is what a timer goes by.
type Clock int

// The clocks.
const (
	ByClock Clock = iota
	ByEventTime
	// ByEnd is only for popping timers. It stands for those by event time that the end of the input rings.
	ByEnd
)

// A Firing is a timer that has come due.
type Firing struct {
	Name string
	At   time.Time
	Hash uint64
	Key  []byte
}

// A Timer is a state that has at most one time for each key.
type Timer struct{ Handle }

// NewTimer declares a timer.
func NewTimer(name string, clock Clock) Timer {
	d := declare(name, graph.ClockTimerState)
	if clock == ByEventTime {
		d.state.Kind = graph.EventTimerState
	} else if clock != ByClock {
		d.refuse(fmt.Errorf("%d is neither state.Clock nor state.EventTime", clock))
	}
	d.open = func(t *Task) any { return newTimers(t, d, clock) }
	return Timer{Handle{d}}
}

// NewLastingTimer declares a timer by event time that only a watermark rings, and not the end of the input. It suits
// forgetting, since a job that has ended may go on with more input.
func NewLastingTimer(name string) Timer {
	d := declare(name, graph.EventTimerState)
	d.open = func(t *Task) any {
		s := newTimers(t, d, ByEventTime)
		s.outlastsEnd = true
		return s
	}
	return Timer{Handle{d}}
}

func (tm Timer) of(t *Task) *timers { return t.partOf(tm.hidden).(*timers) }

// Set makes key's timer due at that time, in place of any other.
func (tm Timer) Set(key Key, at time.Time) {
	t, s := key.Task, tm.of(key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	s.schedule(s.load(key.Hash, key.Bytes()), at.UTC())
}

// When returns the time at which key's timer is due.
func (tm Timer) When(key Key) (time.Time, bool) {
	t, s := key.Task, tm.of(key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	alarm, ok := getFrom[alarm](s.cache, s.loadIfAny(key.Hash, key.Bytes()))
	return alarm.at, ok
}

// Cancel deletes key's timer.
func (tm Timer) Cancel(key Key) {
	t, s := key.Task, tm.of(key.Task)
	t.enter()
	defer t.leave()
	t.admit()
	s.cancel(s.loadIfAny(key.Hash, key.Bytes()))
}

// IsSetForAny reports whether any of a task's keys has its timer set.
func (tm Timer) IsSetForAny(t *Task) bool {
	s := tm.of(t)
	t.enter()
	defer t.leave()
	t.admit()
	return s.firstOrder() != 0
}

// Keys yields a task's keys whose timers are set.
func (tm Timer) Keys(t *Task) iter.Seq[Key] { return tm.of(t).keys }

// NextTimer returns when the first timer of a clock is due. A time outside the range of Unix nanoseconds is given as the end
// of that range.
func (t *Task) NextTimer(clock Clock) (at time.Time, ok bool, err error) {
	if len(t.timers) == 0 {
		return at, false, nil
	}
	err = t.do(func() {
		if s, first := t.firstTimer(clock); s != nil {
			at, ok = timeOf(first), true
		}
	})
	return at, ok, err
}

// PopTimer deletes and returns the first timer of a clock, if it is due at upTo or before. That counts as an edit. It is
// called between a user's calls.
func (t *Task) PopTimer(clock Clock, upTo time.Time) (f Firing, ok bool, err error) {
	ok, err = t.PopTimerInto(&f, clock, upTo)
	return f, ok, err
}

// PopTimerInto is [Task.PopTimer] for a caller that no longer needs an earlier firing. It leaves that alone unless it is ok.
func (t *Task) PopTimerInto(f *Firing, clock Clock, upTo time.Time) (ok bool, err error) {
	if len(t.timers) == 0 {
		return false, nil
	}
	err = t.do(func() {
		t.endTurn()
		t.admit()
		if s, first := t.firstTimer(clock); s != nil && first <= orderOf(upTo) {
			s.pop(f)
			ok = true
		}
	})
	return ok, err
}

// WhenGivenUp has [Task.GiveUp] call a function. It is for the owner of timers whose firings set the next ones.
func (t *Task) WhenGivenUp(hear func(Firing, Clock)) { t.hearGivenUp = append(t.hearGivenUp, hear) }

// GiveUp tells of a firing that [Task.PopTimer] has returned for a clock, and that goes to FailuresTo and not to the bolt.
func (t *Task) GiveUp(f Firing, clock Clock) {
	for _, hear := range t.hearGivenUp {
		hear(f, clock)
	}
}

// firstTimer returns the order of a clock's first timer, and whose it is.
func (t *Task) firstTimer(clock Clock) (owner *timers, first uint64) {
	for _, s := range t.timers {
		if !s.goesBy(clock) {
			continue
		}
		if next := s.firstOrder(); next != 0 && (owner == nil || next < first) {
			owner, first = s, next
		}
	}
	return owner, first
}
