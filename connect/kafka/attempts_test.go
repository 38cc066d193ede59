package kafka_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// The bolt before the sink acks all the while, and so do the trees of the records that it drops.
func aSinksOutageMakesNoDeadLetters(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	source := s.source()
	source.DeadLetters, source.Attempts = s.out, 3
	filter := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if offsetOf(in) < 100 {
			out.Emit(offsetOf(in))
		}
		return nil
	}
	var sinkIsUp atomic.Bool
	var refused, stored atomic.Int64
	j := s.submit("job", func(b *topology.Builder, j *job) {
		b.Spout("kafka", kafka.Spout(source))
		b.BasicBolt("filter", topology.Func(filter, "offset")).ShuffleGrouping("kafka")
		b.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if !sinkIsUp.Load() {
				refused.Add(1)
				out.Fail(in, errNo)
				return
			}
			stored.Add(1)
			out.Ack(in)
		})).ShuffleGrouping("filter")
	})
	s.produce(0, labelled("good", 100)...)
	end, producer := int64(100), s.connect()
	testenv.Eventually(t, "20 failures of each record", func() bool {
		s.produceWith(producer, 0, labelled("dropped", 1)...)
		end++
		return refused.Load() >= 2000 || j.deadLetters() > 0
	})
	sinkIsUp.Store(true)
	s.awaitCommit(0, end)
	if letters := j.deadLetters(); stored.Load() != 100 || letters > 0 {
		t.Errorf("%d records were stored, and %v are dead letters", stored.Load(), letters)
	}
}

// Once reading has stopped, the sink has nothing to ack that would show that it works.
func aBadRecordAtTheUncommittedLimitBecomesADeadLetter(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.produce(0, labelled("r", 2000)...)
	source := s.source()
	source.DeadLetters, source.MaxUncommitted = s.out, 5
	consume(t, source, func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) == 0 {
			out.Fail(in, errNo)
			return
		}
		out.Ack(in)
	})
	s.awaitCommit(0, 2000)
	if letters := s.written(1); len(letters) != 1 || string(letters[0].Value) != "r0" {
		t.Errorf("got %d letters, and first %s", len(letters), letters[0].Value)
	}
}

func aRecordThatPanicsABoltIsNamed(t *testing.T, s *site) {
	s.create(s.in, 2)
	s.produce(1, labelled("r", 5)...)
	j := consume(t, s.source(), func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) == 3 {
			panic("bad record")
		}
		out.Ack(in)
	})
	j.awaitError("offset 3 of partition 1 of " + s.in)
}

// The sink never answers for the first record. For a while it answers for none, though the filter's trees succeed.
func aTimeoutUsesAnAttemptOnlyWhileEveryBoltAcks(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.produce(0, labelled("r", 2)...)
	source := s.source()
	source.DeadLetters, source.Attempts = s.out, 3
	filter := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if string(in.Bytes(4)) != "dropped0" {
			out.Emit(offsetOf(in))
		}
		return nil
	}
	var sinkIsUp atomic.Bool
	var unanswered atomic.Int64
	j := s.submit("job", func(b *topology.Builder, j *job) {
		b.MessageTimeout(time.Second)
		b.Spout("kafka", kafka.Spout(source))
		b.BasicBolt("filter", topology.Func(filter, "offset")).ShuffleGrouping("kafka")
		b.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if !sinkIsUp.Load() || in.Int(0) == 0 {
				unanswered.Add(1)
				return
			}
			out.Ack(in)
		})).ShuffleGrouping("filter")
	})
	producer := s.connect()
	writeUntil := func(label string, holds func() bool) {
		testenv.Eventually(t, "timeouts", func() bool {
			s.produceWith(producer, 0, labelled(label, 1)...)
			return holds()
		})
	}
	buried := func() bool { return j.deadLetters() > 0 }
	writeUntil("dropped", func() bool { return unanswered.Load() >= 10 || buried() })
	if buried() {
		t.Fatal("the outage made a dead letter")
	}
	sinkIsUp.Store(true)
	writeUntil("good", buried)
	if letter := s.written(1)[0]; string(letter.Value) != "r0" {
		t.Errorf("got the letter %s", letter.Value)
	}
}

// keepWriting adds records to partition 0 until a condition holds.
func (s *site) keepWriting(what string, holds func() bool) {
	s.t.Helper()
	producer := s.connect()
	testenv.Eventually(s.t, what, func() bool {
		s.produceWith(producer, 0, labelled("more", 4)...)
		return holds()
	})
}

// withBranch has a sink that every record reaches, and a pager that those reach that alerts picks.
func (s *site) withBranch(sink verdict, alerts func(offset int64) bool, pager verdict) *job {
	source := s.source()
	source.DeadLetters, source.Attempts = s.out, 2
	pick := func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if alerts(offsetOf(in)) {
			out.Emit(offsetOf(in))
		}
		return ctx.Err()
	}
	return s.submit("job", func(b *topology.Builder, j *job) {
		b.MessageTimeout(time.Second)
		b.Spout("kafka", kafka.Spout(source))
		b.Bolt("sink", j.sink(sink)).GlobalGrouping("kafka")
		b.BasicBolt("alerts", topology.Func(pick, "offset")).ShuffleGrouping("kafka")
		b.Bolt("pager", new(job).sink(pager)).ShuffleGrouping("alerts")
	})
}

