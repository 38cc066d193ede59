package engine

import (
	"context"
	"errors"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/topology"
)

// errorPause follows an error from NextTuple.
const errorPause = 100 * time.Millisecond

// A goSpout is the adapter of a spout that is written in Go.
type goSpout struct {
	*instance
	spout    topology.Spout
	isActive bool
}

func (s *goSpout) open(ctx context.Context) error {
	return s.spout.Open(ctx, s.public(), (*topology.SpoutCollector)(s.out))
}

// process makes no calls of NextTuple in a turn with news, since what the spout emits on hearing it may use up its room.
func (s *goSpout) process(ctx context.Context, st *step) error {
	if st.hasNews {
		s.tellNews(ctx, &st.turn)
		return s.tellCheckpoints(ctx, st.checkpoints)
	}
	task := s.task
	for st.called < st.calls {
		st.called++
		err := s.spout.NextTuple(ctx)
		task.noteWork()
		st.hasEnded = err != nil && errors.Is(err, topology.ErrEnd)
		if err != nil && !st.hasEnded && ctx.Err() == nil {
			task.report(err)
			task.giveUpIfPermanent(err)
			_ = wait.For(ctx, errorPause) // the loop looks at ctx next
		}
		if err != nil || task.flow.Alerted() || task.interrupted.Load() {
			break
		}
	}
	if st.isLoading {
		st.isLoading = !st.hasEnded && s.spout.(topology.LoadingSpout).IsLoading()
	}
	return nil
}

func (s *goSpout) tellNews(ctx context.Context, t *turn) {
	for _, outcome := range t.outcomes {
		if outcome.Failure == nil {
			s.spout.Ack(ctx, outcome.ID)
		} else {
			s.spout.Fail(ctx, outcome.ID, s.causeOf(outcome.Failure))
		}
	}
	if t.active == s.isActive {
		return
	}
	s.isActive = t.active
	if s.isActive {
		s.spout.Activate(ctx)
	} else {
		s.spout.Deactivate(ctx)
	}
}

func (s *goSpout) advance(ctx context.Context, _ flow.Watermark) flow.Watermark {
	if source, hasWatermarks := s.spout.(topology.WatermarkSpout); hasWatermarks {
		return flow.NewWatermark(source.Watermark(ctx))
	}
	return flow.Watermark{}
}

func (*goSpout) quiesce() error { return nil }

func (s *goSpout) close(ctx context.Context) error { return s.spout.Close(ctx) }
