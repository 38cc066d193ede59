package board

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
)

// A queryWorker offers the function "counts" for one epoch.
type queryWorker struct {
	*Session
	given chan string
}

func offerQueries(b *Board, epoch int64) queryWorker {
	w := queryWorker{given: make(chan string, 1000)}
	w.Session = b.Attach("a worker", func(m link.Message) {
		if m.Verb == link.Call {
			w.given <- m.ID
		}
	})
	w.Receive(link.Message{Verb: link.Serve, Offer: 1, Function: "counts", Epoch: epoch})
	return w
}

func (w queryWorker) answer(text string) {
	w.Receive(link.Message{Verb: link.Answer, ID: <-w.given, Body: text})
}

// startQuery returns a function that waits for the query's end.
func startQuery(t *testing.T, b *Board) func() (string, error) {
	var result string
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = b.Call(t.Context(), "counts", "wind")
	}()
	synctest.Wait()
	return func() (string, error) {
		<-done
		return result, err
	}
}

func TestAQueryOutlastsItsWorkerAndTheGapBetweenRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(config.Config{}, 0)
		first := offerQueries(b, 1)
		redirected := startQuery(t, b)
		id := <-first.given
		held := startQuery(t, b)
		first.Receive(link.Message{Verb: link.Redirect, ID: id, Function: "__a task of the run that has ended"})
		first.Close()
		late := startQuery(t, b)

		time.Sleep(queryPatience / 2)
		second := offerQueries(b, 2)
		for range 3 {
			second.answer("7")
		}
		for i, await := range []func() (string, error){redirected, held, late} {
			if result, err := await(); result != "7" {
				t.Errorf("query %d gave %q, %v", i, result, err)
			}
		}
	})
}

func TestAWorkerOfAnEarlierRunGetsNoQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(config.Config{}, 0)
		zombie, current, reconnected := offerQueries(b, 1), offerQueries(b, 2), offerQueries(b, 1)
		for range 6 {
			startQuery(t, b)
		}
		if len(zombie.given)+len(reconnected.given) > 0 || len(current.given) != 6 {
			t.Errorf("the current worker got %d of 6", len(current.given))
		}
		b.Close()
	})
}

func TestAQueryThatNobodyCanAnswerEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(config.Config{}, 0)
		w := offerQueries(b, 1)
		go func() {
			for id := range w.given {
				w.Receive(link.Message{Verb: link.Redirect, ID: id, Function: "__"})
			}
		}()
		defer close(w.given)
		expect := func(want error) {
			began := time.Now()
			_, err := b.Call(t.Context(), "counts", "wind")
			if waited := time.Since(began); !errors.Is(err, want) || waited != queryPatience {
				t.Errorf("got %v after %v", err, waited)
			}
		}
		expect(calls.ErrOverloaded)
		w.Close()
		expect(calls.ErrOverloaded)
		expectEnd(t, startCall(t.Context(), b, "counts", ""), calls.ErrOverloaded, 0)

		// The next gap is waited for as the first was.
		offerQueries(b, 2).Receive(link.Message{Verb: link.Withdraw, Offer: 1})
		expect(calls.ErrOverloaded)
		time.Sleep(queryMemory)
		expectEnd(t, startCall(t.Context(), b, "counts", ""), calls.ErrNotServed, 0)
	})
}

func TestWhatAKilledTopologyServedIsUnknownOnceItsLastWorkerSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(config.Config{}, 0)
		defer b.Close()
		leave := func(s *Session, function string) {
			s.Receive(link.Message{Verb: link.Withdraw, Offer: 1})
			s.Receive(link.Message{Verb: link.Retire, Function: function})
			s.Close()
		}
		lost, first, last := offerQueries(b, 1), offerQueries(b, 1), offerQueries(b, 1)
		lost.Close()
		leave(first.Session, "counts")
		answered := startCall(t.Context(), b, "counts", "")
		last.answer("")
		expectEnd(t, answered, nil, 0)
		leave(last.Session, "counts")
		expectEnd(t, startCall(t.Context(), b, "counts", ""), calls.ErrNotServed, 0)

		// This one is killed while it is paused for a rebalance.
		paused := attachWorker(b)
		paused.Receive(link.Message{Verb: link.Await, Function: "f"})
		leave(paused.Session, "f")
		expectEnd(t, startCall(t.Context(), b, "f", ""), calls.ErrNotServed, 0)
		if len(b.functions) != 0 {
			t.Errorf("the board keeps %d functions", len(b.functions))
		}
	})
}
