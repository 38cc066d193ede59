package worker

import (
	"context"
	"errors"
	"fmt"
)

var errTracked = errors.New("the topology takes no checkpoints: give it state, or call Builder.Checkpoints")

// Checkpoint takes one now, and returns once it has been committed. If a rollback comes first, the next run takes it.
func (l *Local) Checkpoint(ctx context.Context) error {
	if l.runner == nil {
		return errTracked
	}
	return l.runner.Checkpoint(ctx)
}

// RollBack returns to the last checkpoint, as after a crash. It returns once the next run has started.
func (l *Local) RollBack(ctx context.Context) error {
	if l.runner == nil {
		return errTracked
	}
	return l.runner.RollBack(ctx)
}

// StateDir is the folder of the topology's state, as vault.Folder lays it out, or "" for a tracked topology.
func (l *Local) StateDir() string {
	if l.storage == nil {
		return ""
	}
	return l.storage.dir
}

// Finished is closed once all spouts have ended, and the last checkpoint has been committed. A tracked topology never
// finishes.
func (l *Local) Finished() <-chan struct{} {
	if l.runner == nil {
		return nil
	}
	return l.runner.Finished()
}

func (l *Local) takeLastCheckpoint() error {
	if l.runner == nil || l.storage.isTemporary || l.runner.Err() != nil {
		return nil
	}
	l.engine.SetActive(false)
	grace, cancel := context.WithTimeout(context.Background(), l.grace)
	defer cancel()
	if err := l.runner.Checkpoint(grace); err != nil {
		return fmt.Errorf("the last checkpoint was not taken, so the next start goes on from the one before: %w", err)
	}
	return nil
}
