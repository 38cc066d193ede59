package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

const (
	often = 20 * time.Millisecond
	// onDemand leaves checkpoints to the test.
	onDemand = time.Hour
)

// resume starts a checkpointed topology on the state in dir.
func resume(t *testing.T, dir string, every time.Duration, build func(*topology.Builder, *job)) *job {
	t.Helper()
	j, plan := planJob(t, func(b *topology.Builder, j *job) {
		b.Checkpoints(every)
		build(b, j)
	})
	var err error
	j.Local, err = worker.OpenLocal("job", plan, plan.Defaults, testenv.Logger(t), worker.LocalOptions{StateDir: dir})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = j.Abort() })
	return j
}

// watching is a topology whose sink only shows the test what the spout emits.
func watching(source kafka.SpoutConfig, decide verdict) func(*topology.Builder, *job) {
	return func(b *topology.Builder, j *job) {
		b.Spout("kafka", kafka.Spout(source))
		b.Bolt("sink", j.sink(decide)).GlobalGrouping("kafka")
	}
}

func (j *job) checkpoint() {
	j.t.Helper()
	testenv.Must(j.t, j.Checkpoint(j.t.Context()))
}

func (j *job) crash() {
	j.t.Helper()
	testenv.Must(j.t, j.Abort())
}

// forgetOffsets does what Kafka does to a group that has been quiet for a week.
func (s *site) forgetOffsets() {
	s.t.Helper()
	testenv.Eventually(s.t, "the group's end", func() bool {
		_, _ = s.admin.DeleteGroup(s.t.Context(), s.group)
		return s.stored(s.group, 0).At < 0
	})
}

// committedValues reads the topic out until it has had the value last, and returns the values before that.
func (s *site) committedValues(last string) (values []string) {
	s.t.Helper()
	for _, r := range s.committedRecords(last) {
		values = append(values, string(r.Value))
	}
	return values
}

func (s *site) committedRecords(last string) []*kgo.Record {
	s.t.Helper()
	records := s.readCommitted(func(r *kgo.Record, _ int) bool { return string(r.Value) == last })
	return records[:len(records)-1]
}

// awaitCommitted returns the first count values of the topic out.
func (s *site) awaitCommitted(count int) (values []string) {
	s.t.Helper()
	for _, r := range s.readCommitted(func(_ *kgo.Record, read int) bool { return read == count }) {
		values = append(values, string(r.Value))
	}
	return values
}

func (s *site) readCommitted(isLast func(r *kgo.Record, read int) bool) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	client := s.connect(kgo.ConsumeTopics(s.out), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		testenv.Must(s.t, fetches.Err())
		for _, r := range fetches.Records() {
			records = append(records, r)
			if isLast(r, len(records)) {
				return records
			}
		}
	}
}

func expectEqual(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %d values %.300q; want %d, %.300q", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func aCopyIsExactThroughCrashesAndRescales(t *testing.T, s *site) {
	const partitions = 5
	s.create(s.in, partitions)
	s.create(s.out, 1)
	var passed atomic.Int64
	pass := topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		passed.Add(1)
		out.Emit(in.Bytes(4))
		return nil
	}, "value")
	dir, want := t.TempDir(), make([][]string, partitions)
	start := func(tasks int) *job {
		return resume(t, dir, often, func(b *topology.Builder, _ *job) {
			b.Spout("kafka", kafka.Spout(s.source())).Parallelism(tasks)
			b.BasicBolt("pass", pass).GlobalGrouping("kafka")
			b.Bolt("copy", kafka.SinkBolt(s.sinkConfig(), nil)).GlobalGrouping("pass")
		})
	}
	producer := s.connect(kgo.ProducerLinger(0))
	feed := func(label string) {
		for p := range partitions {
			records := labelled(fmt.Sprint(p, "-", label, "-"), 100)
			s.produceWith(producer, int32(p), records...)
			for _, r := range records {
				want[p] = append(want[p], string(r.Value))
			}
		}
	}
	for round, tasks := range []int{2, 7, 1, 3} {
		j := start(tasks)
		for _, fault := range []func(){j.checkpoint, func() { testenv.Must(t, j.RollBack(t.Context())) }, j.crash} {
			before := passed.Load()
			feed(fmt.Sprint(round, ".", len(want[0])))
			testenv.Eventually(t, "more tuples", func() bool { return passed.Load() > before+150 })
			fault()
		}
	}
	start(2)
	for p := range partitions {
		s.awaitCommit(int32(p), int64(len(want[p])))
	}
	s.produce(0, &kgo.Record{Value: []byte("end")})

	got := make([][]string, partitions)
	for _, value := range s.committedValues("end") {
		got[value[0]-'0'] = append(got[value[0]-'0'], value)
	}
	for p := range partitions {
		expectEqual(t, got[p], want[p])
	}
}

