package mesh

import (
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/mesh/link"
)

// dialPatience is how long a peer may be unreachable before the log says so, and how often it says so again.
const dialPatience = 5 * time.Second

// An outbound keeps one peer dialled.
type outbound struct {
	*Mesh
	peer peer
	// tasks are those of the peer that this worker depends on.
	tasks  []int
	cancel context.CancelFunc
	done   chan struct{}
}

func (m *Mesh) startOutbound(p peer, tasks []int) *outbound {
	ctx, cancel := context.WithCancel(context.Background())
	o := &outbound{Mesh: m, peer: p, tasks: tasks, cancel: cancel, done: make(chan struct{})}
	go o.run(ctx, o.reroute())
	return o
}

func (o *outbound) stop() {
	o.cancel()
	<-o.done
}

// run serves one connection after another, each with a queue of its own, until ctx ends.
func (o *outbound) run(ctx context.Context, queue *link.Queue) {
	defer close(o.done)
	for {
		conn := o.dial(ctx)
		if conn == nil {
			queue.End()
			return
		}
		// Telling of the loss now, and not when the link broke, lets the replays through.
		if restored := o.noteConnected(queue); len(restored) > 0 {
			o.engine.LinkRestored(restored...)
		}
		err := link.Serve(ctx, conn, queue, &receiver{Mesh: o.Mesh})
		o.noteBroken(queue)
		if ctx.Err() != nil {
			return
		}
		o.setup.Log.Warn("lost the link to a worker", "address", o.peer.address, "error", err)
		queue = o.reroute()
	}
}

// reroute gives the peer's tasks a new queue, and their senders fresh credit: one tuple each, until it connects.
func (o *outbound) reroute() *link.Queue {
	queue := link.NewQueue()
	for _, id := range o.tasks {
		if lostTuples := o.exchange.Connect(id, queue); lostTuples {
			o.mu.Lock()
			o.broken[id] = true
			o.mu.Unlock()
		}
	}
	return queue
}

// dial tries until the peer answers, or returns nil once ctx ends.
func (o *outbound) dial(ctx context.Context) net.Conn {
	delays := DialDelays()
	warned := time.Now()
	for {
		conn, err := o.setup.call(ctx, o.peer, 0)
		if err == nil {
			return conn
		}
		if wait.For(ctx, delays.NextBackOff()) != nil {
			return nil
		}
		if time.Since(warned) > dialPatience {
			warned = time.Now()
			o.setup.Log.Warn("cannot reach a worker", "address", o.peer.address, "error", err)
			own := o.exchange.Layout.ComponentOf(o.setup.Self.Executors[0].First)
			o.setup.Publish(own.ID, "cannot reach the worker at "+o.peer.address+": "+err.Error())
		}
	}
}

// noteConnected records that the link is up. It returns the bolts whose tasks had been cut off.
func (o *outbound) noteConnected(queue *link.Queue) (restored []*flow.Component) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.connected[queue] = true
	for p, isOn := range o.pressures {
		queue.Pressure(p, isOn)
	}

	wasWaiting := len(o.unreached) > 0
	lostTuples := map[*flow.Component]bool{}
	for _, id := range o.tasks {
		if lost, wasBroken := o.broken[id]; wasBroken {
			bolt := o.exchange.Layout.ComponentOf(id)
			lostTuples[bolt] = lostTuples[bolt] || lost
		}
		delete(o.broken, id)
		delete(o.unreached, id)
	}
	if wasWaiting && len(o.unreached) == 0 {
		close(o.allReached)
	}

	// Remote spouts see a lost worker for themselves, but not a cut between two others.
	for bolt, lost := range lostTuples {
		if !lost {
			continue
		}
		for _, in := range o.inbound {
			in.queue.Lost(bolt.Tasks.First)
		}
	}
	return slices.Collect(maps.Keys(lostTuples))
}

// noteBroken records that the link is down. Whether tuples went down with it shows when its tasks are rerouted.
func (o *outbound) noteBroken(queue *link.Queue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.connected, queue)
	for _, id := range o.tasks {
		o.broken[id] = false
	}
}
