package kafka_test

import (
	"testing"
	"time"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
)

func (b *broker) timedSource() kafka.SpoutConfig {
	source := b.source()
	source.EventTime, source.IdleTimeout = kafka.Timestamp, -1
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
	j.await("the failure", func() bool { return j.Flush()["kafka"][0].Outputs[0].Failed == 1 })
	b.write(0, 30)
	j.await("the replay", func() bool {
		if len(j.tuples) < 4 && j.watermark.Unix() > 20 {
			t.Fatalf("the watermark is %v before the replay", j.watermark)
		}
		return len(j.tuples) == 4
	})
	j.awaitWatermark(30)
}

func TestAnIdlePartitionStopsHoldingTheWatermark(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 2)
	b.write(0, 10, int(time.Now().Add(2*time.Hour).Unix()))
	source := b.timedSource()
	source.IdleTimeout = 200 * time.Millisecond
	j := consume(t, source, ack)
	j.awaitError("more than an hour in the future")
	j.await("the watermark to move with the clock", func() bool { return j.watermark.Unix() > 10 && j.watermark.Unix() < 100 })
}
