package keeper

import (
	"context"
	"sync"
)

// turns lets one request at a time write each file, so that the second finds the first one's.
type turns struct {
	// taken has, for each target that is being written, a channel that closes when that is over.
	taken sync.Map
}

func (t *turns) take(ctx context.Context, what target) (done func(), err error) {
	over := make(chan struct{})
	for {
		earlier, isTaken := t.taken.LoadOrStore(what, over)
		if !isTaken {
			return func() {
				t.taken.Delete(what)
				close(over)
			}, nil
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
