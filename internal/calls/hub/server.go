package hub

import (
	"context"
	"sync"

	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/network"
)

const (
	// outboxBytes bounds what waits to be sent to one server.
	outboxBytes = 64 << 20
	// rememberedEnds is how many ended calls are remembered at least, and half of how many at most.
	rememberedEnds = 4096
)

// A server is what a hub knows of one DRPC server, across all its links to it.
type server struct {
	hub  *Hub
	host string
	port int
	// send reports false if there is no room for the message. What is sent while the link is down waits for the next.
	send func(link.Message) bool
	// problem is why the link is down, or nil. It is under the hub's lock.
	problem error

	mu sync.Mutex
	// followed has the calls of whose end the server will tell.
	followed map[string]followedCall
	// ended and endedEarlier are the latest calls that have, so that their tuples which are still on the way cost no work.
	ended, endedEarlier map[string]bool
	// breakLink ends the current link, if there is one.
	breakLink context.CancelFunc
}

type followedCall struct {
	ctx context.Context
	end context.CancelFunc
	// isQuery says that the server repeats the call if the link breaks.
	isQuery bool
}

func (h *Hub) addServer(host string, port int) *server {
	s := &server{hub: h, host: host, port: port, followed: map[string]followedCall{}, ended: map[string]bool{}, breakLink: func() {}}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.servers = append(h.servers, s)
	return s
}

func (s *server) address() string { return network.Address(s.host, s.port) }

// sendOrBreak is for a message that must not go missing unnoticed. Both ends clean up after a broken link.
func (s *server) sendOrBreak(m link.Message) {
	if s.send(m) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.breakLink()
}

func (s *server) receive(m link.Message) {
	switch m.Verb {
	case link.Call:
		s.take(m)
	case link.Ended:
		s.noteEnded(m.ID)
	default:
	}
}

func (s *server) take(m link.Message) {
	s.hub.mu.Lock()
	o, isOffered := s.hub.offers[m.Offer]
	s.hub.mu.Unlock()
	ctx, _ := s.follow(m.ID, o.epoch != 0)
	call := &Call{Ticket: Ticket{s, m.ID}, Args: m.Body, ctx: ctx}
	if isOffered {
		o.handle(call)
	} else {
		call.Redirect("") // it crossed the withdrawal
	}
}

func (s *server) follow(id string, isQuery bool) (_ context.Context, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended[id] || s.endedEarlier[id] {
		ctx, end := context.WithCancel(context.Background())
		end()
		return ctx, false
	}
	call, isFollowed := s.followed[id]
	if !isFollowed {
		call.ctx, call.end = context.WithCancel(context.Background())
		call.isQuery = isQuery
		s.followed[id] = call
	}
	return call.ctx, !isFollowed
}

func (s *server) noteEnded(id string) {
	s.mu.Lock()
	if len(s.ended) >= rememberedEnds {
		s.ended, s.endedEarlier = map[string]bool{}, s.ended
	}
	s.ended[id] = true
	s.mu.Unlock()
	s.forget(id)
}

func (s *server) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call, isFollowed := s.followed[id]; isFollowed {
		call.end()
		delete(s.followed, id)
	}
}

// forgetAll ends the followed calls, of which no more news can come, and returns the ids of those that are not queries.
func (s *server) forgetAll() (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, call := range s.followed {
		call.end()
		if !call.isQuery {
			ids = append(ids, id)
		}
	}
	clear(s.followed)
	return ids
}
