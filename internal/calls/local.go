package calls

import (
	"context"
	"sync"
)

// A Caller makes calls.
type Caller interface {
	Call(ctx context.Context, function, args string) (string, error)
}

// Local takes the place of the DRPC server for the topologies of one local cluster or test. Its zero value is ready.
type Local struct {
	mu sync.Mutex
	// board is nil until a task has needed one.
	board Caller
	// starting has a channel for each function that is about to be served.
	starting map[string]chan struct{}
}

// Board returns the board, which the first call opens.
func (l *Local) Board(open func() Caller) Caller {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.board == nil {
		l.board = open()
	}
	return l.board
}

// Expect makes calls of function wait for [Local.Settle], so that a program can call right after it submits.
func (l *Local) Expect(function string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.starting == nil {
		l.starting = map[string]chan struct{}{}
	}
	if l.starting[function] == nil {
		l.starting[function] = make(chan struct{})
	}
}

// Settle says that function is now served, or will not be after all.
func (l *Local) Settle(function string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if settled := l.starting[function]; settled != nil {
		close(settled)
		delete(l.starting, function)
	}
}

// Call calls a function of a local topology.
func (l *Local) Call(ctx context.Context, function, args string) (string, error) {
	l.mu.Lock()
	settled := l.starting[function]
	l.mu.Unlock()
	if settled != nil {
		select {
		case <-settled:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	l.mu.Lock()
	board := l.board
	l.mu.Unlock()
	if board == nil {
		return "", Unserved(function)
	}
	return board.Call(ctx, function, args)
}
