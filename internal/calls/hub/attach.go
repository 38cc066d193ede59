package hub

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/wait"
)

const (
	// localHost is in the return-info of local mode's calls, with port 0.
	localHost = "local"
	// maxRedialPause is well within the time for which a new server waits for its workers.
	maxRedialPause = 500 * time.Millisecond
)

var (
	errNotYetDialled = errors.New("it has not been dialled yet")
	errLinkLost      = errors.New("a worker that had part of the call lost its link to the DRPC server")
)

// attachLocal serves the board of a local cluster.
func (h *Hub) attachLocal(ctx context.Context, conf config.Config) {
	local := h.local.Board(func() calls.Caller { return board.New(conf, 0) }).(*board.Board)
	inbox := link.NewOutbox(board.OutboxBytes)
	session := local.Attach("this process", func(m link.Message) { inbox.Put(m) })
	s := h.addServer(localHost, 0)
	s.send = func(m link.Message) bool {
		session.Receive(m)
		return true
	}
	h.running.Go(func() {
		defer s.forgetAll()
		defer session.Close()
		for {
			select {
			case <-inbox.Ready():
				for _, m := range inbox.Take() {
					s.receive(m)
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

// attachRemote keeps a link to a server until ctx ends. Each server has its own goroutine, so one that is down holds up no other.
func (h *Hub) attachRemote(ctx context.Context, conf config.Config, host string) {
	outbox := link.NewOutbox(outboxBytes)
	s := h.addServer(host, config.DRPCInvocationsPort.Get(conf))
	s.send, s.problem = outbox.Put, errNotYetDialled
	dial := network.Secure(conf, network.Dial)
	h.running.Go(func() {
		pauses := backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, MaxInterval: maxRedialPause}
		for {
			conn, err := s.connect(ctx, dial)
			if err == nil {
				pauses.Reset()
				err = s.converse(ctx, conn, outbox)
			}
			s.noteDown(ctx, err)
			if wait.For(ctx, pauses.NextBackOff()) != nil {
				return
			}
		}
	})
}

func (s *server) connect(ctx context.Context, dial network.Dialer) (net.Conn, error) {
	conn, err := dial(ctx, s.address())
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := link.Open(conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *server) converse(ctx context.Context, conn net.Conn, outbox *link.Outbox) error {
	ctx, breakLink := context.WithCancel(ctx)
	defer breakLink()
	s.mu.Lock()
	s.breakLink = breakLink
	s.mu.Unlock()
	s.noteUp(outbox)
	return link.Run(ctx, conn, outbox, s.receive)
}

// noteUp tells a new link of the offers as they are now, in place of any older news of them that is still queued.
func (s *server) noteUp(outbox *link.Outbox) {
	h := s.hub
	h.log.Info("connected to a DRPC server", "address", s.address())
	h.mu.Lock()
	defer h.mu.Unlock()
	s.problem = nil
	for _, m := range outbox.Take() {
		if m.Verb != link.Serve && m.Verb != link.Withdraw {
			s.sendOrBreak(m)
		}
	}
	for number, o := range h.offers {
		s.sendOrBreak(link.Message{Verb: link.Serve, Offer: number, Function: o.function, Epoch: o.epoch})
	}
}

// noteDown gives up the calls that were followed. If the server lives on, the next link tells it so. It says nothing
// of queries, which the server repeats.
func (s *server) noteDown(ctx context.Context, cause error) {
	h := s.hub
	h.mu.Lock()
	isNews := s.problem == nil || errors.Is(s.problem, errNotYetDialled)
	s.problem = cause
	h.mu.Unlock()
	for _, id := range s.forgetAll() {
		Ticket{s, id}.Fail(errLinkLost)
	}
	if isNews && ctx.Err() == nil {
		h.log.Warn("cannot reach a DRPC server, and will keep trying: run `storm drpc` there, or correct drpc.servers",
			"address", s.address(), "error", cause)
	}
}
