package windowing

import (
	"math"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
)

// This file deals with the end of the input, which fires windows that the watermark has not reached. The job may later go
// on with more input, and such a window must not then start again from nothing. For windows by the clock, see reports.go.
//
// So for each key, the end counts as a watermark at the last window that it has fired. It does not use up the allowed
// lateness: windows that have some stay in the state, and take records until the real watermark has passed.

// endOfInput is the watermark of a bolt whose senders have all ended.
var endOfInput = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)

// hasClosings reports whether the end leaves a time for each key. Sessions with lateness need none, since each of them is
// kept, and knows whether it has ended.
func (s Shape) hasClosings() bool { return s.ByEventTime && (s.Kind != Session || s.Lateness == 0) }

// isCutShort reports whether a timer of windows by event time rings only because the input has ended.
func (e *Engine[R, A]) isCutShort(timer *flow.Timer) bool {
	return timer.IsByEnd && e.shape.ByEventTime
}

// noteClosing remembers that the end of the input has fired a key's windows up to a position.
func (e *Engine[R, A]) noteClosing(key keyed.Key, position int64) {
	if e.shape.hasClosings() {
		e.closed.Set(key, time.UnixMilli(position))
	}
}

// applyClosing moves the watermark of the record in hand to where an earlier end has left its key.
func (e *Engine[R, A]) applyClosing(key keyed.Key) {
	closedAt, isClosed := e.closed.When(key)
	if !isClosed {
		return
	}
	e.watermark = max(e.watermark, closedAt.UnixMilli())
	if e.shape.Lateness == 0 {
		e.expired = e.watermark
	}
}

// keepSessions fires a key's sessions that end by a position, and leaves it to the real watermark to delete them.
func (e *Engine[R, A]) keepSessions(key keyed.Key, reached int64) error {
	list := e.sessions.Edit(key)
	if len(list.Sessions) == 0 {
		e.sessions.Delete(key)
		return nil
	}
	e.kept.Set(key, time.UnixMilli(list.Sessions[0].End+e.shape.Lateness))
	list.Due = math.MaxInt64
	for i := range list.Sessions {
		s := &list.Sessions[i]
		if s.End > reached && !s.HasEnded {
			list.Due = s.End
			e.ends.Set(key, time.UnixMilli(s.End))
			return nil
		}
		if err := e.endSession(key, s, false); err != nil {
			return err
		}
	}
	return nil
}