func aCheckpointedTopologyGoesOnFromATrackedOne(t *testing.T, s *site) {
	s.create(s.in, 1)
	records := labelled("r", 6)
	s.produce(0, records...)
	s.store(s.group, kadm.Offset{At: 2, LeaderEpoch: -1}) // as the first release leaves it
	source := s.source()
	source.Reset = kafka.Latest
	j := resume(t, t.TempDir(), onDemand, watching(source, ack))
	j.expectValues(records[2:])

	// The spout commits every two seconds, whether or not it has got further.
	beat := s.stored(s.group, 0).Metadata
	testenv.Eventually(t, "another commit", func() bool { return s.stored(s.group, 0).Metadata != beat })
	if at, lag := s.stored(s.group, 0).At, j.metric("kafka", "kafka.lag"); at != 2 || lag != 4 {
		t.Errorf("before any checkpoint the group is at %d, and the lag is %v", at, lag)
	}
	if backlog, isReported := j.Stats()["kafka"][0].Metrics["source.backlog"]; !isReported || backlog != 0 {
		t.Errorf("with all read, the backlog is %v (reported: %v)", backlog, isReported)
	}
	j.checkpoint()
	s.awaitCommit(0, 6)
}

func anEmptyPartitionAtLatestLosesNothingAcrossARestart(t *testing.T, s *site) {
	s.create(s.in, 1)
	source, dir := s.source(), t.TempDir()
	source.Reset = kafka.Latest
	j := resume(t, dir, onDemand, watching(source, ack))
	s.awaitCommit(0, 0)
	j.crash() // before any checkpoint
	records := labelled("r", 3)
	s.produce(0, records...)
	resume(t, dir, onDemand, watching(source, ack)).expectValues(records)
}

func aCheckpointHasThePlaceOfAPartitionThatGaveNothing(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("skipped", 2)...)
	source, dir := s.source(), t.TempDir()
	source.Reset = kafka.Latest
	skipping := source
	skipping.Fields, skipping.Decode = []string{"none"}, func(kafka.Record) ([]any, error) { return nil, nil }
	j := resume(t, dir, often, watching(skipping, ack))
	s.awaitCommit(0, 2)
	s.produce(0, labelled("skipped", 2)...)
	s.awaitCommit(0, 4) // though nothing was emitted
	j.crash()

	s.forgetOffsets()
	s.growTo(2)
	records, added := labelled("r", 2), labelled("added", 2)
	s.produce(0, records...)
	s.produce(1, added...)
	j = resume(t, dir, onDemand, watching(source, ack))
	j.awaitValues(slices.Concat(records, added))
	if count := len(j.seen(4)); count != 4 {
		t.Errorf("got %d tuples", count)
	}
}

func aCheckpointOfAnEarlierTopicIsNotResumed(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("old", 3)...)
	dir := t.TempDir()
	j := resume(t, dir, often, watching(s.source(), ack))
	s.awaitCommit(0, 3)
	j.crash()
	s.makeAnew(s.in)
	records := labelled("new", 5)
	s.produce(0, records...)
	j = resume(t, dir, often, watching(s.source(), ack))
	j.expectValues(records)
	j.awaitError("was made anew")
}

