package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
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
	sinks "github.com/galestream/gale/topology/sink"
)

func (s *site) sinkConfig() kafka.SinkConfig {
	return kafka.SinkConfig{Cluster: s.cluster(), Topic: s.out, Receipts: s.out + "-receipts"}
}

func asValue(text string) (kafka.Record, error) { return kafka.Record{Value: []byte(text)}, nil }

func openSink[T any](t *testing.T, settings kafka.SinkConfig, encode func(T) (kafka.Record, error)) sinks.Sink[T] {
	opened := kafka.Sink(settings, encode)()
	t.Cleanup(func() { _ = opened.(io.Closer).Close() })
	return opened
}

// deliver tries a batch until Write returns nil, as Gale does, and returns the rows that were refused.
func deliver[T any](t *testing.T, to sinks.Sink[T], writer string, number int64, rows ...T) (refused []int) {
	t.Helper()
	testenv.Eventually(t, "a delivery", func() bool {
		batch := sinks.NewBatch(writer, number, rows...)
		err := to.Write(t.Context(), batch)
		if err != nil {
			t.Log(err)
		}
		refused = slices.Sorted(maps.Keys(batch.Refused()))
		return err == nil
	})
	return refused
}

func aBatchIsWrittenOnceWhoeverTriesIt(t *testing.T, s *site) {
	s.create(s.out, 1)
	writer := s.group + "-writer"
	var buffer []byte
	inOneBuffer := func(text string) (kafka.Record, error) {
		buffer = append(buffer[:0], text...)
		return kafka.Record{Value: buffer}, nil
	}
	zombie, successor := openSink(t, s.sinkConfig(), inOneBuffer), openSink(t, s.sinkConfig(), asValue)
	deliver(t, zombie, writer, 3, "a", "b")
	deliver(t, successor, writer, 3, "a", "b") // the worker died before a checkpoint had the delivery
	deliver(t, successor, writer, 5, "c")
	deliver(t, zombie, writer, 5, "c")
	deliver(t, successor, writer, 9, "d")
	deliver(t, successor, writer+"-other", 1, "e")
	deliver(t, zombie, writer, 5, "c")
	deliver(t, zombie, writer, 10, "end")
	expectEqual(t, s.committedValues("end"), []string{"a", "b", "c", "d", "e"})

	// Kafka forgets a group's offsets, so a sink that relied on them could repeat a batch after a long stop.
	groups, err := s.admin.ListGroups(t.Context())
	testenv.Must(t, err)
	if slices.ContainsFunc(groups.Groups(), func(group string) bool { return strings.Contains(group, writer) }) {
		t.Errorf("the sink has a group among %v", groups.Groups())
	}
}

// leaveOpen is a writer that has died with a row and the receipt of a batch in an open transaction.
func (s *site) leaveOpen(writer string, number int, timeout time.Duration) {
	s.t.Helper()
	client := s.connect(kgo.TransactionalID("gale-"+writer), kgo.TransactionTimeout(timeout))
	testenv.Must(s.t, client.BeginTransaction())
	testenv.Must(s.t, client.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.out, Value: []byte("never committed")},
		&kgo.Record{Topic: s.sinkConfig().Receipts, Key: []byte(writer), Value: fmt.Append(nil, number)}).FirstErr())
}

func aTransactionThatTimesOutLosesNothing(t *testing.T, s *site) {
	s.create(s.out, 1)
	deliver(t, openSink(t, s.sinkConfig(), asValue), s.group+"-other", 1, "a")
	s.leaveOpen(s.group, 2, 3*time.Second)
	testenv.Must(t, s.connect().ProduceSync(t.Context(), &kgo.Record{Topic: s.out, Value: []byte("timed out")}).FirstErr())
	s.committedValues("timed out") // which can be read only once the broker has aborted what is before it

	deliver(t, openSink(t, s.sinkConfig(), asValue), s.group, 2, "b")
	s.leaveOpen(s.group, 3, 10*time.Minute)
	deliver(t, openSink(t, s.sinkConfig(), asValue), s.group, 3, "c", "end")
	expectEqual(t, s.committedValues("end"), []string{"a", "timed out", "b", "c"})
}

