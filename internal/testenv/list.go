package testenv

import (
	"slices"
	"sync"
)

// A List keeps what any goroutine adds to it, in order. Its zero value is empty.
type List[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends an item.
func (l *List[T]) Add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

// All returns a copy of the items so far.
func (l *List[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// Len returns the number of items so far.
func (l *List[T]) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.items)
}
