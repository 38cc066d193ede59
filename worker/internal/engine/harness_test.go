package engine

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/zkstate"
)

// A rig runs a topology's workers in this process, with real links between them and no daemon.
type rig struct {
	tb    testing.TB
	plan  *program.Plan
	conf  config.Config
	log   *slog.Logger
	slots []zkstate.Worker
	// simulated rigs run in a synctest bubble, where links are pipes and time is not real.
	simulated bool

	mu      sync.Mutex
	workers map[int]*rigWorker
	conns   map[[2]int][]net.Conn // by the dialler's slot, and the listener's
	errors  map[string][]string
}

type rigWorker struct {
	engine   *Engine
	mesh     *mesh.Mesh
	listener net.Listener
	stop     func() error
}

// onWorker is a component's setting that pins it to a worker. The executors of the others are dealt in turn.
const onWorker = "test.worker"

func newRig(tb testing.TB, build func(b *topology.Builder)) *rig {
	tb.Helper()
	definition := topology.Define("test", func(b *topology.Builder, _ struct{}) error { build(b); return nil })
	plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
	if err == nil {
		err = graph.Validate(plan.Graph, plan.Defaults)
	}
	if err != nil {
		tb.Fatal(err)
	}
	r := &rig{
		tb: tb, plan: plan, conf: plan.Defaults, log: slog.New(slog.DiscardHandler),
		workers: map[int]*rigWorker{}, conns: map[[2]int][]net.Conn{}, errors: map[string][]string{},
	}
	for slot := range config.Workers.Get(r.conf) {
		r.slots = append(r.slots, zkstate.Worker{Host: "127.0.0.1", Port: slot, Generation: 1})
	}
	tasks, dealt := plan.Graph.Tasks(r.conf), 0
	for _, c := range plan.Graph.Components {
		for _, executor := range tasks[c.ID].Split(c.Parallelism) {
			slot, pinned := c.Config[onWorker].(int)
			if !pinned {
				slot, dealt = dealt%len(r.slots), dealt+1
			}
			r.slots[slot].Executors = append(r.slots[slot].Executors, executor)
		}
	}
	return r
}

// run starts a topology on real time and loopback TCP.
func run(tb testing.TB, build func(b *topology.Builder)) *rig {
	tb.Helper()
	return newRig(tb, build).startAll()
}

// simulate starts a topology inside a synctest bubble.
func simulate(t *testing.T, build func(b *topology.Builder)) *rig {
	t.Helper()
	r := newRig(t, build)
	r.simulated = true
	return r.startAll()
}

// inOneAndTwoWorkers runs test in a bubble twice. Its last component should be pinned to worker workers-1.
func inOneAndTwoWorkers(t *testing.T, test func(t *testing.T, workers int)) {
	for workers := 1; workers <= 2; workers++ {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, workers) })
		})
	}
}

func (r *rig) startAll() *rig {
	for slot := range r.slots {
		r.start(slot)
	}
	r.setActive(true)
	return r
}

func (r *rig) start(slot int) {
	m := mesh.New(mesh.Setup{
		Self: r.slots[slot], Secret: []byte("secret"), Log: r.log, Publish: r.publish,
		Dial: func(ctx context.Context, address string) (net.Conn, error) { return r.dial(ctx, slot, address) },
	})
	e := New(Setup{
		Plan: r.plan, Graph: r.plan.Graph, Config: r.conf, Executors: r.slots[slot].Executors, Remote: m, Log: r.log,
		Grace: 5 * time.Second, Publish: r.publish,
	})
	m.Attach(e)
	m.Follow(r.slots)
	e.Start()

	w := &rigWorker{engine: e, mesh: m, listener: r.listen()}
	ctx, cancel := context.WithCancel(context.Background())
	var accepting sync.WaitGroup
	accepting.Go(func() { m.Accept(ctx, w.listener, nil) })
	// Links go first, as they do when a process is killed.
	w.stop = sync.OnceValue(func() error {
		cancel()
		accepting.Wait()
		m.Close()
		return e.Stop()
	})
	r.tb.Cleanup(func() { _ = w.stop() })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers[slot] = w
}

func (r *rig) worker(slot int) *rigWorker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers[slot]
}

func (r *rig) restart(slot int) {
	r.start(slot)
	r.worker(slot).engine.SetActive(true)
}

func (r *rig) listen() net.Listener {
	if r.simulated {
		return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	}
	listener, err := network.Listen(context.Background(), nil, 0)
	if err != nil {
		r.tb.Fatal(err)
	}
	return listener
}

// dial takes the port in address for the number of a slot.
func (r *rig) dial(ctx context.Context, from int, address string) (conn net.Conn, err error) {
	_, port, _ := net.SplitHostPort(address)
	to, _ := strconv.Atoi(port)
	w := r.worker(to)
	if w == nil {
		return nil, net.ErrClosed
	}
	if pipes, ok := w.listener.(*pipeListener); ok {
		conn, err = pipes.dial()
	} else {
		conn, err = network.Dial(ctx, w.listener.Addr().String())
	}
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.conns[[2]int{from, to}] = append(r.conns[[2]int{from, to}], conn)
	}
	return conn, err
}

func (r *rig) cut(from, to int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns[[2]int{from, to}] {
		_ = conn.Close()
	}
}

func (r *rig) setActive(active bool) {
	for slot := range r.slots {
		r.worker(slot).engine.SetActive(active)
	}
}

func (r *rig) publish(component, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.errors[component] = append(r.errors[component], text)
}

func (r *rig) errorsOf(component string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.errors[component])
}

// statsOf returns the figures of a component's tasks, in order.
func (r *rig) statsOf(component string) (figures []stats.Task) {
	for id := range r.plan.Graph.Tasks(r.conf)[component].All() {
		for slot := range r.slots {
			if task, local := r.worker(slot).engine.Stats()[id]; local {
				figures = append(figures, task)
			}
		}
	}
	return figures
}

// await polls for two minutes, of whichever clock the rig is on.
func (r *rig) await(what string, done func() bool) {
	r.tb.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.tb.Fatalf("gave up waiting until %s; errors: %v", what, r.errors)
		}
	}
}

// sleep reports whether ctx outlived the pause.
func sleep(ctx context.Context, pause time.Duration) bool { return wait.For(ctx, pause) == nil }

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { close(l.closed); return nil }
func (l *pipeListener) Addr() net.Addr { return nil }
