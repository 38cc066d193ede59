package program

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// An Opener opens a shared value, and returns how to close it.
type Opener func(context.Context) (value any, closeValue func() error, err error)

// lasting opens the value with a context that ends with ctx until it is open, and from then on when it is closed.
func (open Opener) lasting(ctx context.Context) (any, func() error, error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, end)
	value, closeValue, err := open(life)
	if !detach() && err == nil {
		err = errors.Join(ctx.Err(), closeValue())
	}
	if err != nil {
		end()
		return nil, nil, err
	}
	return value, func() error { defer end(); return closeValue() }, nil
}

// SharedValues holds the values that one worker's tasks share.
type SharedValues struct {
	slots sync.Map // key → *sharedSlot

	mu      sync.Mutex
	closers []func() error
}

type sharedSlot struct {
	// opening is held by the one caller that runs the opener.
	opening chan struct{}
	value   atomic.Pointer[any]
}

// Get returns the value for key, opening it if no earlier call has succeeded.
func (s *SharedValues) Get(ctx context.Context, key any, open Opener) (any, error) {
	found, ok := s.slots.Load(key)
	if !ok {
		found, _ = s.slots.LoadOrStore(key, &sharedSlot{opening: make(chan struct{}, 1)})
	}
	slot, _ := found.(*sharedSlot)
	if value := slot.value.Load(); value != nil {
		return *value, nil
	}
	select {
	case slot.opening <- struct{}{}:
		defer func() { <-slot.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if value := slot.value.Load(); value != nil {
		return *value, nil
	}
	value, closeValue, err := open.lasting(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, closeValue)
	slot.value.Store(&value)
	return value, nil
}

// Close closes the values, the last opened first.
func (s *SharedValues) Close() error {
	s.mu.Lock()
	closers := s.closers
	s.closers = nil
	s.mu.Unlock()
	var errs []error
	for _, closeValue := range slices.Backward(closers) {
		errs = append(errs, closeValue())
	}
	return errors.Join(errs...)
}
