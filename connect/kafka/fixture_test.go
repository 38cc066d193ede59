package kafka_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// A broker is a fake Kafka with the topics "in" and "dead".
type broker struct {
	*kfake.Cluster
	t      *testing.T
	client *kgo.Client
	admin  *kadm.Client
}

func startBroker(t *testing.T, partitions int32, options ...kfake.Opt) *broker {
	t.Helper()
	fake, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, "in", "dead"))...)
	testenv.Must(t, err)
	t.Cleanup(fake.Close)
	b := &broker{Cluster: fake, t: t}
	b.client = b.connect()
	b.admin = kadm.NewClient(b.client)
	return b
}

func (b *broker) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50*time.Millisecond))...)
	testenv.Must(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) cluster() kafka.Cluster { return kafka.Cluster{Brokers: b.ListenAddrs()} }

func (b *broker) source() kafka.SpoutConfig {
	return kafka.SpoutConfig{Cluster: b.cluster(), Topics: []string{"in"}, Group: "group", Backoff: time.Millisecond}
}

// write adds records whose values, and timestamps in seconds, are the numbers.
func (b *broker) write(partition int32, numbers ...int) {
	b.t.Helper()
	var records []*kgo.Record
	for _, n := range numbers {
		records = append(records, &kgo.Record{Topic: "in", Partition: partition, Value: fmt.Append(nil, n), Timestamp: time.Unix(int64(n), 0)})
	}
	testenv.Must(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func (b *broker) committed(partition int32) int64 {
	offsets, _ := b.admin.FetchOffsets(b.t.Context(), "group")
	if offset, ok := offsets.Lookup("in", partition); ok {
		return offset.At
	}
	return -1
}

func (b *broker) awaitCommit(partition int32, offset int64) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprint("a commit of ", offset), func() bool { return b.committed(partition) == offset })
}

func (b *broker) deadLetters(count int) (records []*kgo.Record) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), testenv.Patience)
	defer cancel()
	for client := b.connect(kgo.ConsumeTopics("dead")); len(records) < count; {
		fetches := client.PollFetches(ctx)
		testenv.Must(b.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// A job is a running topology, with what its sink has seen.
type job struct {
	*worker.Local
	t *testing.T

	mu        sync.Mutex
	tuples    []*topology.Tuple
	out       *topology.Collector
	watermark time.Time
	errors    []string
}

func planOf(build func(*topology.Builder)) (*program.Plan, error) {
	definition := topology.Define("test", func(b *topology.Builder, _ struct{}) error { build(b); return nil })
	return (*program.Bound)(definition.With(struct{}{})).Plan()
}

// planJob returns a job that has not started, and its valid plan, whose errors the job records.
func planJob(t *testing.T, build func(*topology.Builder, *job)) (*job, *program.Plan) {
	t.Helper()
	j := &job{t: t}
	plan, err := planOf(func(b *topology.Builder) {
		b.MessageTimeout(time.Hour)
		b.Set(config.ErrorsPerInterval.Name, 1000)
		build(b, j)
	})
	testenv.Must(t, err)
	testenv.Must(t, graph.Validate(plan.Graph, plan.Defaults))
	plan.Probe.Reported = func(_, text string) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.errors = append(j.errors, text)
	}
	return j, plan
}

func startJob(t *testing.T, build func(*topology.Builder, *job)) *job {
	t.Helper()
	j, plan := planJob(t, build)
	j.Local = worker.StartLocal("job", plan, plan.Defaults, testenv.Logger(t))
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// A verdict acks or fails a tuple, or leaves that to the test.
type verdict func(in *topology.Tuple, out *topology.Collector)

func ack(in *topology.Tuple, out *topology.Collector) { out.Ack(in) }
func hold(*topology.Tuple, *topology.Collector)       {}

func consume(t *testing.T, source kafka.SpoutConfig, decide verdict, settings ...topology.Config) *job {
	t.Helper()
	return startJob(t, func(b *topology.Builder, j *job) {
		for _, conf := range settings {
			for key, value := range conf {
				b.Set(key, value)
			}
		}
		b.Spout("kafka", kafka.Spout(source))
		b.Bolt("sink", j.sink(decide)).GlobalGrouping("kafka")
	})
}

type sink struct {
	topology.BaseBolt
	*job
	decide verdict
}

func (j *job) sink(decide verdict) func() topology.Bolt {
	return func() topology.Bolt { return sink{job: j, decide: decide} }
}

func (s sink) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	s.out = out
	return nil
}

func (s sink) Execute(_ context.Context, in *topology.Tuple) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tuples = append(s.tuples, in)
	s.decide(in, s.out)
}

func (s sink) Watermark(_ context.Context, watermark time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watermark = watermark
}

func (j *job) await(what string, holds func() bool) {
	j.t.Helper()
	testenv.Eventually(j.t, what, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return holds()
	})
}

// seen waits for count tuples, and returns all that have come.
func (j *job) seen(count int) (tuples []*topology.Tuple) {
	j.t.Helper()
	j.await(fmt.Sprint(count, " tuples"), func() bool {
		tuples = slices.Clone(j.tuples)
		return len(tuples) >= count
	})
	return tuples
}

func (j *job) awaitError(part string) {
	j.t.Helper()
	j.await("the error "+part, func() bool { return strings.Contains(strings.Join(j.errors, "\n"), part) })
}

func (j *job) metric(component, name string) (sum float64) {
	for _, task := range j.Stats()[component] {
		sum += task.Metrics[name]
	}
	return sum
}

func partitionOf(in *topology.Tuple) int64 { return in.Int(1) }
func offsetOf(in *topology.Tuple) int64    { return in.Int(2) }

func expectOffsets(t *testing.T, tuples []*topology.Tuple, want ...int64) {
	t.Helper()
	var got []int64
	for _, in := range tuples {
		got = append(got, offsetOf(in))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the offsets %v; want %v", got, want)
	}
}
