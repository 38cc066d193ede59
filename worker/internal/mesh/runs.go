package mesh

import (
	"context"
	"net"
	"sync"

	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/zkstate"
)

// CoordinatorTask is the task whose worker coordinates a checkpointed topology.
const CoordinatorTask = 1

// Runs is the links of a checkpointed topology's worker: the coordinator's control links, and each run's data links.
type Runs struct {
	setup Setup
	self  handshake.Identity

	mu sync.Mutex
	// coordinator is the only worker whose control link is accepted. endControl ends the one that was accepted last.
	coordinator handshake.Identity
	endControl  context.CancelFunc
	// current is the only run whose data links are accepted.
	current *Run
}

// NewRuns makes a worker's links. They accept no peer until [Runs.Follow] or [Runs.Open].
func NewRuns(setup Setup) *Runs {
	return &Runs{setup: setup, self: newPeer(setup.Self).identity, endControl: func() {}}
}

// Follow learns from an assignment which worker coordinates, and hangs up on one that no longer does.
func (r *Runs) Follow(workers []zkstate.Worker) {
	var coordinator handshake.Identity
	for _, w := range workers {
		if identity := newPeer(w).identity; identity.FirstTask == CoordinatorTask {
			coordinator = identity
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if coordinator != r.coordinator {
		r.coordinator = coordinator
		r.endControl()
	}
}

// DialControl makes one attempt to open the coordinator's link to a worker.
func (r *Runs) DialControl(ctx context.Context, to zkstate.Worker) (net.Conn, error) {
	return r.setup.call(ctx, newPeer(to), handshake.Control)
}

// A Server has a connection that has proved the secret. It closes that, and returns, when ctx ends.
type Server = func(ctx context.Context, conn net.Conn)

// Accept serves those that dial listener until ctx ends, and then closes it.
func (r *Runs) Accept(ctx context.Context, listener net.Listener, serveSupervisor, serveCoordinator Server) {
	acceptAll(ctx, listener, r.setup.Log, func(conn net.Conn, handshakeEnded func()) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var serve Server
		err := handshake.Admit(ctx, conn, r.setup.Secret, func(caller handshake.Caller) bool {
			switch {
			case caller.To != r.self:
			case caller.IsSupervisor:
				serve = serveSupervisor
			case caller.Run != handshake.Control:
				serve = r.admitData(caller)
			case r.admitControl(caller.From, cancel):
				serve = serveCoordinator
			}
			return serve != nil
		})
		handshakeEnded()
		if err != nil {
			_ = conn.Close()
			r.setup.Log.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
		}
		// A link that broke just after it was admitted is served all the same, so that its end is noticed.
		if serve != nil {
			serve(ctx, conn)
		}
	})
}

func (r *Runs) admitControl(from handshake.Identity, end context.CancelFunc) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if from != r.coordinator {
		return false
	}
	r.endControl()
	r.endControl = end
	return true
}

// admitData returns nil unless the caller is a worker of the current run that has not called before.
func (r *Runs) admitData(caller handshake.Caller) Server {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.current
	if run == nil || run.number != caller.Run {
		return nil
	}
	from, isExpected := run.expected[caller.From]
	if !isExpected {
		return nil
	}
	delete(run.expected, caller.From)
	run.links.Add(1)
	return func(ctx context.Context, conn net.Conn) {
		defer run.links.Done()
		run.serveInbound(ctx, conn, from)
	}
}
