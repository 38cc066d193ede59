package worker

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/worker/internal/link"
	"github.com/galestream/gale/zkstate"
)

// A peer is another worker of the topology.
type peer struct {
	identity  handshake.Identity
	address   string
	executors []graph.Range
}

func newPeer(w zkstate.Worker) peer {
	return peer{handshake.IdentityOf(w.Executors, w.Generation), network.Address(w.Host, w.Port), w.Executors}
}

func (p peer) tasks() (ids []int) {
	for _, executor := range p.executors {
		ids = slices.AppendSeq(ids, executor.All())
	}
	return ids
}

// A mesh keeps a worker's links: outbound ones to the peers that it depends on, and inbound ones from those that
// depend on it. Its lock is never held while it calls the engine.
type mesh struct {
	engine *engine
	self   handshake.Identity
	secret []byte
	log    *slog.Logger
	dial   network.Dialer

	// needed has the components that a link must reach: see [mesh.attach].
	needed map[*flow.Component]bool
	// outbound belongs to the one goroutine that calls [mesh.follow] and [mesh.close].
	outbound map[handshake.Identity]*outbound
	// toSpout is, by task id, the inbound link on which a remote spout hears its verdicts.
	toSpout    []atomic.Pointer[link.Queue]
	allReached chan struct{}

	mu        sync.Mutex
	peers     map[handshake.Identity]peer
	inbound   map[handshake.Identity]*inbound
	sending   map[*link.Queue]bool
	congested map[int]bool
	// unreached has the needed tasks of other workers that have never answered.
	unreached map[int]bool
	// broken has the tasks whose link broke and is not back; the value says whether tuples went down with it.
	broken map[int]bool
}

func newMesh(self zkstate.Worker, secret []byte, log *slog.Logger) *mesh {
	return &mesh{
		self: newPeer(self).identity, secret: secret, log: log, dial: network.DialWatched,
		needed: map[*flow.Component]bool{}, outbound: map[handshake.Identity]*outbound{}, allReached: make(chan struct{}),
		inbound: map[handshake.Identity]*inbound{}, sending: map[*link.Queue]bool{}, congested: map[int]bool{},
		unreached: map[int]bool{}, broken: map[int]bool{},
	}
}

// attach works out what e's tasks depend on: the bolts that they feed; all that is downstream of a spout, from where
// its acks come; and the rest of their cycles, which must hear of congestion.
func (m *mesh) attach(e *engine) {
	m.dial = network.Secure(e.node, m.dial)
	m.engine, m.toSpout = e, make([]atomic.Pointer[link.Queue], len(e.byID))
	local := map[*flow.Component]bool{}
	for _, t := range e.tasks {
		local[t.component] = true
	}
	for _, other := range e.layout.Components {
		for c := range local {
			if c.Feeds(other) || c.SharesCycle(other) || c.Spout && e.layout.Shape.Reaches(c.ID, other.ID) {
				m.needed[other] = true
			}
		}
		for id := range other.Tasks.All() {
			if m.needed[other] && e.local(id) == nil {
				m.unreached[id] = true
			}
		}
	}
	if len(m.unreached) == 0 {
		close(m.allReached)
	}
}

// follow makes the links match an assignment's workers. The first call must precede the engine's start.
func (m *mesh) follow(workers []zkstate.Worker) {
	peers := map[handshake.Identity]peer{}
	for _, w := range workers {
		if p := newPeer(w); p.identity != m.self {
			peers[p.identity] = p
		}
	}
	m.mu.Lock()
	m.peers = peers
	for identity, in := range m.inbound {
		if _, current := peers[identity]; !current {
			in.cancel()
		}
	}
	m.mu.Unlock()

	for identity, out := range m.outbound {
		if peers[identity].address != out.peer.address {
			out.stop()
			delete(m.outbound, identity)
		}
	}
	for identity, p := range peers {
		tasks := slices.DeleteFunc(p.tasks(), func(id int) bool { return !m.needed[m.engine.layout.ComponentOf(id)] })
		if m.outbound[identity] == nil && len(tasks) > 0 {
			m.outbound[identity] = m.startOutbound(p, tasks)
		}
	}
}

// close ends the outbound links. The inbound ones end with [mesh.accept].
func (m *mesh) close() { m.follow(nil) }

func (m *mesh) reached() <-chan struct{} { return m.allReached }

// tell drops verdicts for a spout that has no link here: it fails those trees when its link comes back.
func (m *mesh) tell(v *flow.Verdicts) {
	if v.Spout < len(m.toSpout) {
		if queue := m.toSpout[v.Spout].Load(); queue != nil {
			queue.Tell(v)
		}
	}
}

func (m *mesh) announce(cycle int, congested bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.congested[cycle] = congested
	for queue := range m.sending {
		queue.Congested(cycle, congested)
	}
}
