package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// longSilence is how long a producer or a broker is away in these tests.
const longSilence = 12 * time.Second

// stamped makes records that are a second apart, from first on.
func stamped(first time.Time, count int) []*kgo.Record {
	records := labelled(first.Format(time.RFC3339Nano), count)
	for i, r := range records {
		r.Timestamp = first.Add(time.Duration(i) * time.Second)
	}
	return records
}

// consumePunctually fails the test if a record comes after a watermark that is past it.
func (s *site) consumePunctually(tasks int, outOfOrder time.Duration) *job {
	source := s.source()
	source.EventTime, source.OutOfOrder = kafka.Timestamp, outOfOrder
	return s.submit("timed", func(b *topology.Builder, j *job) {
		b.Spout("kafka", kafka.Spout(source)).Parallelism(tasks)
		b.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if in.Time(5).Before(j.watermark) {
				s.t.Errorf("%v came after the watermark %v", in.Time(5), j.watermark)
			}
			out.Ack(in)
		})).GlobalGrouping("kafka")
	})
}

func aStalledProducerMakesNothingLate(_ *testing.T, s *site) {
	s.create(s.in, 1)
	start := time.Now().Add(-time.Minute)
	s.produce(0, stamped(start, 1)...)
	j := s.consumePunctually(1, 0)
	j.awaitWatermark(start.Unix())
	time.Sleep(longSilence)
	s.produce(0, stamped(start, 12)...)
	j.seen(13)
}

func oneWrongClockMakesNothingLate(t *testing.T, s *site) {
	s.create(s.in, 1)
	start := time.Now()
	s.produce(0, stamped(start.Add(59*time.Minute), 1)...)
	j := s.consumePunctually(1, time.Minute)
	j.await("a watermark", func() bool {
		if j.watermark.After(time.Now().Add(-2 * time.Minute)) {
			t.Fatalf("the watermark is %v", j.watermark)
		}
		return j.watermark.After(start.Add(-3 * time.Minute))
	})
	s.produce(0, labelled("punctual", 100)...)
	j.seen(101)
}

func aWrongClockInABacklogMovesNothing(_ *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, append(stamped(time.Now().Add(59*time.Minute), 1), stamped(time.Unix(100, 0), 10)...)...)
	j := s.consumePunctually(1, 0)
	j.awaitWatermark(109)
}

// The sink keeps the first record, as a window would until the watermark gets there.
func aRecordFromTheFutureDoesNotStopTheReading(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, append(stamped(time.Now().Add(59*time.Minute), 1), labelled("punctual", 100)...)...)
	source := s.source()
	source.EventTime, source.MaxUncommitted = kafka.Timestamp, 10
	consume(t, source, func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) > 0 {
			out.Ack(in)
		}
	}).seen(101)
	s.awaitCommit(0, 0)
}

// The second task has an empty partition and the third has none.
func anEmptyPartitionTakesTheTimeThatAnotherTaskHasRead(_ *testing.T, s *site) {
	s.create(s.in, 2)
	s.produce(0, stamped(time.Unix(100, 0), 10)...)
	j := s.consumePunctually(3, 2*time.Second)
	j.awaitWatermark(107)
	for second := int64(110); second < 140; second += 10 {
		s.produce(1, stamped(time.Unix(second, 0), 1)...)
		s.produce(0, stamped(time.Unix(second+9, 0), 1)...)
		j.awaitWatermark(second + 7)
	}
}

func anOpenTransactionHoldsTheWatermark(t *testing.T, s *site) {
	s.create(s.in, 2)
	writer := s.connect(kgo.TransactionalID(s.group), kgo.TransactionTimeout(5*time.Minute))
	testenv.Eventually(t, "a transaction", func() bool { return writer.BeginTransaction() == nil })
	s.produceWith(writer, 1, stamped(time.Unix(100, 0), 3)...)
	s.produce(0, stamped(time.Unix(200, 0), 1)...)
	j := s.consumePunctually(2, 0)
	j.seen(1)
	time.Sleep(longSilence)
	testenv.Must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	j.seen(4)
	j.awaitWatermark(200)
}

func anAddedPartitionIsNotLate(_ *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, stamped(time.Unix(100, 0), 1)...)
	j := s.consumePunctually(2, 0)
	j.awaitWatermark(100)
	for added := range 3 {
		second := int64(200 + 100*added)
		s.growTo(added + 2)
		s.produce(int32(added+1), stamped(time.Unix(second-50, 0), 1)...)
		s.produce(0, stamped(time.Unix(second, 0), 1)...)
		j.seen(3 + 2*added)
		j.awaitWatermark(second)
	}
}

func aPanicInEventTimeMakesADeadLetter(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.produce(0, labelled("r", 3)...)
	source := s.source()
	source.DeadLetters = s.out
	source.EventTime = func(r kafka.Record) time.Time {
		if r.Offset == 1 {
			panic("too short")
		}
		return r.Time
	}
	j := consume(t, source, ack)
	s.awaitCommit(0, 3)
	expectOffsets(t, j.seen(2), 0, 2)
	j.awaitError("offset 1 of partition 0 of " + s.in + ": panic: too short")
	if letter := s.written(1)[0]; string(letter.Value) != "r1" {
		t.Errorf("got the letter %s", letter.Value)
	}
}
