package drpc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/thriftapi/drpcapi"
)

const (
	// spareConnections is how many more a port takes than there may be calls, for idle clients and for workers.
	spareConnections = 8192
	// stopGrace is how long the last replies have to leave.
	stopGrace = time.Second
)

// A daemon is a server while it runs.
type daemon struct {
	conf  config.Config
	log   *slog.Logger
	board *board.Board
	// callers says who may call a function.
	callers                access.Rule
	forCallers, forPollers drpcapi.Service
	links                  atomic.Int64
}

// A peer is an accepted connection, with whoever is behind it.
type peer struct {
	conn   net.Conn
	reader *bufio.Reader
	caller access.Caller
}

// accept serves each connection on its own goroutine until ctx ends, and waits for those. No connection is closed for
// being idle, since Storm's client keeps one for ever. TCP's keep-alive finds those whose machine has gone.
func (d *daemon) accept(ctx context.Context, listener net.Listener, serve func(context.Context, peer) error) error {
	var conversations sync.WaitGroup
	defer conversations.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var open atomic.Int64
	limit := int64(config.DRPCMaxCalls.Get(d.conf) + spareConnections)
	return network.AcceptAll(ctx, listener, d.log, func(conn net.Conn) {
		if open.Load() >= limit {
			d.log.Warn("refused a connection, since too many are open", "peer", conn.RemoteAddr(), "limit", limit)
			_ = conn.Close()
			return
		}
		open.Add(1)
		conversations.Go(func() {
			defer open.Add(-1)
			d.converse(ctx, conn, serve)
		})
	})
}

func (d *daemon) converse(ctx context.Context, conn net.Conn, serve func(context.Context, peer) error) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(stopGrace)) })()
	caller, err := access.Identify(ctx, conn, d.conf)
	if err == nil {
		err = serve(ctx, peer{conn, bufio.NewReader(conn), caller()})
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		d.log.Warn("closed a connection", "peer", conn.RemoteAddr(), "error", err)
	}
}

func (d *daemon) serveCaller(ctx context.Context, p peer) error {
	return d.forCallers.Converse(ctx, p.conn, p.reader, p.caller.Check(d.callers, "calling a DRPC function"))
}

// serveWorker tells Gale's workers from Storm's pollers by their first bytes.
func (d *daemon) serveWorker(ctx context.Context, p peer) error {
	denial := p.caller.Check(access.Admins, "serving a DRPC function")
	first, err := p.reader.Peek(len(link.Greeting))
	if err != nil {
		return err
	}
	if string(first) != link.Greeting {
		return d.forPollers.Converse(ctx, p.conn, p.reader, denial)
	}
	// A worker sends no more until it has the reply, so the reader holds only the greeting.
	if err := errors.Join(denial, link.Reply(p.conn, denial)); err != nil {
		return err
	}
	return d.serveLink(ctx, p.conn)
}

func (d *daemon) serveLink(ctx context.Context, conn net.Conn) error {
	d.links.Add(1)
	defer d.links.Add(-1)
	ctx, breakLink := context.WithCancelCause(ctx)
	defer breakLink(nil)
	outbox := link.NewOutbox(board.OutboxBytes)
	session := d.board.Attach(conn.RemoteAddr().String(), func(m link.Message) {
		if !outbox.Put(m) {
			breakLink(errors.New("the worker does not keep up with its link"))
		}
	})
	defer session.Close()
	return link.Run(ctx, conn, outbox, session.Receive)
}
