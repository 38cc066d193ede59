package kafka_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func (s *site) sourceConfig() kafka.SourceConfig {
	return kafka.SourceConfig{Cluster: s.cluster(), Topics: []string{s.in}, Group: s.group}
}

func aStreamsWindowsAreExactOverSkewedPartitions(t *testing.T, s *site) {
	const disorder, seconds = 5, 1200
	s.create(s.in, 4) // the last stays empty
	s.create(s.out, 1)
	random, sums := rand.New(rand.NewPCG(1, 2)), map[string]int64{}
	recordOf := func(p payment) *kgo.Record {
		value, _ := json.Marshal(p)
		return &kgo.Record{Value: value}
	}
	for partition, perMinute := range []int{200, 10, 1} {
		var records []*kgo.Record
		for i := range seconds * perMinute / 60 {
			second := 6000 + i*60/perMinute - random.IntN(disorder+1)
			p := payment{Card: fmt.Sprint("c", random.IntN(3)), Cents: random.Int64N(100), At: time.Unix(int64(second), 0)}
			sums[fmt.Sprint(p.Card, " ", second/60*60)] += p.Cents
			records = append(records, recordOf(p))
		}
		if partition == 1 {
			records = slices.Insert(records, 7, &kgo.Record{Value: []byte("{")}, &kgo.Record{Value: []byte("skip")}, &kgo.Record{})
		}
		s.produce(int32(partition), records...)
	}
	want := []string{fmt.Sprintf("topic %s, partition 1, offset 7: {", s.in), fmt.Sprintf("topic %s, partition 1, offset 9: ", s.in)}
	for window, sum := range sums {
		want = append(want, fmt.Sprint(window, " ", sum))
	}

	var decoded atomic.Int64
	decode := func(r kafka.Record) (payment, error) {
		if decoded.Add(1)%20 == 0 {
			time.Sleep(time.Millisecond) // so that the faults fall within the backlog
		}
		if string(r.Value) == "skip" {
			return payment{}, kafka.ErrSkip
		}
		return kafka.FromJSON[payment](r)
	}
	dir := t.TempDir()
	start := func(tasks int) *job {
		return resume(t, dir, often, func(b *topology.Builder, _ *job) {
			payments := stream.From(b, "payments", kafka.Source(s.sourceConfig(), decode)).Parallelism(tasks).
				Timed(func(p payment) time.Time { return p.At }, disorder*time.Second, window.DropLate())
			byCard := stream.KeyBy(payments, func(p payment) string { return p.Card })
			totals := stream.Sum(byCard, "totals", window.Tumbling(time.Minute), func(p payment) int64 { return p.Cents })
			lines := stream.Map(totals, func(r stream.Result[string, int64]) string {
				return fmt.Sprint(r.Key, " ", r.Start.Unix(), " ", r.Value)
			})
			lines.To("out", kafka.Sink(s.sinkConfig(), asValue))
			bad := stream.Map(stream.Failures(b), func(f stream.Failure) string { return f.Place + ": " + f.Record })
			bad.To("bad", kafka.Sink(s.sinkConfig(), asValue))
		})
	}
	for _, tasks := range []int{1, 3} {
		before, j := decoded.Load(), start(tasks)
		testenv.Eventually(t, "some records", func() bool { return decoded.Load() > before+500 || s.stored(s.group, 0).At == 4000 })
		j.checkpoint()
		j.crash()
	}
	j := start(2)
	s.produce(2, recordOf(payment{Card: "last", At: time.Unix(9000, 0)}))
	s.awaitCommitted(len(want))
	testenv.Must(t, j.AwaitIdle(t.Context()))
	testenv.Must(t, s.connect().ProduceSync(t.Context(), &kgo.Record{Topic: s.out, Value: []byte("end")}).FirstErr())
	got := s.committedValues("end")
	slices.Sort(got)
	slices.Sort(want)
	expectEqual(t, got, want)
}

// A lookups is a topology that writes, for each key in the topic in, what a table has under that.
type lookups struct {
	*site
	table, dir string
	asked      int
}

func newLookups(t *testing.T, s *site) *lookups {
	l := &lookups{site: s, table: s.in + "-table", dir: t.TempDir()}
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.create(l.table, 3, "cleanup.policy=compact")
	return l
}

func (l *lookups) start() *job {
	text := func(r kafka.Record) (string, error) { return string(r.Value), nil }
	return resume(l.t, l.dir, often, func(b *topology.Builder, _ *job) {
		table := stream.NewTable(b, "table", kafka.Table(l.cluster(), l.table, kafka.FromJSON[int]))
		keys := stream.KeyBy(stream.From(b, "keys", kafka.Source(l.sourceConfig(), text)), func(key string) string { return key })
		found := stream.Lookup(keys, "lookup", table, func(key string, row int, found bool) string { return fmt.Sprint(key, " ", row, " ", found) })
		found.To("out", kafka.Sink(l.sinkConfig(), asValue))
	})
}

// set takes changes as key=value, or as a bare key for a deletion.
func (l *lookups) set(partition int32, changes ...string) {
	l.t.Helper()
	var records []*kgo.Record
	for _, change := range changes {
		key, value, hasValue := strings.Cut(change, "=")
		r := &kgo.Record{Topic: l.table, Partition: partition, Key: []byte(key)}
		if hasValue {
			r.Value = []byte(value)
		}
		records = append(records, r)
	}
	testenv.Must(l.t, l.connect().ProduceSync(l.t.Context(), records...).FirstErr())
}

func (l *lookups) ask(keys ...string) {
	l.t.Helper()
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Value: []byte(key)})
	}
	l.produce(0, records...)
	l.asked += len(keys)
}

// expect waits for the answers to all that has been asked, and checks the last ones.
func (l *lookups) expect(want ...string) {
	l.t.Helper()
	got := l.awaitCommitted(l.asked)
	expectEqual(l.t, got[len(got)-len(want):], want)
}

func aTableIsLoadedFirstAndWholeAfterARestart(t *testing.T, s *site) {
	l := newLookups(t, s)
	var filler []string
	for i := range 3000 {
		filler = append(filler, fmt.Sprint("k", i, "=", i))
	}
	l.set(0, append(filler, "a=1", "a=2")...)
	l.set(1, "b=3", "c=4", "c")
	l.ask("a", "b", "c")
	j := l.start()
	l.expect("a 2 true", "b 3 true", "c 0 false")
	j.crash()

	l.set(1, "b", "c=5")
	l.ask("a", "b", "c")
	l.start()
	l.expect("a 2 true", "b 0 false", "c 5 true")
}

func aTableForgetsTheRowsOfAnEarlierTopic(t *testing.T, s *site) {
	l := newLookups(t, s)
	l.set(0, "a=1", "b=2")
	l.ask("a", "b")
	j := l.start()
	l.expect("a 1 true", "b 2 true")
	j.crash()

	s.makeAnew(l.table)
	l.set(0, "b=3")
	l.ask("a", "b")
	l.start()
	l.expect("a 0 false", "b 3 true")
}

func TestNoLookUpIsMadeWhileAPartitionOfTheTableHasNoLeader(t *testing.T) {
	s, fake := fakeSite(t)
	s.out += "-answers"
	l := newLookups(t, s)
	l.set(2, "a=1")
	l.ask("a")
	outage := fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: l.table, Partitions: []int32{2}, Err: kerr.NotLeaderForPartition, Count: -1,
	})
	l.start().awaitError("has no leader")
	outage.Remove()
	l.expect("a 1 true")
}