func movedOffsetsAreFollowedOnce(t *testing.T, s *site) {
	s.create(s.in, 1)
	records := labelled("r", 6)
	s.produce(0, records...)
	dir := t.TempDir()
	j := resume(t, dir, often, watching(s.source(), ack))
	s.awaitCommit(0, 6)
	j.crash()

	s.store(s.group, kadm.Offset{At: 4, LeaderEpoch: -1})
	for range 2 { // a crash before the next checkpoint does not undo the move
		j = resume(t, dir, onDemand, watching(s.source(), ack))
		j.expectValues(records[4:])
		j.crash()
	}
	pending := s.stored(s.group, 0)
	j = resume(t, dir, often, watching(s.source(), ack))
	s.awaitCommit(0, 6)
	j.crash()

	s.store(s.group, pending) // as if the crash had come before the group heard of that checkpoint
	more := labelled("more", 1)
	s.produce(0, more...)
	resume(t, dir, often, watching(s.source(), ack)).expectValues(more)
}

func TestACheckpointBeforeThePartitionsAreFoundForgetsNoOffset(t *testing.T) {
	t.Parallel()
	broker, dir := startBroker(t, 2), t.TempDir()
	broker.write(0, 0, 1, 2)
	broker.write(1, 0, 1)
	j := resume(t, dir, often, watching(broker.source(), ack))
	broker.awaitCommit(0, 3)
	broker.awaitCommit(1, 2)
	j.crash()
	_, err := broker.admin.DeleteGroup(t.Context(), "group")
	testenv.Must(t, err)

	outage := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition, Count: -1})
	j = resume(t, dir, often, watching(broker.source(), ack))
	j.checkpoint()
	j.crash()
	outage.Remove()

	broker.write(0, 3)
	broker.write(1, 2)
	j = resume(t, dir, often, watching(broker.source(), ack))
	broker.awaitCommit(0, 4)
	broker.awaitCommit(1, 3)
	if count := len(j.seen(2)); count != 2 {
		t.Errorf("got %d tuples, though only 2 records are new", count)
	}
}

func TestAQuietTopicHasItsWatermarkAfterARestore(t *testing.T) {
	t.Parallel()
	broker, dir := startBroker(t, 2), t.TempDir()
	broker.write(0, 100, 200)
	source := broker.source()
	source.EventTime, source.OutOfOrder, source.IdleTimeout = kafka.Timestamp, 10*time.Second, -1
	j := resume(t, dir, often, watching(source, ack))
	broker.awaitCommit(0, 2)
	j.crash()
	if !j.watermark.IsZero() {
		t.Fatalf("the empty partition has not held the watermark, which is %v", j.watermark)
	}
	source.IdleTimeout = 0
	resume(t, dir, often, watching(source, ack)).awaitWatermark(190)
}

func TestNothingIsLateUnderReplay(t *testing.T) {
	t.Parallel()
	const count = 3000
	broker := startBroker(t, 3)
	broker.write(0, upTo(count)...)
	broker.write(1, upTo(count/10)...)
	broker.write(2, count/2, count)
	source := broker.source()
	source.EventTime = kafka.Timestamp
	dir := t.TempDir()
	var highest time.Time // that of every watermark before a checkpoint
	for _, tasks := range []int{1, 3, 2} {
		j := resume(t, dir, onDemand, func(b *topology.Builder, running *job) {
			b.Set(config.QueueTuples.Name, 16)
			b.Spout("kafka", kafka.Spout(source)).Parallelism(tasks)
			b.Bolt("sink", running.sink(func(in *topology.Tuple, out *topology.Collector) {
				if at := in.Time(5); at.Before(running.watermark) || at.Before(highest) {
					t.Errorf("a record of %v came after the watermarks %v and %v", at, running.watermark, highest)
				}
				if len(running.tuples)%50 == 0 {
					time.Sleep(5 * time.Millisecond) // so that checkpoints fall within the backlog
				}
				out.Ack(in)
			})).GlobalGrouping("kafka")
		})
		if tasks == 2 {
			j.awaitWatermark(count)
			return
		}
		var before time.Time
		j.await("a later watermark", func() bool {
			before = j.watermark
			return before.After(highest) && len(j.tuples) > 0 || before.Equal(time.Unix(count, 0))
		})
		j.checkpoint()
		j.crash()
		highest = before
	}
}

