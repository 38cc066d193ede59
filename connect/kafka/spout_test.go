package kafka_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

var errNo = errors.New("no")

func TestOnlyTheAckedPrefixIsCommittedAndTheRestIsReadAgain(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, upTo(6)...)
	first := consume(t, b.source(), func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) != 3 {
			out.Ack(in)
		}
	})
	b.awaitCommit(0, 3)
	testenv.Eventually(t, "a lag of 3", func() bool { return first.metric("kafka", "kafka.lag") == 3 })
	testenv.Must(t, first.Close())

	second := consume(t, b.source(), ack)
	b.awaitCommit(0, 6)
	expectOffsets(t, second.seen(3), 3, 4, 5)
	if got := second.seen(1)[0].Values(); fmt.Sprint(got) != "[in 0 3 <nil> [51] 1970-01-01 00:00:03 +0000 UTC]" {
		t.Errorf("got %v", got)
	}
}

func TestGapsInACompactedTopicDoNotStopCommits(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	testenv.Must(t, errors.Join(b.DeleteTopic("in"), b.CreateTopic("in", 1, map[string]string{"cleanup.policy": "compact"})))
	for _, key := range "abccccdddde" { // the last record is never compacted, and is never acked here
		testenv.Must(t, b.client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Key: []byte{byte(key)}, Value: []byte("v")}).FirstErr())
	}
	b.Compact()
	j := consume(t, b.source(), hold)
	tuples := j.seen(5)
	expectOffsets(t, tuples, 0, 1, 5, 9, 10)
	for _, i := range []int{0, 1, 3} {
		j.out.Ack(tuples[i])
	}
	b.awaitCommit(0, 5)
	testenv.Must(t, b.DeleteRecords("in", 0, 6))
	j.out.Fail(tuples[2], errNo)
	j.out.Ack(j.seen(6)[5])
	b.awaitCommit(0, 10)
}

func TestAnExpiredOffsetFollowsTheResetPolicyAndIsReported(t *testing.T) {
	t.Parallel()
	for reset, want := range map[kafka.Reset]int64{kafka.Earliest: 7, kafka.Latest: 10} {
		b := startBroker(t, 1)
		b.write(0, upTo(10)...)
		var stored kadm.Offsets
		stored.AddOffset("in", 0, 2, -1)
		testenv.Must(t, errors.Join(b.admin.CommitAllOffsets(t.Context(), "group", stored), b.DeleteRecords("in", 0, 7)))
		source := b.source()
		source.Reset = reset
		j := consume(t, source, ack)
		j.awaitError(fmt.Sprint("offset 2 of partition 0 of in is gone, as Kafka now has 7 to 10: going on from ", want))
		b.write(0, 10)
		expectOffsets(t, j.seen(1)[:1], want)
		b.awaitCommit(0, 11)
	}
}

func TestSkippedRecordsAreCommittedWithAndWithoutTracking(t *testing.T) {
	t.Parallel()
	for ackers := range 2 {
		b := startBroker(t, 1)
		b.write(0, upTo(300)...)
		source := b.source()
		source.MaxUncommitted, source.Fields = 50, []string{"offset"}
		source.Decode = func(r kafka.Record) ([]any, error) {
			if r.Offset%3 == 2 {
				return nil, nil
			}
			return []any{r.Offset}, nil
		}
		j := consume(t, source, ack, topology.Config{"topology.acker.executors": ackers})
		if b.awaitCommit(0, 300); len(j.seen(200)) != 200 {
			t.Errorf("got %d tuples", len(j.seen(200)))
		}
	}
}

func TestRetriesGoOnAtTheUncommittedLimit(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, upTo(11)...)
	source := b.source()
	source.MaxUncommitted = 10
	j := consume(t, source, hold)
	for _, in := range j.seen(10) {
		j.out.Fail(in, errNo)
	}
	retried := j.seen(20)[10:]
	if slices.ContainsFunc(retried, func(in *topology.Tuple) bool { return offsetOf(in) == 10 }) {
		t.Fatal("a record beyond the limit was emitted")
	}
	for _, in := range retried {
		j.out.Ack(in)
	}
	b.awaitCommit(0, 10)
	expectOffsets(t, j.seen(21)[20:], 10)
}

func TestARecordThatKeepsFailingBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, upTo(4)...)
	refusal := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.TopicAuthorizationFailed, Count: -1})
	source := b.source()
	source.DeadLetters, source.Attempts, source.Fields = "dead", 4, []string{"topic", "partition", "offset"}
	source.Decode = func(r kafka.Record) ([]any, error) {
		if r.Offset == 2 {
			panic("unreadable")
		}
		return []any{r.Topic, r.Partition, r.Offset}, nil
	}
	j := consume(t, source, func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) == 1 {
			out.Fail(in, errNo)
		}
		out.Ack(in)
	})
	end := int64(4)
	testenv.Eventually(t, "a letter to be refused", func() bool {
		b.write(0, 9) // an attempt counts only if the sink has acked something since the last
		end++
		return j.hasError("offset 1 of partition 0 of in to the dead-letter topic dead")
	})
	b.awaitCommit(0, 1)
	refusal.Remove()
	b.awaitCommit(0, end)
	j.awaitError("gave up on offset 1 of partition 0 of in after 4 attempts")
	var letters []string
	for _, r := range b.deadLetters(2) {
		letters = append(letters, fmt.Sprintf("%s %s", r.Value, r.Headers[2:]))
	}
	slices.Sort(letters)
	if want := []string{
		"1 [{gale.offset 1} {gale.error failed by sink (task 2): no}]", "2 [{gale.offset 2} {gale.error panic: unreadable}]",
	}; !slices.Equal(letters, want) {
		t.Errorf("got %q", letters)
	}
}

