package engine

import (
	"context"
	"fmt"

	"github.com/galestream/gale/topology"
)

// This file takes a positioned spout through its checkpoints. Its barrier comes between two of its calls, so the
// positions in its tables match what it has emitted.

// checkpointNews is the part of a [turn] that only a positioned spout has. Each number is a checkpoint's, or 0.
type checkpointNews struct{ committed, barrier int64 }

// dueCheckpointNews returns what the spout has yet to be told.
func (f *spoutFeed) dueCheckpointNews() (news checkpointNews) {
	if f.run == nil {
		return news
	}
	// The barrier is read first, since the commit before it is then sure to be seen too.
	if barrier := f.run.barrier.Load(); barrier > f.passed.Load() {
		news.barrier = barrier
	}
	if committed := f.run.committed.Load(); committed > f.toldCommitted {
		news.committed = committed
	}
	return news
}

func (s *goSpout) tellCheckpoints(ctx context.Context, news checkpointNews) error {
	listener, listens := s.spout.(topology.CheckpointSpout)
	if !listens {
		return nil
	}
	if news.committed != 0 {
		listener.AfterCommit(ctx, news.committed)
	}
	if news.barrier == 0 {
		return nil
	}
	if err := listener.BeforeCheckpoint(ctx, news.barrier); err != nil {
		return fmt.Errorf("before checkpoint %d: %w", news.barrier, err)
	}
	return nil
}

// finishPositionedTurn sends the turn's barrier, if it had one.
func (f *spoutFeed) finishPositionedTurn(news checkpointNews) {
	// A call that the end of the run has cut short may have left its positions half written.
	if f.run.ctx.Err() != nil {
		return
	}
	f.toldCommitted = max(f.toldCommitted, news.committed)
	if news.barrier == 0 {
		if f.state.IsDirty() {
			f.noteChange()
		}
		return
	}
	f.state.Freeze(news.barrier, 0, nil)
	f.flow.Barrier(news.barrier)
	f.passed.Store(news.barrier)
	f.hasChanged = false
	f.finishFrozen()
}
