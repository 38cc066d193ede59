// Package hang tells a loop that has stopped making progress from one that has nothing to do.
package hang

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ErrHung marks a failure of health that restarting the daemon may cure.
var ErrHung = errors.New("has hung")

// A Watch follows one loop. The zero Watch is resting, and its methods are safe for concurrent use.
type Watch struct {
	// progressed is nil while the loop rests.
	progressed atomic.Pointer[time.Time]
}

// Progress says that the loop is at work, and has got further. It must soon call Progress again, or [Watch.Rest].
func (w *Watch) Progress() {
	now := time.Now()
	w.progressed.Store(&now)
}

// Rest says that the loop is waiting for something to do, which may take any time.
func (w *Watch) Rest() { w.progressed.Store(nil) }

// Check returns an [ErrHung] that names the loop, if it is at work and has made no progress for longer than limit.
// It takes no lock, so it answers however the loop is stuck.
func (w *Watch) Check(loop string, limit time.Duration) error {
	progressed := w.progressed.Load()
	if progressed == nil {
		return nil
	}
	if held := time.Since(*progressed); held > limit {
		return fmt.Errorf("%s %w for %s", loop, ErrHung, held.Round(time.Second))
	}
	return nil
}
