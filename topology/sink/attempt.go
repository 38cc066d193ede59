package sink

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// A write is a call of the sink's Write that has yet to be made, with the type of its rows hidden.
type write struct {
	call func(context.Context) error
	// refused returns what the call has given to [Batch.Refuse].
	refused func() map[int]error
}

// An attempt is one write, on a goroutine of its own.
type attempt struct {
	write     write
	startedAt time.Time
	cancel    context.CancelFunc
	// err and hasTimedOut may be read once done is closed.
	done        chan struct{}
	err         error
	hasTimedOut bool
}

// startAttempt calls rouse when Write has returned.
func startAttempt(ctx context.Context, w write, patience time.Duration, rouse func()) *attempt {
	ctx, cancel := context.WithTimeout(ctx, patience)
	a := &attempt{write: w, startedAt: time.Now(), cancel: cancel, done: make(chan struct{})}
	a.err = errors.New("its Write ended its goroutine")
	go func() {
		defer rouse()
		defer close(a.done)
		defer cancel()
		defer func() {
			if cause := recover(); cause != nil {
				a.err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
			}
		}()
		a.err = w.call(ctx)
		a.hasTimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	}()
	return a
}

func (a *attempt) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// stop ends the call's context, and waits for it.
func (a *attempt) stop() {
	a.cancel()
	<-a.done
}
