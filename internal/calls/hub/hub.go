// Package hub is a worker's end of DRPC. It keeps a link to every server, takes calls from them, and sends results back.
// In local mode its one server is a board in the same process.
package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
)

// A Hub is safe for concurrent use, and none of its methods but Close waits.
type Hub struct {
	log     *slog.Logger
	local   *calls.Local
	servers []*server
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu guards the offers, and the order in which the servers hear of them.
	mu        sync.Mutex
	offers    map[int]offer
	lastOffer int
}

type offer struct {
	function string
	// epoch is 0 unless the offer is of queries.
	epoch  int64
	handle func(*Call)
}

type sharedKey struct{}

// Of returns the hub of the worker whose task was given ctx. It is closed after the worker's last task.
func Of(ctx context.Context) (*Hub, error) {
	task := program.TaskFrom(ctx)
	if task == nil {
		return nil, errors.New("DRPC needs the context that a component's method was given")
	}
	around := task.Surroundings()
	shared, err := around.Shared.Get(ctx, sharedKey{}, func(context.Context) (any, func() error, error) {
		h := Open(around.Node, around.Layout.ComponentOf(around.ID).Config, around.LocalCalls, around.Log)
		return h, h.Close, nil
	})
	if err != nil {
		return nil, err
	}
	return shared.(*Hub), nil
}

// Open starts a hub, which connects in the background. Local is nil on a cluster.
func Open(node, topology config.Config, local *calls.Local, log *slog.Logger) *Hub {
	ctx, stop := context.WithCancel(context.Background())
	h := &Hub{log: log, local: local, stop: stop, offers: map[int]offer{}}
	conf := config.WithDRPCServers(node, topology)
	if local != nil {
		h.attachLocal(ctx, conf)
	}
	if local == nil || config.DRPCAttach.Get(topology) {
		for _, host := range config.DRPCServers(conf) {
			h.attachRemote(ctx, conf, host)
		}
	}
	return h
}

// Close ends the links. The servers then fail the calls that this worker still holds.
func (h *Hub) Close() error {
	h.stop()
	h.running.Wait()
	return nil
}

// Serve offers to take calls of a function, until stop is called. Calls that have been taken by then go on.
//
// Handle is called on a link's goroutine, so it must not block. It may be called once more just after stop.
func (h *Hub) Serve(function string, handle func(*Call)) (stop func()) {
	return h.serve(offer{function: function, handle: handle})
}

func (h *Hub) serve(o offer) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastOffer++
	number := h.lastOffer
	h.offers[number] = o
	h.tellConnected(link.Message{Verb: link.Serve, Offer: number, Function: o.function, Epoch: o.epoch})
	if h.local != nil {
		h.local.Settle(o.function)
	}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.offers, number)
		h.tellConnected(link.Message{Verb: link.Withdraw, Offer: number})
	}
}

// Await comes before the end of an offer that another will soon follow. The servers then keep the function's calls for a while.
func (h *Hub) Await(function string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tellConnected(link.Message{Verb: link.Await, Function: function})
}

// Retire comes after the last offer of a function whose topology will not serve it again. The servers then call it unknown,
// where they would have called it unavailable.
func (h *Hub) Retire(function string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tellConnected(link.Message{Verb: link.Retire, Function: function})
}

// tellConnected passes over the other servers, which hear of all the offers when they connect.
func (h *Hub) tellConnected(m link.Message) {
	for _, s := range h.servers {
		if s.problem == nil {
			s.sendOrBreak(m)
		}
	}
}

// Problem says which servers cannot be reached and why, or returns nil.
func (h *Hub) Problem() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var problems []error
	for _, s := range h.servers {
		if s.problem != nil && !errors.Is(s.problem, errNotYetDialled) {
			problems = append(problems, fmt.Errorf("the DRPC server at %s cannot be reached: %w", s.address(), s.problem))
		}
	}
	return errors.Join(problems...)
}

// Find returns a ticket for the call that a tuple's return-info names. It dials nothing: the server must be one of the hub's.
func (h *Hub) Find(returnInfo string) (Ticket, error) {
	info, err := parseReturnInfo(returnInfo)
	if err != nil {
		return Ticket{}, err
	}
	for _, s := range h.servers {
		if s.host == info.Host && s.port == info.Port {
			return Ticket{s, info.ID}, nil
		}
	}
	return Ticket{}, fmt.Errorf("the call came from the DRPC server %.200q on port %d, which this worker does not know: "+
		"give every supervisor the same drpc.servers and drpc.invocations.port", info.Host, info.Port)
}