func aTimeoutBecomesADeadLetterBesideAnIdleBranch(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.produce(0, labelled("bad", 2)...)
	ackTheRest := func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) >= 2 {
			out.Ack(in)
		}
	}
	j := s.withBranch(ackTheRest, func(int64) bool { return false }, ack)
	s.keepWriting("two dead letters", func() bool { return j.deadLetters() >= 2 })
	s.expectLetters("bad0", "bad1")
}

func aStuckBranchThatKeepsGettingRecordsMakesNoDeadLetters(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	var replays atomic.Int64
	j := s.withBranch(ack, func(offset int64) bool { return offset%2 == 0 }, func(in *topology.Tuple, _ *topology.Collector) {
		if in.Int(0) == 0 {
			replays.Add(1)
		}
	})
	s.keepWriting("timeouts", func() bool { return replays.Load() >= 9 || j.deadLetters() > 0 })
	if letters := j.deadLetters(); letters > 0 {
		t.Errorf("the outage made %v dead letters", letters)
	}
}

func (s *site) expectLetters(want ...string) {
	s.t.Helper()
	var got []string
	for _, letter := range s.written(len(want)) {
		got = append(got, string(letter.Value))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.t.Errorf("got the letters %v; want %v", got, want)
	}
}

// The bad record's task has nothing else to read.
func aBadRecordOnAQuietPartitionOfABusyTopicBecomesADeadLetter(t *testing.T, s *site) {
	s.create(s.in, 2)
	s.create(s.out, 1)
	s.produce(1, labelled("bad", 1)...)
	source := s.source()
	source.DeadLetters, source.Attempts = s.out, 4
	j := s.consumeAs("job", 2, source, func(in *topology.Tuple, out *topology.Collector) {
		if partitionOf(in) == 1 {
			out.Fail(in, errNo)
			return
		}
		out.Ack(in)
	})
	s.keepWriting("a dead letter", func() bool { return j.deadLetters() > 0 })
	s.expectLetters("bad0")
	s.awaitCommit(1, 1)
}

// News of those acks is still on its way when the quiet partition's record first fails.
func anotherTasksAcksFromBeforeAnOutageUseNoAttempts(t *testing.T, s *site) {
	s.create(s.in, 2)
	s.create(s.out, 1)
	source := s.source()
	source.DeadLetters, source.Attempts = s.out, 2
	var refused atomic.Int64
	j := s.consumeAs("job", 2, source, func(in *topology.Tuple, out *topology.Collector) {
		switch {
		case partitionOf(in) == 1:
			refused.Add(1)
			out.Fail(in, errNo)
		case refused.Load() == 0:
			out.Ack(in)
		}
	})
	commits := map[int64]bool{}
	s.keepWriting("several commits", func() bool {
		commits[s.stored(s.group, 0).At] = true
		return len(commits) >= 8
	})
	s.produce(1, labelled("good", 1)...)
	testenv.Eventually(t, "failures", func() bool { return refused.Load() >= 50 || j.deadLetters() > 0 })
	if j.deadLetters() > 0 {
		t.Error("the outage made a dead letter")
	}
}

// A batcher acks ten tuples at a time. The value "bad0" panics it when it comes, or else when its batch is full.
type batcher struct {
	topology.BaseBolt
	panicsAtOnce bool
	out          *topology.Collector
	held         []*topology.Tuple
}

func (b *batcher) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	b.out = out
	return nil
}

func (b *batcher) Execute(_ context.Context, in *topology.Tuple) {
	b.held = append(b.held, in)
	isFull := len(b.held) == 10
	hasBad := slices.ContainsFunc(b.held, func(held *topology.Tuple) bool { return string(held.Bytes(4)) == "bad0" })
	if hasBad && (isFull || b.panicsAtOnce) {
		panic("bad record")
	}
	if isFull {
		for _, held := range b.held {
			b.out.Ack(held)
		}
		b.held = nil
	}
}

func aBoltThatBatchesLosesOnlyTheBadRecord(t *testing.T, s *site) {
	for _, panicsAtOnce := range []bool{true, false} {
		s.in, s.out, s.group = s.in+"x", s.out+"x", s.group+"x"
		s.create(s.in, 1)
		s.create(s.out, 1)
		s.produce(0, slices.Concat(labelled("good", 5), labelled("bad", 1))...)
		source := s.source()
		source.DeadLetters, source.Backoff, source.Attempts = s.out, 20*time.Millisecond, 8
		j := s.submit("job", func(b *topology.Builder, _ *job) {
			b.Spout("kafka", kafka.Spout(source))
			b.Bolt("sink", func() topology.Bolt { return &batcher{panicsAtOnce: panicsAtOnce} }).GlobalGrouping("kafka")
		})
		s.keepWriting("a commit past the bad record", func() bool { return s.stored(s.group, 0).At > 5 })
		s.expectLetters("bad0")
		testenv.Must(t, j.Close())
	}
}
