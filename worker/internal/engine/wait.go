package engine

import "context"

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
