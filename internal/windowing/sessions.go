package windowing

import (
	"slices"
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// This file keeps sessions. A record is a session by itself, from its time until a gap later, and sessions that overlap
// become one.

// A sessionList is stored under its key, for as long as it has a session.
type sessionList[A any] struct {
	// Sessions are in order, and none overlaps another.
	Sessions []session[A]
	// Due is when the key's timer rings. A session that grows leaves the timer alone, which is set again when it has rung.
	Due int64
}

type session[A any] struct {
	Start, End int64
	Total      A
	// HasEnded says that the session has fired as it is now, and is kept only for late records.
	HasEnded bool
	// IsCorrection says that a part of the session has ended before.
	IsCorrection bool
	// HasChanged says that an early result would tell something new.
	HasChanged bool
}

func (e *Engine[R, A]) addToSession(key keyed.Key, position int64, apply step[A]) (isLate bool, err error) {
	start, end := position, position+e.span+e.shape.Length
	if end <= e.expired {
		list, _ := e.sessions.Get(key)
		if from, to := list.overlapping(start, end); from == to {
			return true, nil
		}
	}

	list := e.sessions.Edit(key)
	hasTimer := len(list.Sessions) > 0
	from, to := list.overlapping(start, end)
	isNew := from == to
	if isNew {
		list.Sessions = slices.Insert(list.Sessions, from, session[A]{Start: start, End: end})
	} else {
		e.joinSessions(list, from, to)
	}
	s := &list.Sessions[from]
	_ = apply(&s.Total, isNew) // a fold that merges cannot fail
	s.Start, s.End = min(s.Start, start), max(s.End, end)
	s.HasEnded = s.End <= e.watermark

	if due := e.dueOf(s); !hasTimer || due < list.Due {
		list.Due = due
		e.endTimer.Set(key, time.UnixMilli(due))
	}
	if s.HasEnded {
		s.IsCorrection = true
		return false, e.fire(key, Window{s.Start, s.End, Correction}, e.clone(s.Total))
	}
	s.HasChanged = true
	e.noteChange(key)
	return false, nil
}

// overlapping returns the places of the sessions that overlap a span: the first, and the one after the last. It looks from
// the back, where most records belong.
func (l *sessionList[A]) overlapping(start, end int64) (from, to int) {
	to = len(l.Sessions)
	for to > 0 && l.Sessions[to-1].Start >= end {
		to--
	}
	from = to
	for from > 0 && l.Sessions[from-1].End > start {
		from--
	}
	return from, to
}

// joinSessions makes one of the sessions from a place until just before another.
func (e *Engine[R, A]) joinSessions(list *sessionList[A], from, to int) {
	first := &list.Sessions[from]
	for _, other := range list.Sessions[from+1 : to] {
		e.fold.Merge(&first.Total, other.Total)
		first.End = other.End
		first.IsCorrection = first.IsCorrection || other.IsCorrection
	}
	list.Sessions = slices.Delete(list.Sessions, from+1, to)
}

// dueOf returns when a session next needs its key's timer.
func (e *Engine[R, A]) dueOf(s *session[A]) int64 {
	if s.HasEnded {
		return s.End + e.shape.Lateness
	}
	return s.End
}

// endSessions fires a key's sessions that end by the time of its timer, and deletes those that take no more records.
func (e *Engine[R, A]) endSessions(key keyed.Key, reached int64) error {
	list := e.sessions.Edit(key)
	expired := 0
	for i := 0; i < len(list.Sessions) && list.Sessions[i].End <= reached; i++ {
		s := &list.Sessions[i]
		hasExpired := s.End+e.shape.Lateness <= reached
		if err := e.endSession(key, s, hasExpired); err != nil {
			return err
		}
		if hasExpired {
			expired++
		}
	}
	list.Sessions = slices.Delete(list.Sessions, 0, expired)

	if len(list.Sessions) == 0 {
		e.sessions.Delete(key)
		if e.shape.Early > 0 {
			e.early.Cancel(key)
		}
		return nil
	}
	list.Due = e.dueOf(&list.Sessions[0])
	if open := slices.IndexFunc(list.Sessions, func(s session[A]) bool { return !s.HasEnded }); open > 0 {
		list.Due = min(list.Due, list.Sessions[open].End)
	}
	e.endTimer.Set(key, time.UnixMilli(list.Due))
	return nil
}

func (e *Engine[R, A]) endSession(key keyed.Key, s *session[A], hasExpired bool) (err error) {
	w := Window{s.Start, s.End, OnTime}
	if s.IsCorrection {
		w.Timing = Correction
	}
	if !s.HasEnded {
		total := s.Total
		if !hasExpired {
			total = e.clone(total)
		}
		s.HasEnded, s.IsCorrection = true, true
		err = e.fire(key, w, total)
	}
	if hasExpired && e.expire != nil {
		e.expire(key, w, s.Total)
	}
	return err
}

// editSessions returns a key's sessions, to be changed in place. It stores nothing for a key that has none.
func (e *Engine[R, A]) editSessions(key keyed.Key) []session[A] {
	if _, isStored := e.sessions.Get(key); !isStored {
		return nil
	}
	return e.sessions.Edit(key).Sessions
}

func (e *Engine[R, A]) fireSessionsEarly(key keyed.Key) error {
	sessions := e.editSessions(key)
	for i := range sessions {
		s := &sessions[i]
		if s.HasEnded || !s.HasChanged {
			continue
		}
		s.HasChanged = false
		if err := e.fire(key, Window{s.Start, s.End, Early}, e.clone(s.Total)); err != nil {
			return err
		}
	}
	return nil
}
