package gale

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/submit"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// answerTime is how long a program has to act on a signal before its local cluster does.
const answerTime = 500 * time.Millisecond

// A LocalCluster runs topologies in this process, with the code and the checks of a real cluster and no daemon.
// Its methods may be called concurrently. A wrong name gives [ErrAlreadyAlive] or [ErrNotAlive].
//
// Every component's Close or Cleanup runs, on Ctrl-C and SIGTERM too: unless the program answers the signal with Kill
// or Close within half a second, the cluster closes and then lets the signal take its course.
type LocalCluster struct {
	closing  chan struct{}
	watching sync.WaitGroup
	// shutDown stops every topology. Later callers wait for the first.
	shutDown func() error
	journals program.MemoryJournals
	calls    calls.Local

	mu sync.Mutex
	// running is nil once the cluster has shut down.
	running  map[string]*worker.Local
	lastKill time.Time
}

// NewLocalCluster returns an empty cluster, which must be closed. It needs no call of [Init].
func NewLocalCluster() *LocalCluster {
	c := &LocalCluster{closing: make(chan struct{}), running: map[string]*worker.Local{}}
	c.shutDown = sync.OnceValue(c.stopAll)
	signals := make(chan os.Signal, 1)
	for _, interrupt := range interrupts {
		if !signal.Ignored(interrupt) {
			signal.Notify(signals, interrupt)
		}
	}
	c.watching.Go(func() { c.watch(signals) })
	return c
}

// Submit starts a topology under name. It runs until Kill or Close, whatever becomes of ctx.
func (c *LocalCluster) Submit(ctx context.Context, name string, t *topology.Topology, conf topology.Config) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r, err := initialized.Load().requestFor(name, t, conf)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		return errors.New("the local cluster is closed")
	}
	if c.running[name] != nil {
		return fmt.Errorf("a topology called %q is %w: kill it, or choose another name", name, ErrAlreadyAlive)
	}
	r.plan.Journals, r.plan.LocalCalls = &c.journals, &c.calls
	local, err := r.startLocal()
	if err == nil {
		c.running[name] = local
	}
	return err
}

// Call calls a DRPC function that one of the cluster's topologies serves: see package topology/drpc. It may follow Submit at once.
func (c *LocalCluster) Call(ctx context.Context, function, args string) (string, error) {
	return c.calls.Call(ctx, function, args)
}

// Activate lets a topology's spouts run again.
func (c *LocalCluster) Activate(name string) error { return c.setActive(name, true) }

// Deactivate pauses a topology's spouts. The tuples that they have emitted are still processed.
func (c *LocalCluster) Deactivate(name string) error { return c.setActive(name, false) }

func (c *LocalCluster) setActive(name string, active bool) error {
	local, err := c.find(name)
	if err == nil {
		local.SetActive(active)
	}
	return err
}

// Kill pauses a topology's spouts, waits until their tuples are processed or have stopped moving, and stops it.
// That ctx ends first is no error: like storm kill's -w, it only limits the wait.
func (c *LocalCluster) Kill(ctx context.Context, name string) error {
	local, err := c.find(name)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.lastKill = time.Now()
	c.mu.Unlock()
	_ = local.Drain(ctx) // it only says that tuples are left
	err = local.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[name] == local {
		delete(c.running, name)
	}
	return err
}

// Close stops every topology without waiting for its tuples, and returns when its components have closed.
func (c *LocalCluster) Close() error {
	err := c.shutDown()
	c.watching.Wait()
	return err
}

func (c *LocalCluster) find(name string) (*worker.Local, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if local := c.running[name]; local != nil {
		return local, nil
	}
	return nil, fmt.Errorf("%s is %w", name, ErrNotAlive)
}

func (c *LocalCluster) stopAll() error {
	defer close(c.closing)
	c.mu.Lock()
	running := c.running
	c.running = nil
	c.mu.Unlock()
	var problems []error
	for _, local := range running {
		problems = append(problems, local.Close())
	}
	return errors.Join(problems...)
}

// watch sees to it that components close before a signal ends the program.
func (c *LocalCluster) watch(signals chan os.Signal) {
	defer signal.Stop(signals)
	for {
		select {
		case <-c.closing:
			return
		case received := <-signals:
			if c.programAnswers() {
				continue
			}
			if err := c.shutDown(); err != nil {
				slog.Error("Closing the local cluster", "error", err)
			}
			signal.Stop(signals)
			_ = syscall.Kill(os.Getpid(), received.(syscall.Signal)) // a process may always signal itself
			return
		}
	}
}

// programAnswers reports whether the program calls Kill or Close at about the time of a signal that has just come.
func (c *LocalCluster) programAnswers() bool {
	select {
	case <-c.closing:
	case <-time.After(answerTime):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running == nil || time.Since(c.lastKill) < 2*answerTime
}

// startLocal does for a request what nimbus and a supervisor would. storm.yaml stands in for nimbus's.
func (r request) startLocal() (*worker.Local, error) {
	if p := initialized.Load(); p != nil && p.client == nil && p.source != nil {
		r.plan.Resources = p.source.Resources() // go run leaves them with the source
	}
	conf, err := submit.CheckLocal(r.name, r.plan.Graph, config.Merge(config.WithoutSecrets(r.file), r.conf))
	if err != nil {
		return nil, err
	}
	if r.local.StateDir != "" { // only Main sets it, so this process is one worker and nothing else
		budget.SizeHeap(conf)
	}
	return worker.OpenLocal(r.name, r.plan, conf, slog.Default().With("topology", r.name), r.local)
}

func (p *process) startedLocal() bool { return p.client != nil && p.client.Local }

// runLocally runs a topology until ctx ends, or until the time that storm local allows is up.
func (p *process) runLocally(ctx context.Context, r request) error {
	local, err := r.startLocal()
	if err != nil {
		return err
	}
	if p.startedLocal() {
		return local.Run(ctx, p.client.LocalTTL)
	}
	return local.Run(ctx, 0)
}
