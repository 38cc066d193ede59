package hub

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/galestream/gale/internal/calls/link"
)

func TestABrokenLinkFailsCallsButLeavesQueriesToBeRepeated(t *testing.T) {
	h := &Hub{log: slog.New(slog.DiscardHandler), offers: map[int]offer{}}
	h.Serve("function", func(*Call) {})
	h.ServeQueries("state", 1, func(*Call) {})
	outbox := link.NewOutbox(outboxBytes)
	s := h.addServer("server", 1)
	s.send = outbox.Put
	s.receive(link.Message{Verb: link.Call, ID: "call", Offer: 1})
	s.receive(link.Message{Verb: link.Call, ID: "query", Offer: 2})

	s.noteDown(t.Context(), errors.New("the link broke"))
	// The next link carries these, and a server ends whichever call they name.
	queued := outbox.Take()
	if len(queued) != 1 || queued[0].Verb != link.Fail || queued[0].ID != "call" {
		t.Errorf("the server will be told %+v", queued)
	}
}
