package mesh

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/handshake"
	"github.com/galestream/gale/worker/internal/mesh/link"
	"github.com/galestream/gale/zkstate"
)

// A Run is one run's data links. Each is dialled once: a second connection would hide lost batches from the next barrier.
type Run struct {
	runs     *Runs
	number   int64
	exchange *flow.Exchange
	peers    []peer
	broken   func(error)

	ctx    context.Context
	cancel context.CancelFunc
	links  sync.WaitGroup
	// expected has the peers that have not dialled yet. The lock of runs guards it.
	expected map[handshake.Identity]peer
}

// Open accepts the data links of a run of the given workers. The run before it must have been closed. Broken is told of
// each link that breaks or cannot be made, and must not block.
func (r *Runs) Open(number int64, workers []zkstate.Worker, exchange *flow.Exchange, broken func(error)) *Run {
	run := &Run{runs: r, number: number, exchange: exchange, broken: broken, expected: map[handshake.Identity]peer{}}
	run.ctx, run.cancel = context.WithCancel(context.Background())
	for _, w := range workers {
		if p := newPeer(w); p.identity != r.self {
			run.peers, run.expected[p.identity] = append(run.peers, p), p
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = run
	return run
}

// Dial connects the exchange to the remote tasks that this worker feeds, without waiting for an answer. Every worker
// must have opened the run.
func (r *Run) Dial() {
	layout := r.exchange.Layout
	fed := map[*flow.Component]bool{}
	for _, executor := range r.runs.setup.Self.Executors {
		for _, bolt := range layout.ComponentOf(executor.First).Subscribers {
			fed[bolt] = true
		}
	}
	for _, p := range r.peers {
		tasks := slices.DeleteFunc(p.tasks(), func(id int) bool { return !fed[layout.ComponentOf(id)] })
		if len(tasks) == 0 {
			continue
		}
		queue := link.NewQueue()
		for _, id := range tasks {
			r.exchange.Connect(id, queue)
		}
		r.links.Go(func() { r.serveOutbound(p, queue) })
	}
}

// Close ends the links. Once it returns, none of them delivers anything.
func (r *Run) Close() {
	r.runs.mu.Lock()
	r.runs.current = nil
	r.runs.mu.Unlock()
	r.cancel()
	r.links.Wait()
}

func (r *Run) serveOutbound(to peer, queue *link.Queue) {
	defer queue.End()
	conn, err := r.runs.setup.call(r.ctx, to, r.number)
	if err != nil {
		r.report(fmt.Errorf("%s cannot reach the worker at %s: %w", r.address(), to.address, err))
		return
	}
	err = link.Serve(r.ctx, conn, queue, runReceiver{exchange: r.exchange})
	r.report(fmt.Errorf("the link from %s to %s broke: %w", r.address(), to.address, err))
}

func (r *Run) serveInbound(ctx context.Context, conn net.Conn, from peer) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	back := link.NewQueue()
	err := link.Serve(r.ctx, conn, back, runReceiver{exchange: r.exchange, back: back})
	r.report(fmt.Errorf("the link from %s to %s broke: %w", from.address, r.address(), err))
}

func (r *Run) address() string { return newPeer(r.runs.setup.Self).address }

func (r *Run) report(err error) {
	if r.ctx.Err() == nil {
		r.broken(err)
	}
}

// A runReceiver passes one link's frames to the exchange. A run has neither trees nor cycles, so it has no frames for them.
type runReceiver struct {
	exchange *flow.Exchange
	// back carries credit to the peer. Only an inbound link has one, and may bring events.
	back *link.Queue
}

func (r runReceiver) Event(e flow.Event) error {
	if r.back == nil {
		return flow.ErrMisaddressed
	}
	e.Origin = r.back
	return r.exchange.ReceiveEvent(e)
}

func (r runReceiver) Credit(credit flow.Credit) error { return r.exchange.ReceiveCredit(credit) }

func (runReceiver) Reply(*track.Reply) error                { return flow.ErrMisaddressed }
func (runReceiver) Lost(int) error                          { return flow.ErrMisaddressed }
func (runReceiver) Pressure(flow.CyclePressure, bool) error { return flow.ErrMisaddressed }
