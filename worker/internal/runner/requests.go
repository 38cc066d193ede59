package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/galestream/gale/worker/internal/checkpoint"
)

// The methods in this file are for local mode, whose runner always has the coordinator.

var errStopped = errors.New("the topology has been stopped")

// AwaitRunning returns once the tasks of a run have been started, and have been told of every commit so far.
func (r *Runner) AwaitRunning(ctx context.Context) error {
	return r.await(ctx, func(s checkpoint.Status) bool { return s.Phase >= checkpoint.Flowing })
}

// Checkpoint returns once a checkpoint that was opened after the call has been committed.
func (r *Runner) Checkpoint(ctx context.Context) error {
	r.coordinator.tell(checkpoint.Requested{})
	asked, _ := r.coordinator.status()
	return r.await(ctx, func(s checkpoint.Status) bool { return s.Served >= asked.Requests })
}

// RollBack ends the run, and returns once the next has started.
func (r *Runner) RollBack(ctx context.Context) error {
	r.coordinator.tell(checkpoint.Aborted{Cause: "a rollback was asked for"})
	return r.AwaitRunning(ctx)
}

// Finished is closed once every task has ended, and a checkpoint has been committed since.
func (r *Runner) Finished() <-chan struct{} { return r.coordinator.finished }

// await returns once the coordinator's status has been as wanted, and the participant has caught up with that.
func (r *Runner) await(ctx context.Context, isWanted func(checkpoint.Status) bool) error {
	for {
		status, stepped := r.coordinator.status()
		if isWanted(status) {
			caughtUp := make(chan struct{})
			r.participant.inbox.put(func() { close(caughtUp) })
			return r.awaitSignal(ctx, caughtUp)
		}
		if err := r.awaitSignal(ctx, stepped); err != nil {
			return err
		}
	}
}

func (r *Runner) awaitSignal(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-r.Failed():
		return r.Err()
	case <-r.ctx.Done():
		return errStopped
	case <-ctx.Done():
		s := r.coordinator.describe()
		return fmt.Errorf("%w (waiting for %q; problems: %q; last rollback: %q)", ctx.Err(), append(s.Starting, s.WaitingFor...), s.Problems, s.LastCause)
	}
}

// status also returns a channel that is closed once that may have changed.
func (c *coordinator) status() (checkpoint.Status, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Status(), c.stepped
}