func aReceiptIsFoundBehindOtherWriters(t *testing.T, s *site) {
	s.create(s.out, 1)
	deliver(t, openSink(t, s.sinkConfig(), asValue), s.group, 1, "a")
	others := labelled("", 5000)
	for _, r := range others {
		r.Topic, r.Key = s.sinkConfig().Receipts, r.Value
	}
	testenv.Must(t, s.connect().ProduceSync(t.Context(), others...).FirstErr())
	stranger := s.connect(kgo.TransactionalID(s.group), kgo.TransactionTimeout(10*time.Minute))
	testenv.Must(t, stranger.BeginTransaction())
	testenv.Must(t, stranger.ProduceSync(t.Context(), &kgo.Record{Topic: s.sinkConfig().Receipts, Key: []byte("open")}).FirstErr())

	next := openSink(t, s.sinkConfig(), asValue)
	deliver(t, next, s.group, 1, "a")
	deliver(t, next, s.group, 2, "b")
	next = openSink(t, s.sinkConfig(), asValue)
	deliver(t, next, s.group, 2, "b")
	deliver(t, next, s.group, 3, "end")
	expectEqual(t, s.committedValues("end"), []string{"a", "b"})
}

// aNewStateSkipsNoBatch starts again with checkpoint numbers that are below those of the receipts.
func aNewStateSkipsNoBatch(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	copying := func(b *topology.Builder, _ *job) {
		b.Spout("kafka", kafka.Spout(s.source()))
		b.Bolt("copy", kafka.SinkBolt(s.sinkConfig(), nil)).GlobalGrouping("kafka")
	}
	j := resume(t, t.TempDir(), often, copying)
	for range 10 {
		j.checkpoint()
	}
	s.produce(0, labelled("first", 1)...)
	s.committedValues("first0")
	testenv.Must(t, j.Close())

	// An empty state starts from the group's offsets, which this broker soon forgets. So it gets a topic of its own.
	s.in += "-next"
	s.create(s.in, 1)
	s.produce(0, labelled("second", 2)...)
	resume(t, t.TempDir(), often, copying)
	expectEqual(t, s.committedValues("second1"), []string{"first0", "second0"})
}

func rowsThatTheBrokerWillNeverTakeAreRefused(t *testing.T, s *site) {
	s.create(s.out, 1, "max.message.bytes=20000")
	large := string(noise(1, 30_000)[0].Value)
	to := openSink(t, s.sinkConfig(), func(text string) (kafka.Record, error) {
		switch text {
		case "error":
			return kafka.Record{}, errors.New("cannot be encoded")
		case "panic":
			panic("cannot be encoded")
		case "topic":
			return kafka.Record{Topic: "no/such name"}, nil
		}
		return asValue(text)
	})
	if refused := deliver(t, to, s.group, 1, "a", "error", "panic", "topic"); !slices.Equal(refused, []int{1, 2, 3}) {
		t.Errorf("refused the rows %v", refused)
	}
	if refused := deliver(t, to, s.group, 1, "a", large, "b", "c", large, "d"); !slices.Equal(refused, []int{1, 4}) {
		t.Errorf("refused the rows %v", refused)
	}
	deliver(t, to, s.group, 1, "a", "b", "c", "d", "end")
	expectEqual(t, s.committedValues("end"), []string{"a", "b", "c", "d"})
}

func aRecordThatItsTopicFindsInvalidIsRefused(t *testing.T, s *site) {
	s.create(s.out, 1, "cleanup.policy=compact")
	if fake, isFake := s.server.(*fakeServer); isFake { // it would take a record without a key, so it is told to refuse that one by its size
		isInvalid := func(r kmsg.Request) bool {
			return slices.ContainsFunc(r.(*kmsg.ProduceRequest).Topics, func(topic kmsg.ProduceRequestTopic) bool {
				return len(topic.Partitions[0].Records) > 1000
			})
		}
		fake.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: s.out, Err: kerr.InvalidRecord, When: isInvalid, Count: -1})
	}
	to := openSink(t, s.sinkConfig(), func(key string) (kafka.Record, error) {
		if key == "" {
			return kafka.Record{Value: noise(1, 1000)[0].Value}, nil
		}
		return kafka.Record{Key: []byte(key), Value: []byte(key)}, nil
	})
	if refused := deliver(t, to, s.group, 1, "a", "b", "", "c"); !slices.Equal(refused, []int{2}) {
		t.Errorf("refused the rows %v", refused)
	}
	deliver(t, to, s.group, 1, "a", "b", "c", "end")
	expectEqual(t, s.committedValues("end"), []string{"a", "b", "c"})
}

