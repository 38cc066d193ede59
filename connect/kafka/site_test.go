package kafka_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// A site is one scenario's share of a server: a topic to read, one to write, and a group.
type site struct {
	t              *testing.T
	server         server
	address        string
	in, out, group string
	admin          *kadm.Client
}

// runScenarios runs each as a subtest with the function's name, all at once on one server, since they mostly wait.
func runScenarios(t *testing.T, scenarios ...func(*testing.T, *site)) {
	t.Parallel()
	shared := startServer(t)
	var running sync.WaitGroup
	for _, scenario := range scenarios {
		name := runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()
		running.Go(func() {
			t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) { scenario(t, newSite(t, shared)) })
		})
	}
	running.Wait()
}

func newSite(t *testing.T, at server) *site {
	id := rand.Text()[:8]
	s := &site{t: t, server: at, address: at.address(), in: "in-" + id, out: "out-" + id, group: "group-" + id}
	s.admin = kadm.NewClient(s.connect())
	return s
}

func (s *site) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.ProducerBatchMaxBytes(8<<20), kgo.UnknownTopicRetries(-1))...)
	testenv.Must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// create takes the topic's settings as name=value.
func (s *site) create(topic string, partitions int, settings ...string) {
	s.t.Helper()
	configs := map[string]*string{"retention.ms": new("-1")}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := s.admin.CreateTopic(s.t.Context(), int32(partitions), 1, configs, topic)
	testenv.Must(s.t, err)
	s.awaitPartitions(topic, partitions)
}

func (s *site) awaitPartitions(topic string, count int) {
	s.t.Helper()
	testenv.Eventually(s.t, "the partitions of "+topic, func() bool {
		ends, err := s.admin.ListEndOffsets(s.t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == count
	})
}

func (s *site) growTo(partitions int) {
	s.t.Helper()
	_, err := s.admin.UpdatePartitions(s.t.Context(), partitions, s.in)
	testenv.Must(s.t, err)
	s.awaitPartitions(s.in, partitions)
}

// makeAnew deletes a topic, and creates it with one partition.
func (s *site) makeAnew(topic string) {
	s.t.Helper()
	_, err := s.admin.DeleteTopic(s.t.Context(), topic)
	testenv.Must(s.t, err)
	s.admin = kadm.NewClient(s.connect()) // a client remembers a topic's id
	s.create(topic, 1)
}

func (s *site) produce(partition int32, records ...*kgo.Record) {
	s.t.Helper()
	client := s.connect()
	defer client.Close()
	s.produceWith(client, partition, records...)
}

func (s *site) produceWith(client *kgo.Client, partition int32, records ...*kgo.Record) {
	s.t.Helper()
	for _, r := range records {
		r.Topic, r.Partition = s.in, partition
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	testenv.Must(s.t, client.ProduceSync(ctx, records...).FirstErr())
}

// labelled makes records with the values label0, label1 and so on.
func labelled(label string, count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, &kgo.Record{Value: fmt.Append(nil, label, i)})
	}
	return records
}

// noise makes records that do not compress.
func noise(count, bytes int) (records []*kgo.Record) {
	for range count {
		value := make([]byte, bytes)
		_, _ = rand.Read(value)
		records = append(records, &kgo.Record{Value: value})
	}
	return records
}

func (s *site) cluster() kafka.Cluster { return kafka.Cluster{Brokers: []string{s.address}} }

func (s *site) source() kafka.SpoutConfig {
	return kafka.SpoutConfig{Cluster: s.cluster(), Topics: []string{s.in}, Group: s.group, Backoff: time.Millisecond}
}

// stored returns the offset -1 if the group has none.
func (s *site) stored(group string, partition int32) kadm.Offset {
	offsets, _ := s.admin.FetchOffsets(s.t.Context(), group)
	if offset, ok := offsets.Lookup(s.in, partition); ok && offset.Err == nil {
		return offset.Offset
	}
	return kadm.Offset{At: -1}
}

func (s *site) store(group string, offset kadm.Offset) {
	s.t.Helper()
	offset.Topic = s.in
	var offsets kadm.Offsets
	offsets.Add(offset)
	testenv.Eventually(s.t, "a commit", func() bool { return s.admin.CommitAllOffsets(s.t.Context(), group, offsets) == nil })
}

func (s *site) awaitCommit(partition int32, offset int64) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint("a commit of ", offset), func() bool { return s.stored(s.group, partition).At == offset })
}

// written waits for count records in the topic out, and returns all that are there.
func (s *site) written(count int) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	client := s.connect(kgo.ConsumeTopics(s.out))
	defer client.Close()
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		testenv.Must(s.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// submit is startJob for a topology with a name of its own, and the default timeout.
func (s *site) submit(name string, build func(*topology.Builder, *job)) *job {
	s.t.Helper()
	j := &job{t: s.t}
	plan, err := planOf(func(b *topology.Builder) {
		b.Set(config.ErrorsPerInterval.Name, 1000)
		build(b, j)
	})
	testenv.Must(s.t, err)
	testenv.Must(s.t, graph.Validate(plan.Graph, plan.Defaults))
	plan.Probe.Reported = func(_, text string) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.errors = append(j.errors, text)
	}
	j.Local = worker.StartLocal(name, plan, plan.Defaults, testenv.Logger(s.t))
	s.t.Cleanup(func() { _ = j.Close() })
	return j
}

func (s *site) consumeAs(name string, tasks int, source kafka.SpoutConfig, decide verdict) *job {
	s.t.Helper()
	return s.submit(name, func(b *topology.Builder, j *job) {
		b.MessageTimeout(time.Hour)
		b.Spout("kafka", kafka.Spout(source)).Parallelism(tasks)
		b.Bolt("sink", j.sink(decide)).GlobalGrouping("kafka")
	})
}

// awaitValues waits until the sink has seen the value of each record.
func (j *job) awaitValues(records []*kgo.Record) {
	j.t.Helper()
	for _, r := range records {
		j.await(fmt.Sprintf("the record %s", r.Value), func() bool {
			return slices.ContainsFunc(j.tuples, func(in *topology.Tuple) bool { return string(in.Bytes(4)) == string(r.Value) })
		})
	}
}

// expectValues waits for as many tuples as there are records, and wants just those.
func (j *job) expectValues(records []*kgo.Record) {
	j.t.Helper()
	var got, want []string
	for _, in := range j.seen(len(records)) {
		got = append(got, string(in.Bytes(4)))
	}
	for _, r := range records {
		want = append(want, string(r.Value))
	}
	if !slices.Equal(got, want) {
		j.t.Errorf("got %v; want %v", got, want)
	}
}

func (j *job) hasError(part string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.ContainsFunc(j.errors, func(text string) bool { return strings.Contains(text, part) })
}

func (j *job) deadLetters() float64 { return j.metric("kafka", "kafka.dead.letters") }
