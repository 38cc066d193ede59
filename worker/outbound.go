package worker

import (
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/worker/internal/link"
)

// dialPatience is how long a peer may be unreachable before the log says so, and how often it says so again.
const dialPatience = 5 * time.Second

// An outbound keeps one peer dialled.
type outbound struct {
	*mesh
	peer peer
	// tasks are those of the peer that this worker depends on.
	tasks  []int
	cancel context.CancelFunc
	done   chan struct{}
}

func (m *mesh) startOutbound(p peer, tasks []int) *outbound {
	ctx, cancel := context.WithCancel(context.Background())
	o := &outbound{mesh: m, peer: p, tasks: tasks, cancel: cancel, done: make(chan struct{})}
	go o.run(ctx, o.reroute())
	return o
}

func (o *outbound) stop() {
	o.cancel()
	<-o.done
}

func (o *outbound) run(ctx context.Context, queue *link.Queue) {
	defer close(o.done)
	for ; ; queue = o.reroute() {
		conn := o.connect(ctx)
		if conn == nil {
			queue.End()
			return
		}
		o.opened(queue)
		err := link.Serve(ctx, conn, queue, &receiver{engine: o.engine})
		o.closed(queue)
		if ctx.Err() != nil {
			return
		}
		o.log.Warn("lost the link to a worker", "address", o.peer.address, "error", err)
	}
}

// reroute gives the peer's tasks a new queue, and their senders fresh credit: one tuple each, until it connects.
func (o *outbound) reroute() *link.Queue {
	queue := link.NewQueue()
	for _, id := range o.tasks {
		if o.engine.connect(id, queue) {
			o.mu.Lock()
			o.broken[id] = true
			o.mu.Unlock()
		}
	}
	return queue
}

// connect dials until the peer answers, or returns nil once ctx ends.
func (o *outbound) connect(ctx context.Context) net.Conn {
	delays := backoff.ExponentialBackOff{InitialInterval: 2 * time.Millisecond, Multiplier: 1.3, MaxInterval: 200 * time.Millisecond}
	for warned := time.Now(); ; {
		conn, err := o.dial(ctx, o.peer.address)
		if err == nil {
			if err = handshake.Introduce(ctx, conn, o.secret, o.self, o.peer.identity); err == nil {
				return conn
			}
			_ = conn.Close()
		}
		if !sleep(ctx, delays.NextBackOff()) {
			return nil
		}
		if time.Since(warned) > dialPatience {
			warned = time.Now()
			o.log.Warn("cannot reach a worker", "address", o.peer.address, "error", err)
			o.engine.publish(o.engine.tasks[0].component.ID, "cannot reach the worker at "+o.peer.address+": "+err.Error())
		}
	}
}

// opened has the spouts fail what may have been lost since the tasks were last reached. Doing so now, and not when
// the link broke, lets the replays through.
func (o *outbound) opened(queue *link.Queue) {
	recovered, dropped := map[*flow.Component]bool{}, map[*flow.Component]bool{}
	o.mu.Lock()
	o.sending[queue] = true
	for cycle, congested := range o.congested {
		queue.Congested(cycle, congested)
	}
	for _, id := range o.tasks {
		if lostTuples, broken := o.broken[id]; broken {
			component := o.engine.layout.ComponentOf(id)
			recovered[component] = true
			dropped[component] = dropped[component] || lostTuples
			delete(o.broken, id)
		}
		if o.unreached[id] {
			if delete(o.unreached, id); len(o.unreached) == 0 {
				close(o.allReached)
			}
		}
	}
	// Remote spouts see a lost worker for themselves, but not a cut between two others.
	for component, lostTuples := range dropped {
		for _, in := range o.inbound {
			if lostTuples {
				in.queue.Lost(component.Tasks.First)
			}
		}
	}
	o.mu.Unlock()
	o.engine.failUpstream(slices.Collect(maps.Keys(recovered))...)
}

func (o *outbound) closed(queue *link.Queue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.sending, queue)
	for _, id := range o.tasks {
		o.broken[id] = false
	}
}