func theSinkFitsATopicWithALowLimit(t *testing.T, s *site) {
	s.create(s.out, 1, "max.message.bytes=20000")
	var rows []string
	for _, r := range noise(60, 3000) {
		rows = append(rows, string(r.Value))
	}
	if refused := deliver(t, openSink(t, s.sinkConfig(), asValue), s.group, 1, append(rows, "end")...); refused != nil {
		t.Errorf("refused the rows %v", refused)
	}
	expectEqual(t, s.committedValues("end"), rows)
}

func aMissingTopicIsNoRefusal(t *testing.T, s *site) {
	to, batch := openSink(t, s.sinkConfig(), asValue), sinks.NewBatch(s.group, 1, "a", "end")
	testenv.Eventually(t, "an error that names the topic", func() bool {
		err := to.Write(t.Context(), batch)
		if err == nil || len(batch.Refused()) > 0 {
			t.Fatalf("got %v, and the refusals %v", err, batch.Refused())
		}
		return strings.Contains(err.Error(), "writing to the topic "+s.out+":")
	})
	s.create(s.out, 1)
	deliver(t, to, s.group, 1, "a", "end")
	expectEqual(t, s.committedValues("end"), []string{"a"})
}

func aReceiptsTopicThatForgetsIsRefused(t *testing.T, s *site) {
	s.create(s.sinkConfig().Receipts, 1, "cleanup.policy=delete")
	err := openSink(t, s.sinkConfig(), asValue).Write(t.Context(), sinks.NewBatch(s.group, 1, "a"))
	if err == nil || !strings.Contains(err.Error(), "set its cleanup.policy to compact") {
		t.Errorf("got %v", err)
	}
}

func theSinkKeepsEmptyValuesApartFromTombstones(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.produce(0, &kgo.Record{Key: []byte{}, Value: []byte{}}, &kgo.Record{}, &kgo.Record{Value: []byte("end")})
	resume(t, t.TempDir(), often, func(b *topology.Builder, _ *job) {
		b.Spout("kafka", kafka.Spout(s.source()))
		b.Bolt("copy", kafka.SinkBolt(s.sinkConfig(), nil)).GlobalGrouping("kafka")
	})
	got := s.committedRecords("end")
	if len(got) != 2 || got[0].Key == nil || got[0].Value == nil || got[1].Key != nil || got[1].Value != nil {
		t.Errorf("got %+v", got)
	}
}

// fakeSite is for a test that needs the fake's faults.
func fakeSite(t *testing.T) (*site, *kfake.Cluster) {
	t.Parallel()
	server := &fakeServer{t: t, dir: t.TempDir(), port: testenv.FreePort(t)}
	server.start()
	t.Cleanup(server.crash)
	s := newSite(t, server)
	s.create(s.out, 1)
	return s, server.fake
}

func TestALackOfRightsIsNoRefusal(t *testing.T) {
	s, fake := fakeSite(t)
	to := openSink(t, s.sinkConfig(), asValue)
	for _, fault := range []kfake.Fault{
		{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.TopicAuthorizationFailed},
		{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.TransactionalIDAuthorizationFailed},
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: s.out, Err: kerr.TopicAuthorizationFailed},
		{Keys: []kmsg.Key{kmsg.Produce}, Topic: s.sinkConfig().Receipts, Err: kerr.TopicAuthorizationFailed},
	} {
		fault.Count = -1
		active, batch := fake.Fault(fault), sinks.NewBatch(s.group, 1, "a")
		if err := to.Write(t.Context(), batch); !errors.Is(err, fault.Err) || len(batch.Refused()) > 0 {
			t.Errorf("for %v got %v, and the refusals %v", fault.Err, err, batch.Refused())
		}
		active.Remove()
	}
	deliver(t, to, s.group, 1, "a", "end")
	expectEqual(t, s.committedValues("end"), []string{"a"})
}

