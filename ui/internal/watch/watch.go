// Package watch keeps what the UI knows of the cluster, so that any number of viewers cost nimbus the same.
package watch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi"
)

const (
	// fresh is how long an answer is reused. With a heartbeat's 3 s and a page's 1 s, figures are under 5 s old.
	fresh       = 500 * time.Millisecond
	callTimeout = 15 * time.Second
	// roundInterval is for the topologies that nobody is looking at. A large cluster takes longer: see [Watcher.Run].
	roundInterval = 5 * time.Second
)

// A Snapshot is a topology at one moment. It is shared, and must not be changed.
type Snapshot struct {
	Info      thriftapi.TopologyInfo
	Graph     *graph.Topology
	Config    config.Config
	Diagnosis diagnosis.Topology
	// Asked is when nimbus was asked, so nothing in it is older.
	Asked time.Time
}

// A Watcher is safe for concurrent use.
type Watcher struct {
	conf config.Config
	// local, unless nil, is asked in the place of nimbus.
	local   Source
	nimbus  recent[*thriftapi.Client]
	cluster recent[Listing]

	mu         sync.Mutex
	topologies map[string]*topology
	problem    error
}

type topology struct {
	snapshot recent[Snapshot]
	history  history
}

// New returns a watcher of the cluster that conf names.
func New(conf config.Config) *Watcher {
	return &Watcher{conf: conf, topologies: map[string]*topology{}, problem: errors.New("waiting for nimbus")}
}

// recent is an answer, or a failure, that callers share while it is fresh.
type recent[T any] struct {
	mu    sync.Mutex
	at    time.Time
	value T
	err   error
}

func (r *recent[T]) get(ctx context.Context, load func(context.Context) (T, error)) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.at) > fresh {
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		r.value, r.err = load(limited)
		if r.err != nil && ctx.Err() == nil && limited.Err() != nil {
			r.err = fmt.Errorf("nimbus has not answered for %v: %w", callTimeout, r.err)
		}
		if ctx.Err() == nil { // one caller's leaving is no answer for the next
			r.at = time.Now()
		}
	}
	return r.value, r.err
}

func (r *recent[T]) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.at = time.Time{}
}

// Nimbus returns the client for questions, which follows the leader by itself.
func (w *Watcher) Nimbus(ctx context.Context) (*thriftapi.Client, error) {
	return w.nimbus.get(ctx, func(ctx context.Context) (*thriftapi.Client, error) {
		if w.nimbus.value != nil {
			return w.nimbus.value, nil
		}
		return thriftapi.Dial(ctx, w.conf)
	})
}

// Cluster lists the daemons and the topologies.
func (w *Watcher) Cluster(ctx context.Context) (thriftapi.Cluster, error) {
	listing, err := w.Listing(ctx)
	return listing.Cluster, err
}

// A Listing is a cluster, and when nimbus was asked for it.
type Listing struct {
	thriftapi.Cluster
	Asked time.Time
}

// Listing is [Watcher.Cluster] for a caller that says how old its answer is.
func (w *Watcher) Listing(ctx context.Context) (Listing, error) {
	return w.cluster.get(ctx, func(ctx context.Context) (cluster Listing, _ error) {
		cluster.Asked = time.Now()
		nimbus, err := w.source(ctx)
		if err == nil {
			cluster.Cluster, err = nimbus.Cluster(ctx)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.problem = err
		if err == nil {
			maps.DeleteFunc(w.topologies, func(id string, _ *topology) bool {
				return !slices.ContainsFunc(cluster.Topologies, func(t thriftapi.TopologySummary) bool { return t.ID == id })
			})
		}
		return cluster, err
	})
}

// Health returns why nimbus did not answer when it was last asked, or nil.
func (w *Watcher) Health() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.problem
}

// Topology describes the one with that id, or fails with [thriftapi.ErrNotAlive].
func (w *Watcher) Topology(ctx context.Context, id string) (Snapshot, error) {
	w.mu.Lock()
	t := w.topologies[id]
	w.mu.Unlock()
	if t == nil {
		t = new(topology)
	}
	return t.snapshot.get(ctx, func(ctx context.Context) (Snapshot, error) {
		s, err := w.read(ctx, id)
		if err == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.topologies[id] == nil {
				w.topologies[id] = t
			}
			t.history.add(s.Asked, time.Now(), s.Diagnosis)
		}
		return s, err
	})
}

func (w *Watcher) read(ctx context.Context, id string) (s Snapshot, _ error) {
	s.Asked = time.Now()
	nimbus, err := w.source(ctx)
	if err != nil {
		return s, err
	}
	if s.Graph, s.Config, err = nimbus.Stored(ctx, id); err != nil {
		return s, err
	}
	if s.Info, err = nimbus.TopologyInfoByName(ctx, nodeapi.NameOf(id)); err != nil {
		return s, err
	}
	if s.Info.ID != id {
		return s, thriftapi.NotAlive(id)
	}
	s.Diagnosis = s.Info.Diagnose(s.Graph)
	return s, nil
}

// Act calls the leader on a connection of its own, which no question holds up. What is asked next shows the result.
func (w *Watcher) Act(ctx context.Context, id string, act func(nimbus *thriftapi.Client, name string) error) error {
	nimbus, err := thriftapi.Dial(ctx, w.conf)
	if err != nil {
		return err
	}
	defer nimbus.Close()
	running, err := nimbus.Topologies(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(running, func(t thriftapi.TopologySummary) bool { return t.ID == id }) {
		return thriftapi.NotAlive(id)
	}
	err = act(nimbus, nodeapi.NameOf(id))
	w.cluster.expire()
	w.mu.Lock()
	t := w.topologies[id]
	w.mu.Unlock()
	if t != nil {
		t.snapshot.expire()
	}
	return err
}

// Run records every topology's history until ctx ends. It keeps nimbus busy for at most a tenth of the time.
func (w *Watcher) Run(ctx context.Context, log *slog.Logger) {
	for complained := false; ; {
		cluster, err := w.Cluster(ctx)
		if err != nil && !complained && ctx.Err() == nil {
			log.Warn("waiting for nimbus", "reason", err)
		}
		began := time.Now()
		for _, t := range cluster.Topologies {
			_, _ = w.Topology(ctx, t.ID) // its chart has a gap
		}
		pause := max(roundInterval, 9*time.Since(began))
		complained = err != nil
		if complained {
			pause = time.Second
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			w.hangUp(ctx)
			return
		}
	}
}
