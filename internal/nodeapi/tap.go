package nodeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/wait"
)

const (
	// tapRetryPause is the time between attempts at a worker that is out of reach.
	tapRetryPause = 2 * time.Second
	// tapWarningDelay lets a request that every worker refuses end with one error, and no warnings.
	tapWarningDelay = 500 * time.Millisecond
)

// A tapping is one call of [Client.Tap].
type tapping struct {
	Client
	request TapRequest
	filter  Filter
	end     context.CancelCauseFunc
	// reachable counts the workers whose latest attempt has not failed.
	reachable atomic.Int64

	// turn is held during a call of show or warn.
	turn sync.Mutex
	show func(Tuple) error
	warn func(error)
}

// Tap shares the rate among workers, and calls show with one tuple at a time. It tells warn of a worker that is out of
// reach, and keeps trying that one. It returns when ctx ends, with the first error of show, or once no worker is left.
func (c Client) Tap(ctx context.Context, workers []Worker, r TapRequest, show func(Tuple) error, warn func(error)) error {
	if _, err := ParseTap(r.Query()); err != nil {
		return err
	}
	r.Rate = (r.Rate + len(workers) - 1) / max(1, len(workers))
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	t := &tapping{Client: c, request: r, end: end, show: show, warn: warn}
	t.filter, _ = ParseFilter(r.Where) // ParseTap has checked it
	t.reachable.Store(int64(len(workers)))
	var readers sync.WaitGroup
	for _, w := range workers {
		readers.Go(func() { t.keepReading(running, w) })
	}
	readers.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (t *tapping) keepReading(ctx context.Context, w Worker) {
	isLost := false
	for ctx.Err() == nil {
		err := t.read(ctx, w, func() {
			if isLost {
				isLost = false
				t.reachable.Add(1)
			}
		})
		if !isLost {
			isLost = true
			t.lose(ctx, err)
		}
		_ = wait.For(ctx, tapRetryPause) // the loop's condition sees it
	}
}

func (t *tapping) lose(ctx context.Context, cause error) {
	if t.reachable.Add(-1) == 0 {
		t.end(cause)
	}
	if wait.For(ctx, tapWarningDelay) == nil {
		t.turn.Lock()
		defer t.turn.Unlock()
		t.warn(fmt.Errorf("some tuples are not shown: %w", cause))
	}
}

// read returns why it has stopped.
func (t *tapping) read(ctx context.Context, w Worker, connected func()) error {
	body, err := t.ask(ctx, w, TapPath, t.request.Query())
	if err != nil {
		return err
	}
	defer body.Close()
	connected()
	for lines := json.NewDecoder(body); ; {
		var tuple Tuple
		if err := lines.Decode(&tuple); err != nil {
			return fmt.Errorf("the worker at %s, or its supervisor, has stopped: %w", w, err)
		}
		// A worker of the first release knows no filter.
		if t.filter.Matches(tuple.Values) {
			t.pass(ctx, tuple)
		}
	}
}

func (t *tapping) pass(ctx context.Context, tuple Tuple) {
	t.turn.Lock()
	defer t.turn.Unlock()
	if ctx.Err() != nil {
		return
	}
	tuple.Input = tuple.Input || t.request.Inputs || tuple.Component != t.request.Component
	if err := t.show(tuple); err != nil {
		t.end(err)
	}
}
