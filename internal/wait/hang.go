package wait

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ErrHung marks a failure of health that restarting the daemon may cure.
var ErrHung = errors.New("has hung")

// A HangWatch follows one loop. The zero HangWatch is resting, and its methods are safe for concurrent use.
type HangWatch struct {
	// progressed is nil while the loop rests.
	progressed atomic.Pointer[time.Time]
}

// Progress says that the loop is at work, and has got further. It must soon call Progress again, or [HangWatch.Rest].
func (w *HangWatch) Progress() {
	now := time.Now()
	w.progressed.Store(&now)
}

// Rest says that the loop is waiting for something to do, which may take any time.
func (w *HangWatch) Rest() { w.progressed.Store(nil) }

// Check returns an [ErrHung] that names the loop, if it is at work and has made no progress for longer than limit.
// It takes no lock, so it answers however the loop is stuck.
func (w *HangWatch) Check(loop string, limit time.Duration) error {
	progressed := w.progressed.Load()
	if progressed == nil {
		return nil
	}
	if held := time.Since(*progressed); held > limit {
		return fmt.Errorf("%s %w for %s", loop, ErrHung, held.Round(time.Second))
	}
	return nil
}
