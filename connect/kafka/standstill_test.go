package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology"
)

// Partition 0 has aborted records, then an open transaction, and only then the marker of the abort.
func abortedRecordsBeforeAnOpenTransactionHoldNothingUp(t *testing.T, s *site) {
	s.create(s.in, 2)
	var writers []*kgo.Client
	for _, label := range []string{"aborted", "open"} {
		writer := s.connect(kgo.TransactionalID(s.in+label), kgo.TransactionTimeout(5*time.Minute))
		testenv.Eventually(t, "a transaction", func() bool { return writer.BeginTransaction() == nil })
		s.produceWith(writer, 0, labelled(label, 2)...)
		writers = append(writers, writer)
	}
	testenv.Must(t, writers[0].EndTransaction(t.Context(), kgo.TryAbort))
	testenv.Eventually(t, "the marker", func() bool {
		ends, _ := s.admin.ListCommittedOffsets(t.Context(), s.in)
		end, _ := ends.Lookup(s.in, 0)
		return end.Offset == 2
	})
	s.produce(1, labelled("good", 3)...)

	source := s.source()
	source.EventTime = kafka.Timestamp
	timed := consume(t, source, ack)
	var list txtest.List
	batches := new(txtest.ZooKeeper).Start(t, txtest.Values(s.address, s.in, 0), list.Build)
	timed.expectValues(labelled("good", 3))
	s.awaitCommit(0, 2)
	list.Await(batches, txtest.Named("good", 3))

	testenv.Must(t, writers[1].EndTransaction(t.Context(), kgo.TryCommit))
	timed.expectValues(append(labelled("good", 3), labelled("open", 2)...))
	list.Await(batches, txtest.Named("good", 3), txtest.Named("open", 2))
}

// Partition 0 was read to an offset, cut back to 5, and written up to 8. Its leader is slow to tell of the cut.
func TestALogThatWasCutIsNotTakenAsDrained(t *testing.T) {
	t.Parallel()
	for _, readTo := range []int64{8, 10} {
		t.Run(fmt.Sprint(readTo), func(t *testing.T) {
			t.Parallel()
			b := startBroker(t, 2)
			b.write(0, 100, 101, 102, 103, 104)
			b.ShufflePartitionLeaders()
			b.write(0, 200, 201, 202)
			b.write(1, 300)
			var offsets kadm.Offsets
			offsets.Add(kadm.Offset{Topic: "in", At: readTo, LeaderEpoch: 0})
			testenv.Must(t, b.admin.CommitAllOffsets(t.Context(), "group", offsets))
			slow := b.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.OffsetForLeaderEpoch}, Topic: "in", Partitions: []int32{0}, Err: kerr.NotLeaderForPartition, Count: -1,
			})
			source := b.source()
			source.EventTime = kafka.Timestamp
			j := startJob(t, func(builder *topology.Builder, j *job) {
				builder.Spout("kafka", kafka.Spout(source))
				builder.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
					if in.Time(5).Before(j.watermark) {
						t.Errorf("%d came after the watermark %d", in.Time(5).Unix(), j.watermark.Unix())
					}
					out.Ack(in)
				})).GlobalGrouping("kafka")
			})
			j.seen(1)
			time.Sleep(2 * time.Second) // for some surveys
			slow.Remove()
			j.seen(4)
			j.await("the watermark", func() bool { return j.watermark.Unix() == 300 })
		})
	}
}

func TestAQuietPartitionWithANewLeaderHoldsNoWatermark(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 2)
	b.write(0, 100)
	source := b.source()
	source.EventTime = kafka.Timestamp
	j := consume(t, source, ack)
	j.seen(1)
	b.ShufflePartitionLeaders()
	b.write(1, 300)
	j.await("the watermark", func() bool { return j.watermark.Unix() == 300 })
	expectOffsets(t, j.seen(2), 0, 0)
}

// withoutLeader makes a partition of "in" unreadable until the fault is removed.
func (b *broker) withoutLeader(partition int32) (restore func()) {
	fault := b.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.ListOffsets, kmsg.Fetch}, Topic: "in", Partitions: []int32{partition}, Err: kerr.LeaderNotAvailable, Count: -1,
	})
	return func() { fault.Remove() }
}

func TestTheSpoutStartsWhileAPartitionHasNoLeader(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 2)
	b.write(0, 1)
	b.write(1, 2)
	restore := b.withoutLeader(1)
	j := consume(t, b.source(), ack)
	b.awaitCommit(0, 1)
	j.awaitError("partition 1 of in has no leader")
	restore()
	b.awaitCommit(1, 1)
}
