// Package budget shares one worker's memory among everything that holds data for an unknown time: tuples that await
// credit, queues inside cycles, windows, child processes' inputs and connectors' records.
//
// Each holder has an account, which is full once it holds more than a fixed multiple of what is still free. So a
// holder that is alone gets its whole [Share], several get less each, a newcomer always finds room, and together they
// stay within three quarters of the worker's memory.
package budget

import (
	"sync"
	"sync/atomic"
)

// poolShare is the part of a worker's memory that all accounts draw from. The rest is for queued batches and garbage.
const poolShare = 0.75

// A Share is the part of the worker's memory that an account may hold while the others hold nothing.
type Share float64

// The shares. Whatever can pause gives way before whatever would have to fail tuples.
const (
	Half    Share = 1.0 / 2
	Third   Share = 1.0 / 3
	Quarter Share = 1.0 / 4
	Eighth  Share = 1.0 / 8
)

// Among returns the share for each of that many accounts, so that when all are full they hold s together.
func (s Share) Among(accounts int) Share {
	multiple := s.multiple() / float64(accounts)
	return Share(poolShare * multiple / (1 + multiple))
}

func (s Share) multiple() float64 { return float64(s) / (poolShare - float64(s)) }

// A Budget is one worker's. It is safe for concurrent use.
type Budget struct {
	pool int64
	used atomic.Int64
}

// New makes the budget of a worker that is meant to stay within that many bytes.
func New(workerBytes int64) *Budget {
	return &Budget{pool: int64(float64(workerBytes) * poolShare)}
}

// Open makes an empty account.
func (b *Budget) Open(share Share) *Account {
	return &Account{budget: b, multiple: share.multiple()}
}

// An Account counts what one holder keeps in memory. It is safe for concurrent use.
type Account struct {
	budget *Budget
	// multiple is how many bytes the account may hold for each byte of the pool that is free.
	multiple float64

	mu     sync.Mutex
	used   atomic.Int64
	closed bool
}

// Add counts bytes that are now held, or with a negative number, that no longer are. It never refuses: ask
// [Account.Full] first.
func (a *Account) Add(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.used.Add(bytes)
		a.budget.used.Add(bytes)
	}
}

// Used returns the bytes that the account holds.
func (a *Account) Used() int64 { return a.used.Load() }

// Full reports whether the holder must take no more. An empty account is never full, so every holder can make progress.
func (a *Account) Full() bool {
	used := a.used.Load()
	free := a.budget.pool - a.budget.used.Load()
	return used > 0 && float64(used) > a.multiple*float64(free)
}

// Close gives back all that the account holds. Later calls of [Account.Add] count nothing.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.budget.used.Add(-a.used.Swap(0))
}
