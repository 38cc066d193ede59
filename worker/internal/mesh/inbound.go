package mesh

import (
	"context"
	"net"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/worker/internal/mesh/link"
)

// An inbound is a link that a peer dialled.
type inbound struct {
	peer   peer
	queue  *link.Queue
	cancel context.CancelFunc
	done   chan struct{}
}

// Accept serves those that dial listener until ctx ends, and then closes it. A supervisor's connection goes to
// serveSupervisor, once it has proved the secret.
func (m *Mesh) Accept(ctx context.Context, listener net.Listener, serveSupervisor func(context.Context, net.Conn)) {
	acceptAll(ctx, listener, m.setup.Log, func(conn net.Conn, handshakeEnded func()) {
		m.serve(ctx, conn, handshakeEnded, serveSupervisor)
	})
}

func (m *Mesh) serve(ctx context.Context, conn net.Conn, handshakeEnded func(), serveSupervisor func(context.Context, net.Conn)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	in := &inbound{queue: link.NewQueue(), cancel: cancel, done: make(chan struct{})}
	defer m.dismiss(in)

	var isSupervisor bool
	err := handshake.Admit(ctx, conn, m.setup.Secret, func(caller handshake.Caller) bool {
		isSupervisor = caller.IsSupervisor
		return caller.To == m.self && (isSupervisor || m.admit(caller.From, in))
	})
	handshakeEnded()
	switch {
	case err != nil:
		_ = conn.Close()
		m.setup.Log.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
	case isSupervisor:
		serveSupervisor(ctx, conn)
	default:
		r := &receiver{Mesh: m, back: in.queue, peersPressures: map[flow.CyclePressure]bool{}}
		err := link.Serve(ctx, conn, in.queue, r)
		m.setup.Log.Debug("a worker's link ended", "address", in.peer.address, "error", err)
		r.endPressures()
	}
}

// admit makes in the link from a peer, and reports whether that one is current. It first waits out any earlier link from
// that peer, so that tuples stay in order.
func (m *Mesh) admit(from handshake.Identity, in *inbound) bool {
	earlier, isCurrent := m.register(from, in)
	if earlier != nil {
		earlier.cancel()
		<-earlier.done
	}
	return isCurrent
}

func (m *Mesh) register(from handshake.Identity, in *inbound) (earlier *inbound, isCurrent bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier = m.inbound[from]
	p, isCurrent := m.peers[from]
	if isCurrent {
		in.peer, m.inbound[from] = p, in
		for _, id := range p.tasks() {
			m.toSpout[id].Store(in.queue)
		}
	}
	return earlier, isCurrent
}

func (m *Mesh) dismiss(in *inbound) {
	in.queue.End()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inbound[in.peer.identity] == in {
		delete(m.inbound, in.peer.identity)
	}
	close(in.done)
}

// A receiver passes one link's frames to the engine.
type receiver struct {
	*Mesh
	// back carries credit to the peer. Only an inbound link has one, and may bring events and word of pressure.
	back *link.Queue
	// peersPressures are those that the peer has announced, and not withdrawn.
	peersPressures map[flow.CyclePressure]bool
}

func (r *receiver) Event(e flow.Event) error {
	if r.back == nil {
		return flow.ErrMisaddressed
	}
	e.Origin = r.back
	return r.exchange.ReceiveEvent(e)
}

func (r *receiver) Credit(credit flow.Credit) error { return r.exchange.ReceiveCredit(credit) }

func (r *receiver) Reply(reply *track.Reply) error { return r.exchange.ReceiveReply(reply) }

func (r *receiver) Lost(task int) error {
	bolt := r.exchange.Layout.ComponentOf(task)
	if bolt == nil {
		return flow.ErrMisaddressed
	}
	r.engine.LinkRestored(bolt)
	return nil
}

func (r *receiver) Pressure(p flow.CyclePressure, isOn bool) error {
	switch {
	case r.back == nil || r.peersPressures[p] == isOn:
	case isOn:
		r.peersPressures[p] = true
		r.exchange.CountPressure(p, 1)
	default:
		delete(r.peersPressures, p)
		r.exchange.CountPressure(p, -1)
	}
	return nil
}

// endPressures forgets what a peer whose link has ended had announced, so that it cannot keep a gate shut.
func (r *receiver) endPressures() {
	for p := range r.peersPressures {
		r.exchange.CountPressure(p, -1)
	}
}
