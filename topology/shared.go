package topology

import (
	"context"
	"errors"

	"github.com/galestream/gale/internal/program"
)

// A Shared is a value, such as a connection pool, of which each worker has one for all its tasks.
type Shared[T any] struct{ open program.Opener }

// Share declares a shared value, in a definition or a package variable. A worker calls open on first use, with a
// context that lasts as long as the value, and closeValue, which may be nil, after its last task has ended.
func Share[T any](open func(context.Context) (T, error), closeValue func(T) error) *Shared[T] {
	return &Shared[T]{func(ctx context.Context) (any, func() error, error) {
		opened, err := open(ctx)
		return opened, func() error {
			if closeValue == nil {
				return nil
			}
			return closeValue(opened)
		}, err
	}}
}

// Get returns the value for the worker of ctx's task. If opening it fails, the next call tries again.
func (s *Shared[T]) Get(ctx context.Context) (T, error) {
	var shared T
	task := TaskFrom(ctx)
	if task == nil {
		return shared, errors.New("a shared value needs the context that a component's method was given")
	}
	opened, err := task.surroundings().Shared.Get(ctx, s, s.open)
	shared, _ = opened.(T)
	return shared, err
}
