package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
)

func (b *broker) timedSource() kafka.SpoutConfig {
	source := b.source()
	source.EventTime = kafka.Timestamp
	return source
}

func (j *job) awaitWatermark(second int64) {
	j.t.Helper()
	j.await("the watermark", func() bool { return j.watermark.Unix() == second })
}

func TestCatchingUpOnSkewedPartitionsMakesNothingLate(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 3)
	var disordered, sparse []int
	for second := 100; second <= 20_000; second++ {
		if disordered = append(disordered, second-second%5*2); second%500 == 0 {
			sparse = append(sparse, second)
		}
	}
	b.write(0, disordered...)
	b.write(1, sparse...)
	b.write(2, disordered...)
	source := b.timedSource()
	source.OutOfOrder, source.MaxUncommitted = 10*time.Second, 100
	j := startJob(t, func(builder *topology.Builder, j *job) {
		builder.Spout("kafka", kafka.Spout(source)).Parallelism(4)
		builder.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if out.Ack(in); in.Time(5).Before(j.watermark) {
				t.Errorf("%v came after the watermark %v", in.Time(5), j.watermark)
			}
		})).GlobalGrouping("kafka")
	})
	j.seen(2*len(disordered) + len(sparse))
	j.awaitWatermark(19_990)
}

func TestARecordThatAwaitsReplayHoldsTheWatermarkAndOneInFlightDoesNot(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 10, 20)
	source := b.timedSource()
	source.Backoff = 2 * time.Second
	j := consume(t, source, hold)
	j.awaitWatermark(20)
	j.out.Fail(j.seen(2)[1], errNo)
	j.await("the failure", func() bool { return j.Stats()["kafka"][0].Outputs[0].Failed == 1 })
	b.write(0, 30)
	j.await("the replay", func() bool {
		if len(j.tuples) < 4 && j.watermark.Unix() > 20 {
			t.Fatalf("the watermark is %v before the replay", j.watermark)
		}
		return len(j.tuples) == 4
	})
	j.awaitWatermark(30)
}

func TestWithIdleTimeoutTheClockMovesTheWatermark(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 2)
	b.write(0, int(time.Now().Add(2*time.Hour).Unix()), 10)
	source := b.timedSource()
	source.IdleTimeout = 200 * time.Millisecond
	j := consume(t, source, ack)
	j.awaitError("more than an hour in the future")
	j.await("the watermark to move with the clock", func() bool { return j.watermark.Unix() > 10 && j.watermark.Unix() < 100 })
}

func TestAnOutageDoesNotCountTowardsIdleTimeout(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 10)
	source := b.timedSource()
	source.IdleTimeout = 3 * time.Second
	j := consume(t, source, ack)
	j.awaitWatermark(10)
	outage := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: "in", Err: kerr.NotLeaderForPartition, Count: -1})
	time.Sleep(5 * time.Second)
	var before time.Time
	j.await("the watermark", func() bool { before = j.watermark; return true })
	ended := time.Now()
	outage.Remove()
	j.await("the watermark to move", func() bool { return j.watermark.After(before) })
	if waited := time.Since(ended); waited < source.IdleTimeout {
		t.Errorf("the watermark moved %v after the outage", waited)
	}
}

func TestWithANegativeIdleTimeoutAPartitionFollowsOnlyItsOwnRecords(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 2)
	b.write(0, 100)
	b.write(1, 10)
	source := b.timedSource()
	source.IdleTimeout = -1
	j := consume(t, source, ack)
	for second := range 3 {
		j.awaitWatermark(int64(10 + second))
		b.awaitCommit(1, int64(second+1))
		b.write(1, 11+second)
	}
}
