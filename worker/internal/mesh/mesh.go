// Package mesh keeps a worker's links to the other workers of its topology. It dials the peers that the worker depends
// on, accepts those that depend on it, and says what may have been lost when a link is back. A checkpointed
// topology has [Runs] instead, whose links last for one run. Package link has the wire.
package mesh

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/worker/internal/mesh/link"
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

// Setup is what a mesh knows of its own worker.
type Setup struct {
	Self   zkstate.Worker
	Secret []byte
	Dial   network.Dialer
	Log    *slog.Logger
	// Publish stores an error under a component's name. It never blocks.
	Publish func(component, text string)
}

// An Engine runs the tasks that a mesh links. The mesh never holds its own lock while it calls it.
type Engine interface {
	Exchange() *flow.Exchange
	// LinkRestored says that tuples for the bolts may have been lost, and that the way to them is open again.
	LinkRestored(bolts ...*flow.Component)
}

// A Mesh is one worker's links.
type Mesh struct {
	setup    Setup
	self     handshake.Identity
	engine   Engine
	exchange *flow.Exchange

	// needed has the components whose remote tasks this worker must have a link to.
	needed map[string]bool
	// outbound belongs to the one goroutine that calls [Mesh.Follow] and [Mesh.Close].
	outbound map[handshake.Identity]*outbound
	// toSpout is, by task id, the inbound link that carries replies to a remote spout.
	toSpout    []atomic.Pointer[link.Queue]
	allReached chan struct{}

	mu      sync.Mutex
	peers   map[handshake.Identity]peer
	inbound map[handshake.Identity]*inbound
	// connected has the queues of the outbound links that are up.
	connected map[*link.Queue]bool
	// pressures are as this worker last announced them.
	pressures map[flow.CyclePressure]bool
	// unreached has the needed tasks of other workers that have never answered.
	unreached map[int]bool
	// broken has the tasks whose link broke and is not back; the value says whether tuples went down with it.
	broken map[int]bool
}

// New makes a mesh, which is the Remote of the engine that is then given to [Mesh.Attach].
func New(setup Setup) *Mesh {
	return &Mesh{
		setup: setup, self: newPeer(setup.Self).identity, allReached: make(chan struct{}),
		outbound: map[handshake.Identity]*outbound{}, inbound: map[handshake.Identity]*inbound{},
		connected: map[*link.Queue]bool{}, pressures: map[flow.CyclePressure]bool{}, unreached: map[int]bool{}, broken: map[int]bool{},
	}
}

// Attach gives the mesh its engine. [Mesh.Follow] must come next, and only then may the engine start.
func (m *Mesh) Attach(engine Engine) {
	m.engine, m.exchange = engine, engine.Exchange()
	layout := m.exchange.Layout
	m.toSpout = make([]atomic.Pointer[link.Queue], layout.LastTask()+1)
	m.needed = neededBy(m.setup.Self.Executors, layout)
	for component := range m.needed {
		for id := range layout.Component(component).Tasks.All() {
			if !m.exchange.IsLocal(id) {
				m.unreached[id] = true
			}
		}
	}
	if len(m.unreached) == 0 {
		close(m.allReached)
	}
}

// neededBy returns the components that executors depend on: the bolts that they feed; all that is downstream of a spout,
// from where its acks come; and the rest of their cycles, which must hear of pressure.
func neededBy(executors []graph.Range, layout *flow.Layout) map[string]bool {
	local, cycles := map[*flow.Component]bool{}, map[int]bool{}
	var spouts []string
	for _, executor := range executors {
		c := layout.ComponentOf(executor.First)
		if c.Spout && !local[c] {
			spouts = append(spouts, c.ID)
		}
		local[c], cycles[c.Cycle] = true, true
	}
	needed := layout.Paths.Downstream(spouts...)
	for c := range local {
		for _, bolt := range c.Subscribers {
			needed[bolt.ID] = true
		}
	}
	for id, cycle := range layout.Paths.Cycle {
		if cycles[cycle] {
			needed[id] = true
		}
	}
	return needed
}

// Follow makes the links match an assignment's workers.
func (m *Mesh) Follow(workers []zkstate.Worker) {
	peers := map[handshake.Identity]peer{}
	for _, w := range workers {
		if p := newPeer(w); p.identity != m.self {
			peers[p.identity] = p
		}
	}
	m.acceptOnly(peers)
	for identity, out := range m.outbound {
		if peers[identity].address != out.peer.address {
			out.stop()
			delete(m.outbound, identity)
		}
	}
	for identity, p := range peers {
		tasks := slices.DeleteFunc(p.tasks(), func(id int) bool { return !m.needed[m.exchange.Layout.ComponentOf(id).ID] })
		if m.outbound[identity] == nil && len(tasks) > 0 {
			m.outbound[identity] = m.startOutbound(p, tasks)
		}
	}
}

// acceptOnly ends the inbound links of all but peers, and refuses those from now on.
func (m *Mesh) acceptOnly(peers map[handshake.Identity]peer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peers = peers
	for identity, in := range m.inbound {
		if _, isCurrent := peers[identity]; !isCurrent {
			in.cancel()
		}
	}
}

// Close ends the outbound links. The inbound ones end with [Mesh.Accept].
func (m *Mesh) Close() { m.Follow(nil) }

// Reached is closed once every worker that this one depends on has answered.
func (m *Mesh) Reached() <-chan struct{} { return m.allReached }

// Reply drops what is for a spout that has no link here: that one fails those trees when its link comes back.
func (m *Mesh) Reply(reply *track.Reply) {
	if reply.Spout >= len(m.toSpout) {
		return
	}
	if queue := m.toSpout[reply.Spout].Load(); queue != nil {
		queue.Reply(reply)
	}
}

// Pressure tells the peers whether this worker's part of a cycle has a pressure, now and whenever a link comes up.
func (m *Mesh) Pressure(p flow.CyclePressure, isOn bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pressures[p] = isOn
	for queue := range m.connected {
		queue.Pressure(p, isOn)
	}
}
