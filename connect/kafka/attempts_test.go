package kafka_test

import (
	"context"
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
