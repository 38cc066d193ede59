package worker

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/worker/internal/link"
)

// maxHandshakes limits the connections that have not yet proved themselves. More wait in the listener's backlog.
const maxHandshakes = 1024

// An inbound is a link that a peer dialled.
type inbound struct {
	peer   peer
	queue  *link.Queue
	cancel context.CancelFunc
	done   chan struct{}
}

// accept serves the peers that dial listener until ctx ends, and then closes it.
func (m *mesh) accept(ctx context.Context, listener net.Listener) {
	var links sync.WaitGroup
	defer links.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		handshakes <- struct{}{}
		conn, err := listener.Accept()
		if err == nil {
			links.Go(func() { m.serveInbound(ctx, conn, func() { <-handshakes }) })
			continue
		}
		<-handshakes
		if !sleep(ctx, 100*time.Millisecond) {
			return
		}
		m.log.Warn("cannot accept a link", "error", err)
	}
}

func (m *mesh) serveInbound(ctx context.Context, conn net.Conn, introduced func()) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	in := &inbound{queue: link.NewQueue(), cancel: cancel, done: make(chan struct{})}
	defer m.dismiss(in)
	var isSupervisor bool
	err := handshake.Admit(ctx, conn, m.secret, func(from, to handshake.Identity) bool {
		isSupervisor = from == handshake.Supervisor
		return to == m.self && (isSupervisor || m.admit(from, in))
	})
	introduced()
	if err != nil {
		_ = conn.Close()
		m.log.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
		return
	}
	if isSupervisor {
		m.engine.answer(ctx, conn)
		return
	}
	r := &receiver{engine: m.engine, origin: in.queue, congested: map[int]bool{}}
	err = link.Serve(ctx, conn, in.queue, r)
	m.log.Debug("a worker's link ended", "address", in.peer.address, "error", err)
	for cycle := range r.congested {
		_ = r.Congested(cycle, false)
	}
}

// admit makes in the link from a current peer. It first waits out any earlier one, so that tuples stay in order.
func (m *mesh) admit(from handshake.Identity, in *inbound) bool {
	m.mu.Lock()
	p, current := m.peers[from]
	earlier := m.inbound[from]
	if current {
		in.peer, m.inbound[from] = p, in
		for _, id := range p.tasks() {
			m.toSpout[id].Store(in.queue)
		}
	}
	m.mu.Unlock()
	if earlier != nil {
		earlier.cancel()
		<-earlier.done
	}
	return current
}

func (m *mesh) dismiss(in *inbound) {
	in.queue.End()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inbound[in.peer.identity] == in {
		delete(m.inbound, in.peer.identity)
	}
	close(in.done)
}

var errMisaddressed = errors.New("it is not for a task of this worker")

// A receiver passes one link's frames to the engine. Only an inbound link has an origin, and may carry batches.
type receiver struct {
	engine    *engine
	origin    *link.Queue
	congested map[int]bool
}

func (r *receiver) Batch(batch flow.Batch) error {
	t := r.engine.local(batch.To)
	if t == nil || r.origin == nil {
		return errMisaddressed
	}
	if err := r.engine.layout.Check(batch); err != nil {
		return err
	}
	batch.Origin = r.origin
	t.inbox.Push(batch)
	return nil
}

func (r *receiver) Credit(credit flow.Credit) error {
	t := r.engine.local(credit.From)
	if t == nil {
		return errMisaddressed
	}
	t.outbox.Grant(credit)
	return nil
}

func (r *receiver) Verdicts(v *flow.Verdicts) error {
	t := r.engine.local(v.Spout)
	if t == nil || !t.component.Spout {
		return errMisaddressed
	}
	t.outbox.Hear(v)
	return nil
}

func (r *receiver) Lost(task int) error {
	component := r.engine.layout.ComponentOf(task)
	if component == nil {
		return errMisaddressed
	}
	r.engine.failUpstream(component)
	return nil
}

func (r *receiver) Congested(cycle int, congested bool) error {
	gate := r.engine.gates[cycle]
	if gate == nil || r.origin == nil || r.congested[cycle] == congested {
		return nil
	}
	if r.congested[cycle] = congested; congested {
		gate.AddRemote(1)
	} else {
		gate.AddRemote(-1)
	}
	return nil
}
