package galetest

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// What galetest knows of package transactional's protocol.
const (
	// protocolFields end each tuple: its txid and its attempt.
	protocolFields = 2
	endStream      = "_end"
)

func coordinatorOf(spout string) string { return spout + "-coordinator" }

// A substitutable is the coordinator or an emitter of a transactional spout.
type substitutable interface {
	SubstituteSource(func([]topology.Stream) transactional.Source)
}

// A batchFeed holds the batches that a test has made.
type batchFeed struct {
	losesCommit atomic.Bool

	mu sync.Mutex
	// batches are in order of txid, from 1.
	batches [][]inputTuple
}

func (f *batchFeed) add(batch []inputTuple) (txid int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.batches = append(f.batches, batch)
	return int64(len(f.batches))
}

func (f *batchFeed) batch(txid int64) (batch []inputTuple, exists bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if txid > int64(len(f.batches)) {
		return nil, false
	}
	return f.batches[txid-1], true
}

// replace makes a transactional spout's components take their batches from f.
func (f *batchFeed) replace(plan *program.Plan, spout string) error {
	newCoordinator, _ := plan.Factories[coordinatorOf(spout)].(func() topology.Spout)
	newEmitter, _ := plan.Factories[spout].(func() topology.Bolt)
	isTransactional := newCoordinator != nil && newEmitter != nil
	if isTransactional {
		_, isTransactional = newEmitter().(substitutable)
	}
	if !isTransactional {
		return fmt.Errorf("%q is no transactional spout: give TestBatches the id that the transactional builder's Spout was given", spout)
	}
	source := func(streams []topology.Stream) transactional.Source {
		return transactional.From(func() transactional.Spout[int64] { return fedBatches{f, streams} })
	}
	plan.Factories[coordinatorOf(spout)] = func() topology.Spout {
		coordinator := newCoordinator()
		coordinator.(substitutable).SubstituteSource(source)
		return &forgetfulCoordinator{Spout: coordinator, feed: f, isProcessed: map[any]bool{}}
	}
	plan.Factories[spout] = func() topology.Bolt {
		emitter := newEmitter()
		emitter.(substitutable).SubstituteSource(source)
		return emitter
	}
	return nil
}

// fedBatches is the spout that emits a feed. A batch's plan is its txid.
type fedBatches struct {
	feed    *batchFeed
	streams []topology.Stream
}

func (s fedBatches) Outputs() []topology.Stream               { return s.streams }
func (fedBatches) Open(context.Context, *topology.Task) error { return nil }
func (fedBatches) Close(context.Context) error                { return nil }

func (s fedBatches) Plan(_ context.Context, txid, _ int64) (int64, bool, error) {
	_, exists := s.feed.batch(txid)
	return txid, exists, nil
}

// Emit deals the tuples to the emitters in turn.
func (s fedBatches) Emit(ctx context.Context, txid int64, batch *transactional.Batch) error {
	task := topology.TaskFrom(ctx)
	emitters := len(task.TasksOf(task.Component()))
	tuples, _ := s.feed.batch(txid)
	for i := task.Index(); i < len(tuples); i += emitters {
		batch.Stream(tuples[i].stream).Emit(tuples[i].values...)
	}
	return nil
}

// A forgetfulCoordinator can be kept from hearing of a commit. Each attempt at a batch has two trees under one id, of
// which the second is the commit.
type forgetfulCoordinator struct {
	topology.Spout
	feed        *batchFeed
	isProcessed map[any]bool
}

func (c *forgetfulCoordinator) Ack(ctx context.Context, id any) {
	if !c.isProcessed[id] {
		c.isProcessed[id] = true
		c.Spout.Ack(ctx, id)
		return
	}
	delete(c.isProcessed, id)
	isLost := c.feed.losesCommit.Swap(false)
	if isLost {
		c.Spout.Fail(ctx, id, topology.ErrWorkerLost)
	} else {
		c.Spout.Ack(ctx, id)
	}
}

func (c *forgetfulCoordinator) Fail(ctx context.Context, id any, cause error) {
	delete(c.isProcessed, id)
	c.Spout.Fail(ctx, id, cause)
}
