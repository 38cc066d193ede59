package transactional

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/topology"
)

// A stage is a task of a batch bolt or a committer.
//
// A batch has two trees: one while it is processed, and one while it is committed. In each the stage holds the end and
// commit tuples until it has them all, so that the tree cannot complete without it, and fails if the task is rebuilt.
type stage struct {
	topology.BaseBolt
	sender
	newBolt func() Bolt
	// earlyEnds is how many tuples the stage waits for in the first tree, and allEnds in both.
	earlyEnds, allEnds int
	// attempts has the latest attempt at each txid from oldest on.
	attempts map[int64]*attempt
	oldest   int64
	receipts *receipts
}

type attempt struct {
	// bolt is nil once the attempt has finished or failed.
	bolt  Bolt
	batch *Batch
	// received counts tuples by the task that sent them.
	received map[int]int64
	ends     int
	held     []*topology.Tuple
}

var (
	errAbandoned = errors.New("the attempt has been abandoned")
	errForgotten = errors.New("the task has been restarted since the batch was processed")
)

func (s *stage) Outputs() []topology.Stream { return withProtocol(s.newBolt().Outputs()) }

func (s *stage) Prepare(_ context.Context, task *topology.Task, out *topology.Collector) error {
	s.prepare(task, out, s.newBolt().Outputs())
	s.attempts = map[int64]*attempt{}
	s.receipts = newReceipts(s.builder.name, task)
	for _, source := range s.early {
		s.earlyEnds += len(task.TasksOf(source))
	}
	s.allEnds = s.earlyEnds
	for _, source := range s.late {
		s.allEnds += len(task.TasksOf(source))
	}
	if s.commits {
		s.allEnds++
	}
	return nil
}

func (s *stage) Execute(ctx context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	a := s.attemptFor(in)
	if a == nil {
		s.out.Fail(in, errAbandoned)
	} else if err := s.take(ctx, a, in); err != nil {
		s.out.Fail(in, err)
		s.abandon(a, err)
	}
}

// attemptFor returns nil if in belongs to an attempt that is over.
func (s *stage) attemptFor(in *topology.Tuple) *attempt {
	txid, number := attemptOf(in)
	a := s.attempts[txid]
	if txid >= s.oldest && (a == nil || a.batch.Attempt() < number) {
		if a != nil {
			s.abandon(a, errAbandoned)
		}
		a = &attempt{bolt: s.newBolt(), batch: s.newBatch(txid, number), received: map[int]int64{}}
		s.attempts[txid] = a
	}
	if a == nil || a.bolt == nil || a.batch.Attempt() != number {
		return nil
	}
	return a
}

func (s *stage) take(ctx context.Context, a *attempt, in *topology.Tuple) error {
	stream := in.Stream()
	if a.ends < s.earlyEnds && (stream == commitStream || slices.Contains(s.late, in.Source())) {
		return errForgotten
	}
	if stream == endStream || stream == commitStream {
		return s.takeEnd(ctx, a, in)
	}
	a.received[in.SourceTask()]++
	if err := s.call(ctx, in, a.batch, func() error { return a.bolt.Execute(ctx, in, a.batch) }); err != nil {
		return err
	}
	s.out.Ack(in)
	return nil
}

func (s *stage) takeEnd(ctx context.Context, a *attempt, in *topology.Tuple) error {
	oldest := in.Int(0)
	s.forgetBefore(oldest)
	if got := a.received[in.SourceTask()]; in.Stream() == endStream && got != in.Int(1) {
		return fmt.Errorf("task %d sent %d tuples of the batch, but %d arrived", in.SourceTask(), in.Int(1), got)
	}
	if in.Stream() == commitStream {
		commit := &commit{receipts: s.receipts}
		if err := json.Unmarshal(in.Bytes(1), &commit.lineage); err != nil {
			return err
		}
		a.batch.sent.commit = commit
	}
	a.ends, a.held = a.ends+1, append(a.held, in)
	if a.ends == s.allEnds {
		if err := s.call(ctx, in, a.batch, func() error { return s.finish(ctx, a) }); err != nil {
			return err
		}
		s.end(in, a.batch, oldest)
		a.bolt = nil
	} else if a.ends != s.earlyEnds {
		return nil
	}
	for _, held := range a.held {
		s.out.Ack(held)
	}
	a.held = nil
	return nil
}

func (s *stage) finish(ctx context.Context, a *attempt) error {
	if !s.commits {
		return a.bolt.Finish(ctx, a.batch)
	}
	if err := a.bolt.Finish(context.WithValue(ctx, committingKey{}, a.batch), a.batch); err != nil {
		return err
	}
	return s.receipts.save(ctx)
}

func (s *stage) abandon(a *attempt, cause error) {
	for _, held := range a.held {
		s.out.Fail(held, cause)
	}
	a.bolt, a.held = nil, nil
}

func (s *stage) forgetBefore(oldest int64) {
	s.oldest = max(s.oldest, oldest)
	for txid, a := range s.attempts {
		if txid < s.oldest {
			s.abandon(a, errAbandoned)
			delete(s.attempts, txid)
		}
	}
}