// A worker that has been replaced can run on for a while, beside its successor.
func TestATaskDoesNotTakeBackWhatItsSuccessorHasCommitted(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 2)
	b.write(0, upTo(50)...)
	b.write(1, upTo(50)...)
	old := consume(t, b.source(), hold)
	inFlight := old.seen(100)
	offsets, err := b.admin.FetchOffsets(t.Context(), "group")
	testenv.Must(t, err)
	successors, _ := offsets.Lookup("in", 1)
	successors.At = 50
	var commit kadm.Offsets
	commit.Add(successors.Offset)

	// The task may be between reading the group and committing, so the successor insists, as a real one would.
	for offset := int64(0); offset == 0 || b.committed(1) != 50; offset++ {
		if offset == 10 {
			t.Fatalf("the offset went back to %d", b.committed(1))
		}
		testenv.Must(t, b.admin.CommitAllOffsets(t.Context(), "group", commit))
		for _, in := range inFlight {
			if offsetOf(in) == offset {
				old.out.Ack(in)
			}
		}
		b.awaitCommit(0, offset+1)
	}
}

func TestAddedPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 1, 2)
	source := b.source()
	source.Reset = kafka.Latest
	j := startJob(t, func(builder *topology.Builder, j *job) {
		builder.Spout("kafka", kafka.Spout(source))
		builder.Bolt("sink", j.sink(ack)).GlobalGrouping("kafka")
	})
	b.awaitCommit(0, 2)
	_, err := b.admin.UpdatePartitions(t.Context(), 2, "in")
	testenv.Must(t, err)
	b.client = b.connect()
	b.write(1, 3, 4, 5)
	b.awaitCommit(1, 3)
	expectOffsets(t, j.seen(3), 0, 1, 2)
}

// After a topic is made anew, the client can get the former id from a broker that lags.
func TestReadingGoesOnAfterBrokersDisownTheTopicsID(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 0, 1)
	j := consume(t, b.source(), ack)
	b.awaitCommit(0, 2)
	refusal := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "in", Err: kerr.UnknownTopicID, Count: -1})
	validation := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetForLeaderEpoch}, Observe: true, Count: -1})
	b.write(0, 2, 3)
	testenv.Eventually(t, "the client to start the partition again", func() bool { return validation.Hits() > 0 })
	refusal.Remove()
	b.awaitCommit(0, 4)
	expectOffsets(t, j.seen(4), 0, 1, 2, 3)
}

func TestAbortedRecordsAreNotRead(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.client = b.connect(kgo.TransactionalID("writer"))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		testenv.Must(t, b.client.BeginTransaction())
		b.write(0, 1, 2)
		testenv.Must(t, b.client.EndTransaction(t.Context(), outcome))
	}
	j := consume(t, b.source(), ack)
	b.awaitCommit(0, 6)
	expectOffsets(t, j.seen(2), 0, 1)
}

func TestAMissingTopicAndAStuckRecordAreReported(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 1, 2)
	source := b.source()
	source.Topics, source.MaxUncommitted = []string{"in", "typo"}, 1
	j := consume(t, source, hold, topology.Config{"topology.message.timeout.secs": 1})
	j.awaitError("reading the topic typo; does it exist?")
	j.awaitError("reading has stopped 1 records past offset 0 of partition 0 of in")
}

func TestReadingPausesWhileTheMemoryIsFull(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	records := noise(600, 100_000)
	for _, r := range records {
		r.Topic = "in"
	}
	testenv.Must(t, b.client.ProduceSync(t.Context(), records...).FirstErr())
	paused := true
	j := consume(t, b.source(), func(in *topology.Tuple, out *topology.Collector) {
		if !paused {
			out.Ack(in)
		}
	}, topology.Config{"topology.worker.max.heap.size.mb": 64, "topology.enable.message.timeouts": false, "topology.message.timeout.secs": 1})
	j.awaitError("reading has stopped")
	j.await("the held tuples", func() bool {
		if len(j.tuples) > 320 { // twice the spout's quarter
			t.Errorf("%d records are held", len(j.tuples))
		}
		paused = false
		for _, in := range j.tuples {
			j.out.Ack(in)
		}
		return true
	})
	b.awaitCommit(0, 600)
}

func TestMistakesAreRefusedAtSubmit(t *testing.T) {
	_, err := planOf(func(b *topology.Builder) {
		b.Spout("a", kafka.Spout(kafka.SpoutConfig{Fields: []string{"x"}, Attempts: -1}))
		b.Spout("b", kafka.Spout(kafka.SpoutConfig{Cluster: kafka.Cluster{User: "u"}, Topics: []string{"t"}, DeadLetters: "t"}))
		b.Bolt("c", kafka.Bolt(kafka.BoltConfig{})).ShuffleGrouping("d")
		transactional.New(b, "state").Spout("d", kafka.Transactional(kafka.TransactionalConfig{Size: -1, Fields: []string{"x"}, Decode: func(kafka.Record) ([]any, error) { return nil, nil }}))
	})
	for _, want := range []string{"one Kafka broker", "one Kafka topic", "Decode and Fields", "needs a Group", "negative Attempts",
		"SCRAM-SHA-512", "its own DeadLetters", `"c" needs a Kafka topic`, `which "d" lacks`, "negative Size"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}
