package kafka_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
)

func (s *site) latestSource() kafka.SpoutConfig {
	source := s.source()
	source.Reset = kafka.Latest
	return source
}

func theSpoutReadsATopicThatIsMadeAnew(t *testing.T, s *site) {
	s.create(s.in, 2)
	j := consume(t, s.latestSource(), ack)
	s.awaitCommit(1, 0)
	s.produce(0, labelled("old", 10)...)
	s.awaitCommit(0, 10)
	s.makeAnew(s.in)
	s.produce(0, labelled("new", 3)...)
	j.expectValues(append(labelled("old", 10), labelled("new", 3)...))
	s.awaitCommit(0, 3)
	j.awaitError("was made anew")
}

func aLateAckCommitsNothingToANewTopic(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("old", 10)...)
	first := consume(t, s.source(), hold)
	held := first.seen(10)
	s.makeAnew(s.in)
	s.produce(0, labelled("new", 15)...)
	for _, in := range held {
		first.out.Ack(in)
	}
	first.awaitValues(labelled("new", 15))
	testenv.Must(t, first.Close())
	consume(t, s.source(), ack).expectValues(labelled("new", 15))
}

// The commit of a task that has not yet noticed the new topic can land in it.
func anOffsetOfAnEarlierTopicIsNotResumed(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("old", 10)...)
	first := consume(t, s.source(), ack)
	s.awaitCommit(0, 10)
	testenv.Must(t, first.Close())
	stale := s.stored(s.group, 0)
	s.makeAnew(s.in)
	s.produce(0, labelled("new", 15)...)
	s.store(s.group, stale)
	consume(t, s.latestSource(), ack).expectValues(labelled("new", 15))
}

func aQuietPartitionKeepsItsOffset(t *testing.T, shared *site) {
	s := newSite(t, shared.server.forgetful(t))
	s.create(s.in, 1)
	s.produce(0, labelled("done", 3)...)
	consume(t, s.source(), ack)
	s.awaitCommit(0, 3)

	// The task commits the same offset again and again, each time with another note.
	for range 2 {
		before := s.stored(s.group, 0)
		testenv.Eventually(t, "the offset to be committed again", func() bool {
			now := s.stored(s.group, 0)
			return now.At == 3 && now.Metadata != before.Metadata
		})
	}

	// An offset that is committed later, and only once, shows when the retention has passed.
	canary := s.group + "-canary"
	s.store(canary, kadm.Offset{At: 1, LeaderEpoch: -1})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute+testenv.Patience)
	defer cancel()
	testenv.Must(t, testenv.Poll(ctx, func() bool {
		time.Sleep(200 * time.Millisecond)
		return s.stored(canary, 0).At < 0
	}))
	s.awaitCommit(0, 3)
}

func aPartitionAddedDuringARestartIsReadFromItsStart(t *testing.T, s *site) {
	s.create(s.in, 2)
	s.produce(0, labelled("before", 2)...)
	s.produce(1, labelled("before", 2)...)
	first := s.consumeAs("job", 2, s.latestSource(), ack)
	s.awaitCommit(0, 2)
	s.awaitCommit(1, 2)
	testenv.Must(t, first.Close())
	s.growTo(3)
	s.produce(2, labelled("added", 3)...)
	s.consumeAs("job", 3, s.latestSource(), ack).expectValues(labelled("added", 3))
}

func aTopicMadeAfterTheSubmitIsReadFromItsStart(t *testing.T, s *site) {
	j := consume(t, s.latestSource(), ack)
	j.awaitError("does it exist?")
	s.create(s.in, 1)
	s.produce(0, labelled("first", 3)...)
	j.expectValues(labelled("first", 3))
}

// This is how the first release committed.
func anOffsetWithoutMetadataIsResumed(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("done", 4)...)
	s.produce(0, labelled("next", 3)...)
	s.store(s.group, kadm.Offset{At: 4, LeaderEpoch: -1})
	consume(t, s.latestSource(), ack).expectValues(labelled("next", 3))
	s.awaitCommit(0, 7)
}

// The first release let a quiet partition's offset expire, and other programs commit only what they have read.
func latestHoldsBesideAnOffsetWithoutMetadata(t *testing.T, s *site) {
	s.create(s.in, 2)
	s.produce(0, labelled("done", 3)...)
	s.produce(1, labelled("history", 50)...)
	s.store(s.group, kadm.Offset{At: 3, LeaderEpoch: -1})
	j := consume(t, s.latestSource(), ack)
	s.awaitCommit(1, 50)
	s.produce(1, labelled("next", 3)...)
	j.expectValues(labelled("next", 3))
}

// The broker loses the tails of two logs, as in a power cut. One is being read, and the other's spout is down.
// The producer of a third topic keeps its records until the broker is back.
func TestBrokerCrashLosesNoLaterRecordAndMakesNoneLate(t *testing.T) {
	t.Parallel()
	broker := startServer(t)
	running, stopped, timed := newSite(t, broker), newSite(t, broker), newSite(t, broker)
	checkpointed, stateDir := newSite(t, broker), t.TempDir()
	jobs, keptBytes := map[*site]*job{}, map[*site]int64{}
	for _, s := range []*site{running, stopped, checkpointed} {
		s.create(s.in, 1)
		s.produce(0, labelled("kept", 5)...)
		log, err := os.Stat(broker.logFile(s.in))
		testenv.Must(t, err)
		keptBytes[s] = log.Size()
		s.produce(0, labelled("lost", 5)...)
	}
	jobs[running], jobs[stopped] = consume(t, running.source(), ack), consume(t, stopped.source(), ack)
	jobs[checkpointed] = resume(t, stateDir, often, watching(checkpointed.source(), ack))
	checkpointed.awaitCommit(0, 10)
	jobs[checkpointed].crash()
	checkpointed.forgetOffsets()
	timed.create(timed.in, 1)
	timed.produce(0, stamped(time.Unix(100, 0), 1)...)
	punctual := timed.consumePunctually(1, 0)
	punctual.awaitWatermark(100)
	running.awaitCommit(0, 10)
	stopped.awaitCommit(0, 10)
	testenv.Must(t, jobs[stopped].Close())
	resumeFrom := stopped.stored(stopped.group, 0)

	broker.crash()
	for s, size := range keptBytes {
		testenv.Must(t, os.Truncate(broker.logFile(s.in), size))
	}
	time.Sleep(longSilence)
	broker.recover(func() {
		running.produce(0, labelled("new", 8)...)
		stopped.produce(0, labelled("new", 8)...)
		checkpointed.produce(0, labelled("new", 8)...)
	})

	t.Run("while the spout ran", func(t *testing.T) {
		jobs[running].t = t
		jobs[running].awaitValues(labelled("new", 8))
		jobs[running].awaitError("Kafka has lost")
	})
	t.Run("while the spout was down", func(t *testing.T) {
		stopped.store(stopped.group, resumeFrom) // the real broker's short retention may have passed
		consume(t, stopped.source(), ack).expectValues(labelled("new", 8))
	})
	t.Run("after a checkpoint", func(t *testing.T) {
		resume(t, stateDir, often, watching(checkpointed.source(), ack)).expectValues(labelled("new", 8))
	})
	running.awaitCommit(0, 13)
	stopped.awaitCommit(0, 13)
	timed.produce(0, stamped(time.Unix(100, 0), 12)...)
	punctual.seen(13)
}