func TestWriteReturnsWhenItsContextEndsInAnOutage(t *testing.T) {
	s, fake := fakeSite(t)
	to := openSink(t, s.sinkConfig(), asValue)
	ctx, cancel := context.WithCancel(t.Context())
	fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cancel()
		return nil, nil, true // no answer
	})
	batch := sinks.NewBatch(s.group, 1, "a")
	if err := to.Write(ctx, batch); err == nil || len(batch.Refused()) > 0 {
		t.Errorf("got %v, and the refusals %v", err, batch.Refused())
	}
	deliver(t, to, s.group, 1, "a", "end")
	expectEqual(t, s.committedValues("end"), []string{"a"})
}

// A broker before Kafka 4 tells a producer's transactions apart by nothing, so the sink must have it fenced.
func TestADelayedEndTxnDecidesNoLaterBatch(t *testing.T) {
	s, fake := fakeSite(t)
	var delayed atomic.Pointer[kmsg.EndTxnRequest]
	fake.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		delayed.Store(request.(*kmsg.EndTxnRequest))
		return nil, errors.New("the connection breaks"), true
	})
	fencings := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, TxnID: "gale-" + s.group, Observe: true, Count: -1})
	network, filler := s.connect(), strings.Repeat("x", 600_000)
	ctx, die := context.WithCancel(t.Context())
	to := openSink(t, s.sinkConfig(), func(text string) (kafka.Record, error) {
		if text == "c" && ctx.Err() == nil { // the first filler has been sent by now
			_, _ = delayed.Load().RequestWith(ctx, network)
			die()
		}
		return asValue(text)
	})
	deliver(t, to, s.group, 1, "a")
	before := fencings.Hits()
	if err := to.Write(ctx, sinks.NewBatch(s.group, 2, filler, filler, "c")); err == nil {
		t.Fatal("the batch was written, though its worker died")
	}
	if fencings.Hits() == before {
		t.Error("the next transaction had the producer whose request is still on its way")
	}
	deliver(t, to, s.group, 2, filler, filler, "c", "end")
	expectEqual(t, s.committedValues("end"), []string{"a", filler, filler, "c"})
}

func TestACrashBetweenCommitAndDeliveryWritesTheBatchOnce(t *testing.T) {
	s, fake := fakeSite(t)
	s.create(s.in, 1)
	s.produce(0, labelled("r", 3)...)
	dir := t.TempDir()
	copying := func(b *topology.Builder, _ *job) {
		b.Spout("kafka", kafka.Spout(s.source()))
		b.Bolt("copy", kafka.SinkBolt(s.sinkConfig(), nil)).GlobalGrouping("kafka")
	}
	outage := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.CoordinatorNotAvailable, Count: -1})
	j := resume(t, dir, often, copying)
	s.awaitCommit(0, 3)
	testenv.Must(t, outage.Wait(t.Context(), 1))
	j.crash()
	outage.Remove()

	j = resume(t, dir, onDemand, copying)
	s.committedValues("r2")
	j.crash() // now the batch is delivered, and the checkpoint may not know
	resume(t, dir, often, copying)
	s.produce(0, &kgo.Record{Value: []byte("end")})
	expectEqual(t, s.committedValues("end"), []string{"r0", "r1", "r2"})
}

func TestASinksSettingsAreCheckedAtSubmit(t *testing.T) {
	_, err := planOf(func(b *topology.Builder) {
		b.Bolt("out", kafka.SinkBolt(kafka.SinkConfig{Topic: "two words", TransactionTimeout: 5}, nil))
	})
	for _, part := range []string{"at least one Kafka broker", `"two words" cannot be a topic`, "TransactionTimeout"} {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%v lacks %q", err, part)
		}
	}
}

func TestATimeThatTheClientWouldGarbleIsRefused(t *testing.T) {
	s, _ := fakeSite(t)
	to := openSink(t, s.sinkConfig(), func(year string) (kafka.Record, error) {
		at, err := time.Parse("2006", year)
		return kafka.Record{Time: at, Value: []byte(year)}, err
	})
	batch := sinks.NewBatch(s.group, 1, "2026", "9999", "1600")
	if err := to.Write(t.Context(), batch); err != nil || len(batch.Refused()) != 2 || batch.Refused()[0] != nil {
		t.Errorf("got %v, and the refusals %v", err, batch.Refused())
	}
}