func TestAPartitionThatRunsAheadWaitsForOneThatLags(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, 2)
	broker.write(0, upTo(1000)...)
	source := broker.source()
	source.EventTime, source.IdleTimeout, source.MaxUncommitted = kafka.Timestamp, -1, 64
	j := resume(t, t.TempDir(), often, watching(source, ack))
	broker.awaitCommit(0, 64)

	broker.write(1, 499)
	broker.awaitCommit(0, 564)
	if count := len(j.seen(565)); count != 565 {
		t.Errorf("got %d tuples", count)
	}
}

func TestBackPressureMakesNoPartitionIdle(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, 2)
	broker.write(0, upTo(500)...)
	source := broker.source()
	source.EventTime, source.IdleTimeout = kafka.Timestamp, time.Millisecond
	gate := make(chan struct{})
	wait := topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		select {
		case <-gate:
		case <-ctx.Done():
		}
		out.Emit(in.Time(5))
		return nil
	}, "time")
	j := resume(t, t.TempDir(), often, func(b *topology.Builder, j *job) {
		b.Set(config.QueueTuples.Name, 4)
		b.Spout("kafka", kafka.Spout(source)).Parallelism(2)
		b.BasicBolt("slow", wait).GlobalGrouping("kafka")
		b.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if in.Time(0).Before(j.watermark) {
				t.Errorf("the record of %v came after the watermark %v", in.Time(0), j.watermark)
			}
			out.Ack(in)
		})).GlobalGrouping("slow")
	})
	// Each survey of each task asks three times. The task with the empty partition is idle long before the last.
	surveys := broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Observe: true, Count: -1})
	testenv.Must(t, surveys.Wait(t.Context(), 2*3*6))
	close(gate)
	j.seen(500)
}

func TestWithoutDeadLettersABadRecordStopsOnlyItsPartition(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, 2)
	broker.write(0, 10, 11, 12)
	broker.write(1, 20, 21)
	var isMended atomic.Bool
	source := broker.source()
	source.EventTime, source.Fields = kafka.Timestamp, []string{"value"}
	source.Decode = func(r kafka.Record) ([]any, error) {
		if string(r.Value) == "11" && !isMended.Load() {
			return nil, errors.New("unknown schema")
		}
		return []any{r.Value}, nil
	}
	j := resume(t, t.TempDir(), often, watching(source, ack))
	broker.awaitCommit(0, 1)
	broker.awaitCommit(1, 2)
	j.awaitError("offset 1 of partition 0 of in; to get past it, set DeadLetters")
	j.awaitWatermark(11)

	isMended.Store(true)
	broker.awaitCommit(0, 3)
	if count := len(j.seen(5)); count != 5 {
		t.Errorf("got %d tuples", count)
	}
}

func headersOf(r *kgo.Record) string {
	var pairs []string
	for _, h := range r.Headers {
		pairs = append(pairs, h.Key+"="+string(h.Value))
	}
	return strings.Join(pairs, " ")
}

