// Package wait has the pause that a context can end, and tells a loop that is waiting for work from one that has hung.
package wait

import (
	"context"
	"time"
)

// For returns nil after d, or why ctx has ended.
func For(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
