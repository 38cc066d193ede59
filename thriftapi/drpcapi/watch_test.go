package drpcapi

import (
	"bufio"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
)

// slowBoard answers a call of "f" with its arguments, after as long as they say.
func slowBoard() *board.Board {
	b := board.New(config.Config{}, 0)
	session := b.Attach("a worker", func(m link.Message) {
		if m.Verb == link.Call {
			delay, _ := time.ParseDuration(m.Body)
			time.AfterFunc(delay, func() { b.Answer(m.ID, m.Body) })
		}
	})
	session.Receive(link.Message{Verb: link.Serve, Offer: 1, Function: "f"})
	return b
}

func TestAFrozenServerFailsItsCallsAndIsAvoidedButASlowCallGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var serving sync.WaitGroup
		defer serving.Wait()
		client := NewClient(config.Config{"drpc.servers": []string{"first", "second"}})
		defer client.Close()
		service := ForCallers(slowBoard(), 1024)
		var isThawed atomic.Bool
		client.dial = func(_ context.Context, address string) (net.Conn, error) {
			near, far := net.Pipe()
			if isThawed.Load() || strings.HasPrefix(address, "first") {
				serving.Go(func() { _ = service.Converse(t.Context(), far, bufio.NewReader(far), nil) })
			}
			return near, nil
		}

		began := time.Now()
		_, err := client.Call(t.Context(), "f", "0s") // the second server's turn
		if waited := time.Since(began); err == nil || !strings.Contains(err.Error(), "no sign of life") || waited > 15*time.Second {
			t.Errorf("got %v after %v", err, waited)
		}
		for range 4 {
			if result, err := client.Call(t.Context(), "f", "5m"); result != "5m" {
				t.Errorf("a slow call gave %q, %v", result, err)
			}
		}

		isThawed.Store(true)
		time.Sleep(2 * maxSilence)
		first := client.inOrder()[0]
		if second := client.inOrder()[0]; first == second {
			t.Error("the servers do not take turns again")
		}
	})
}
