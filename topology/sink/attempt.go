package sink

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// An attempt is one call of Write, on a goroutine of its own.
type attempt[T any] struct {
	batch     *Batch[T]
	startedAt time.Time
	cancel    context.CancelFunc
	// err and hasTimedOut may be read once done is closed.
	done        chan struct{}
	err         error
	hasTimedOut bool
}

// startAttempt calls rouse when Write has returned.
func startAttempt[T any](ctx context.Context, s Sink[T], batch *Batch[T], patience time.Duration, rouse func()) *attempt[T] {
	ctx, cancel := context.WithTimeout(ctx, patience)
	a := &attempt[T]{batch: batch, startedAt: time.Now(), cancel: cancel, done: make(chan struct{})}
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
		a.err = s.Write(ctx, batch)
		a.hasTimedOut = errors.Is(ctx.Err(), context.DeadlineExceeded)
	}()
	return a
}

func (a *attempt[T]) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// stop ends the call's context, and waits for it.
func (a *attempt[T]) stop() {
	a.cancel()
	<-a.done
}
