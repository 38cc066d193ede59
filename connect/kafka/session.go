package kafka

import (
	"context"
	"sync"

	"github.com/galestream/gale/topology"
)

// A session is what every task that reads Kafka has: a [feed], a [committer] if it has a group, and their goroutines.
// All that waits for Kafka runs on those, so the task's callbacks never do.
type session struct {
	feed      *feed
	committer *committer

	// lifetime ends when the session is closed.
	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

func newSession(ctx context.Context, settings *SpoutConfig, task *topology.Task) (*session, error) {
	client, err := settings.Cluster.connect(reading()...)
	if err != nil {
		return nil, err
	}
	s := &session{feed: newFeed(settings, task, client)}
	s.lifetime, s.stop = context.WithCancel(ctx)
	return s, nil
}

// start begins to read, from where books says.
func (s *session) start(books bookkeeper) {
	s.run(s.feed.keepSurveying)
	if s.feed.settings.Group == "" {
		s.run(func(ctx context.Context) { s.keepBeginning(ctx, books) })
		return
	}
	s.committer = newCommitter(s.feed, books)
	s.run(s.committer.keepCommitting)
}

func (s *session) run(work func(context.Context)) {
	s.background.Go(func() { work(s.lifetime) })
}

// keepBeginning starts the partitions where there is no committer to do so.
func (s *session) keepBeginning(ctx context.Context, books bookkeeper) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.feed.opened:
		}
		for _, o := range s.feed.openings() {
			books.begin(o, books.beginningOf(o, nil))
		}
	}
}

// halt ends the goroutines.
func (s *session) halt() {
	s.stop()
	s.background.Wait()
}

// Close makes the last commit.
func (s *session) Close(ctx context.Context) error {
	defer s.feed.client.Close()
	s.halt()
	if s.committer == nil {
		return nil
	}
	return s.committer.close(ctx)
}