func badRecordsAndPoisonBecomeDeadLetters(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1, "max.message.bytes=20000")
	large := noise(1, 50_000)[0]
	s.produce(0,
		&kgo.Record{Key: []byte("k"), Value: []byte("undecodable"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}},
		&kgo.Record{Value: []byte("good")}, &kgo.Record{Value: []byte("unfit")}, large,
		&kgo.Record{Value: []byte("poison"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("8")}}},
		&kgo.Record{Value: []byte("derived")})
	source := s.source()
	source.DeadLetters, source.Fields = s.out, []string{"topic", "partition", "offset", "value"}
	source.Decode = func(r kafka.Record) ([]any, error) {
		switch {
		case string(r.Value) == "unfit":
			return []any{r.Topic, r.Partition, r.Offset, make(chan int)}, nil
		case string(r.Value) == "undecodable" || len(r.Value) > 100:
			panic("no such format")
		}
		return []any{r.Topic, r.Partition, r.Offset, r.Value}, nil
	}
	parse := func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if word := string(in.Bytes(3)); word != "poison" {
			out.Emit(word, topology.Object(struct{ N int }{len(word)}))
			return nil
		}
		return topology.Permanent(errors.New("no good"))
	}
	j := resume(t, t.TempDir(), often, func(b *topology.Builder, j *job) {
		b.Spout("kafka", kafka.Spout(source))
		b.BasicBolt("parse", topology.Func(parse, "word", "size")).GlobalGrouping("kafka")
		b.Bolt("sink", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if in.String(0) == "derived" {
				out.Fail(in, topology.Permanent(errors.New("not stored")))
			} else {
				out.Ack(in)
			}
		})).GlobalGrouping("parse")
	})
	s.awaitCommit(0, 6)
	testenv.Eventually(t, "the letters", func() bool { return j.metric("kafka-dead-letters", "kafka.dead.letters") == 5 })
	testenv.Must(t, j.RollBack(t.Context()))
	s.produce(0, &kgo.Record{Value: []byte(strings.Repeat("z", 101))})

	var got []string
	for _, r := range s.committedRecords(strings.Repeat("z", 101)) {
		headers, _, _ := strings.Cut(headersOf(r), " holds ")
		got = append(got, fmt.Sprintf("%s|%s|%s", r.Key, r.Value, strings.ReplaceAll(headers, s.in, "IN")))
	}
	slices.Sort(got)
	want := []string{
		"k|undecodable|trace=7 gale.topic=IN gale.partition=0 gale.offset=0 gale.error=panic: no such format",
		"|poison|trace=8 gale.topic=IN gale.partition=0 gale.offset=4 gale.error=no good",
		`|unfit|gale.topic=IN gale.partition=0 gale.offset=2 gale.error=field "value"`,
		`|{"size":{"N":7},"word":"derived"}|gale.source=parse gale.stream=default gale.error=not stored`,
		"||gale.topic=IN gale.partition=0 gale.offset=3 gale.error=panic: no such format gale.omitted=value",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the letters\n%s", strings.Join(got, "\n"))
	}
}

func TestPoisonGoesToTheDeadLettersOfItsOwnSpout(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, 1, kfake.SeedTopics(1, "other-dead"))
	broker.write(0, 7)
	first, second := broker.source(), broker.source()
	first.DeadLetters, second.DeadLetters, second.Group = "other-dead", "dead", "second"
	j := resume(t, t.TempDir(), often, func(b *topology.Builder, j *job) {
		b.Spout("first", kafka.Spout(first))
		b.Spout("second", kafka.Spout(second))
		b.Bolt("both", j.sink(func(in *topology.Tuple, out *topology.Collector) {
			if in.Source() == "second" {
				out.Fail(in, topology.Permanent(errors.New("no good")))
			} else {
				out.Ack(in)
			}
		})).GlobalGrouping("first").GlobalGrouping("second")
	})
	if letter := broker.deadLetters(1)[0]; string(letter.Value) != "7" {
		t.Errorf("got the letter %s", letter.Value)
	}
	testenv.Must(t, j.AwaitIdle(t.Context()))
	if count := j.metric("first-dead-letters", "kafka.dead.letters"); count != 0 {
		t.Errorf("the other spout has %v letters", count)
	}
}

// The bolt that writes the letters has state, and follows every other. That must not make their emits count as edits.
func TestDeadLettersTurnNoRetryIntoARollback(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, 1)
	broker.write(0, 1)
	source := broker.source()
	source.DeadLetters = "dead"
	var hasFailed atomic.Bool
	flaky := topology.Func(func(_ context.Context, _ *topology.Tuple, out *topology.BasicCollector) error {
		out.Emit("sent")
		if !hasFailed.Swap(true) {
			return errors.New("a passing fault")
		}
		return nil
	}, "word")
	j := resume(t, t.TempDir(), often, func(b *topology.Builder, j *job) {
		b.Spout("kafka", kafka.Spout(source))
		b.BasicBolt("flaky", flaky).GlobalGrouping("kafka")
		b.Bolt("sink", j.sink(ack)).GlobalGrouping("flaky")
	})
	broker.awaitCommit(0, 1)
	j.seen(2)
	if j.hasError("rolls back") {
		t.Error("the failure has cost a rollback")
	}
}
