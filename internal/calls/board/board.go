// Package board matches the callers of functions with the workers that serve them. It keeps everything in memory, and
// does no I/O: the DRPC server and local mode both put one behind their own ways in.
//
// A call waits in its function's queue until an offer has room for it, or a poller fetches it. From then on it is never
// queued again, unless its holder gives it back untouched. So a function runs at most once for each call. Queries of state,
// in queries.go, are the exception.
package board

import (
	"container/list"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
	"github.com/galestream/gale/internal/config"
)

const (
	// MaxHeldBytes bounds the arguments of all the calls in progress.
	MaxHeldBytes = 256 << 20
	// MaxNameBytes bounds a function's name.
	MaxNameBytes = 1024
	// maxErrorBytes bounds the text of a failure.
	maxErrorBytes = 4096
	// privatePrefix starts the names that only a redirect can reach.
	privatePrefix = "__"
)

// A Board is safe for concurrent use.
type Board struct {
	maxCalls, maxBytes int
	timeout            time.Duration
	// warmAt is when a new board stops waiting for workers to come back.
	warmAt time.Time
	// idPrefix differs for every board, so that a late answer to an earlier server's call reaches nobody.
	idPrefix string

	mu        sync.Mutex
	isClosed  bool
	lastID    int64
	calls     map[string]*call
	heldBytes int
	functions map[string]*function
	tallies   map[string]*Tally
}

// A call is in progress. It is in a queue, or held by an offer, or else a poller has it.
type call struct {
	id, args string
	// function is the one that it now waits for or is held by.
	function  *function
	place     *list.Element
	holder    *offer
	redirects int
	watchers  []*Session
	// query is nil unless the call has been given to an offer of queries.
	query *attempts

	// result and err may be read once done is closed.
	done   chan struct{}
	result string
	err    error
}

// New makes a board with the limits of conf. For the time of warmUp, a call waits for its function to be served.
func New(conf config.Config, warmUp time.Duration) *Board {
	return &Board{
		maxCalls: config.DRPCMaxCalls.Get(conf), maxBytes: config.DRPCMaxBytes.Get(conf), timeout: config.DRPCTimeout.Get(conf),
		warmAt: time.Now().Add(warmUp), idPrefix: rand.Text()[:13] + "-",
		calls: map[string]*call{}, functions: map[string]*function{}, tallies: map[string]*Tally{},
	}
}

// Call returns a function's result, or a [*calls.Error]. If ctx ends first, it cancels the call and returns the cause.
func (b *Board) Call(ctx context.Context, name, args string) (string, error) {
	began := time.Now()
	c, err := b.begin(name, args)
	if err != nil {
		b.count(name, err, time.Since(began))
		return "", err
	}
	timeout := time.NewTimer(b.timeout)
	defer timeout.Stop()
	select {
	case <-c.done:
	case <-ctx.Done():
		b.end(c.id, "", context.Cause(ctx))
	case <-timeout.C:
		b.Fail(c.id, calls.Errorf(calls.TimedOut, "Timed Out: no result within %v (%s)", b.timeout, config.DRPCTimeout.Name))
	}
	b.count(name, c.err, time.Since(began))
	return c.result, c.err
}

func (b *Board) begin(name, args string) (*call, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.isClosed:
		return nil, errShuttingDown
	case len(name) > MaxNameBytes || strings.HasPrefix(name, privatePrefix):
		return nil, calls.Unserved(name)
	case len(args) > b.maxBytes:
		return nil, TooLarge("arguments have", b.maxBytes)
	case len(b.calls) >= b.maxCalls:
		return nil, calls.Errorf(calls.Overloaded, "%d calls are in progress, which is all that %s allows: try again later",
			b.maxCalls, config.DRPCMaxCalls.Name)
	case b.heldBytes+len(args) > MaxHeldBytes:
		return nil, calls.Errorf(calls.Overloaded, "the calls in progress hold %d bytes, which is all that one server takes: try again later",
			b.heldBytes)
	}
	b.lastID++
	c := &call{id: b.idPrefix + strconv.FormatInt(b.lastID, 10), args: args, done: make(chan struct{})}
	b.calls[c.id] = c
	b.heldBytes += len(args)
	b.enqueue(c, name)
	return c, nil
}

var errShuttingDown = calls.Errorf(calls.ShuttingDown, "Server Shutting Down")

// TooLarge is the error of a call whose "arguments have", or whose "result has", more than limit bytes.
func TooLarge(what string, limit int) *calls.Error {
	return calls.Errorf(calls.Failed, "the call's %s more than %d bytes: send less, or raise %s on the DRPC server",
		what, limit, config.DRPCMaxBytes.Name)
}

// Answer ends a call with its result. Like [Board.Fail], it ignores a call that has ended or is unknown.
func (b *Board) Answer(id, result string) {
	if len(result) > b.maxBytes {
		b.Fail(id, TooLarge("result has", b.maxBytes))
		return
	}
	b.end(id, result, nil)
}

// Fail ends a call with an error.
func (b *Board) Fail(id string, err *calls.Error) {
	text := strings.ToValidUTF8(err.Message[:min(len(err.Message), maxErrorBytes)], "")
	b.end(id, "", &calls.Error{Kind: err.Kind, Message: text})
}

func (b *Board) end(id, result string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.calls[id]; c != nil {
		b.finish(c, result, err)
		b.dispatch(c.function)
	}
}

// finish ends c, and tells all that have to do with it. The caller then dispatches c's function, which may have room.
func (b *Board) finish(c *call, result string, err error) {
	if c.holder != nil {
		c.watch(c.holder.session)
	}
	c.detach()
	for _, session := range c.watchers {
		session.send(link.Message{Verb: link.Ended, ID: c.id})
	}
	delete(b.calls, c.id)
	b.heldBytes -= len(c.args)
	c.result, c.err = result, err
	close(c.done)
}

// Close fails every call, and those that come later.
func (b *Board) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isClosed = true
	for _, c := range b.calls {
		b.finish(c, "", errShuttingDown)
	}
	for _, f := range b.functions {
		f.stopTimer()
	}
}

// IsClosed reports whether Close has been called.
func (b *Board) IsClosed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.isClosed
}
