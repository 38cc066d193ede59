package board

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
)

// A testWorker notes the calls that it is given. They may be read once the bubble is at rest.
type testWorker struct {
	*Session
	given []link.Message
}

func attachWorker(b *Board) *testWorker {
	w := new(testWorker)
	w.Session = b.Attach("test", func(m link.Message) {
		if m.Verb == link.Call {
			w.given = append(w.given, m)
		}
	})
	w.Receive(link.Message{Verb: link.Serve, Offer: 1, Function: "f"})
	return w
}

// startCall returns how the call ends, once it has begun.
func startCall(ctx context.Context, b *Board, function, args string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := b.Call(ctx, function, args)
		ended <- err
	}()
	synctest.Wait()
	return ended
}

func expectEnd(t *testing.T, call <-chan error, want error, after time.Duration) {
	t.Helper()
	began := time.Now()
	if err := <-call; !errors.Is(err, want) || time.Since(began) != after {
		t.Errorf("got %v after %v, want %v after %v", err, time.Since(began), want, after)
	}
}

func TestOnlyANewBoardWaitsForAFunctionToBeServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(nil, 2*time.Second)
		defer b.Close()
		early := startCall(t.Context(), b, "f", "")
		w := attachWorker(b)
		b.Answer(w.given[0].ID, "")
		expectEnd(t, early, nil, 0)
		expectEnd(t, startCall(t.Context(), b, "other", ""), calls.ErrNotServed, 2*time.Second)
		expectEnd(t, startCall(t.Context(), b, "other", ""), calls.ErrNotServed, 0)
		w.Receive(link.Message{Verb: link.Withdraw, Offer: 1})
		w.Close()
		if len(b.functions) != 0 || len(b.calls) != 0 || b.heldBytes != 0 {
			t.Errorf("the board keeps %d functions, %d calls and %d bytes", len(b.functions), len(b.calls), b.heldBytes)
		}
	})
}

func TestACallThatHasEndedLeavesItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(map[string]any{"drpc.request.timeout.secs": 5}, 0)
		defer b.Close()
		b.Fetch("f")
		expectEnd(t, startCall(t.Context(), b, "f", "timed out"), calls.ErrTimedOut, 5*time.Second)
		ctx, hangUp := context.WithCancel(t.Context())
		cancelled := startCall(ctx, b, "f", "cancelled")
		hangUp()
		expectEnd(t, cancelled, context.Canceled, 0)
		if id, args := b.Fetch("f"); id != "" {
			t.Errorf("the poller got the call that was %s", args)
		}
		time.Sleep(pollerPatience - time.Second)
		expectEnd(t, startCall(t.Context(), b, "f", "the poller has gone"), calls.ErrNotServed, time.Second)
	})
}

func TestCallsBeyondTheWindowWaitForWhoeverHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(nil, 0)
		defer b.Close()
		first := attachWorker(b)
		for i := range window + 3 {
			startCall(t.Context(), b, "f", fmt.Sprint(i))
		}
		b.Answer(first.given[0].ID, "")
		second := attachWorker(b)
		if len(first.given) != window+1 || len(second.given) != 2 || second.given[1].Body != fmt.Sprint(window+2) {
			t.Errorf("the first worker got %d calls, and the second %v", len(first.given), second.given)
		}
	})
}

func TestAWithdrawnWorkerFinishesOrGivesBackItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(nil, 0)
		defer b.Close()
		leaving := attachWorker(b)
		kept, returned := startCall(t.Context(), b, "f", "kept"), startCall(t.Context(), b, "f", "returned")
		staying := attachWorker(b)
		leaving.Receive(link.Message{Verb: link.Withdraw, Offer: 1})
		leaving.Receive(link.Message{Verb: link.Redirect, ID: leaving.given[1].ID})
		leaving.Receive(link.Message{Verb: link.Answer, ID: leaving.given[0].ID})
		leaving.Close()
		staying.Receive(link.Message{Verb: link.Answer, ID: staying.given[0].ID})
		expectEnd(t, kept, nil, 0)
		expectEnd(t, returned, nil, 0)
	})
}

func TestCallsWaitThroughAChangeButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(nil, 0)
		defer b.Close()
		leaveForAChange := func() {
			w := attachWorker(b)
			w.Receive(link.Message{Verb: link.Await, Function: "f"})
			w.Receive(link.Message{Verb: link.Withdraw, Offer: 1})
			w.Close()
		}
		leaveForAChange()
		waiting := startCall(t.Context(), b, "f", "")
		next := attachWorker(b)
		b.Answer(next.given[0].ID, "")
		expectEnd(t, waiting, nil, 0)
		next.Close()
		expectEnd(t, startCall(t.Context(), b, "f", ""), calls.ErrOverloaded, 0)
		leaveForAChange()
		expectEnd(t, startCall(t.Context(), b, "f", ""), calls.ErrOverloaded, changePatience)
	})
}

func TestANameIsNotBlamedWhileItsWorkersAreDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(nil, 0)
		defer b.Close()
		attachWorker(b).Close()
		offerQueries(b, 1).Close()
		time.Sleep(time.Hour)
		for _, name := range []string{"f", "counts"} {
			_, err := b.Call(t.Context(), name, "")
			if !errors.Is(err, calls.ErrOverloaded) || !strings.Contains(err.Error(), "have been down or cut off for 1h0m0s") {
				t.Errorf("%s: %v", name, err)
			}
		}

		// The topology comes back, and is then deactivated or killed.
		w := attachWorker(b)
		w.Receive(link.Message{Verb: link.Withdraw, Offer: 1})
		w.Close()
		expectEnd(t, startCall(t.Context(), b, "f", ""), calls.ErrNotServed, 0)

		time.Sleep(24 * time.Hour)
		expectEnd(t, startCall(t.Context(), b, "counts", ""), calls.ErrNotServed, 0)
		if len(b.functions) != 0 {
			t.Errorf("the board keeps %d functions", len(b.functions))
		}
	})
}
