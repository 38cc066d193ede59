package worker

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/wait"
)

// sleep reports whether ctx outlived the pause.
func sleep(ctx context.Context, pause time.Duration) bool { return wait.For(ctx, pause) == nil }

// endsBefore waits for done or the deadline, and reports whether done is closed.
func endsBefore(deadline context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
	case <-deadline.Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// nudge wakes whoever waits on a channel with room for one, now or next.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
