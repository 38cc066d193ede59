package kafka_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
)

// copyAll copies each record's value and time to the topic out.
func (s *site) copyAll(source kafka.SpoutConfig) *job {
	encode := func(in *topology.Tuple) (kafka.Record, error) {
		return kafka.Record{Value: in.Bytes(4), Time: in.Time(5)}, nil
	}
	return s.submit("copy", func(b *topology.Builder, _ *job) {
		b.Spout("kafka", kafka.Spout(source))
		b.Bolt("copy", kafka.Bolt(kafka.BoltConfig{Cluster: s.cluster(), Topic: s.out, Encode: encode})).ShuffleGrouping("kafka")
	})
}

func theBoltWritesOldRecords(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	yesterday := time.Now().Add(-24 * time.Hour).Truncate(time.Second)
	s.produce(0, stamped(yesterday, 3)...)
	s.copyAll(s.source())
	if got := s.written(3)[0].Timestamp; !got.Equal(yesterday) {
		t.Errorf("got the time %v; want %v", got, yesterday)
	}
}

func theBoltWritesToATopicThatIsMadeAnew(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	s.produce(0, labelled("old", 1)...)
	s.copyAll(s.source())
	s.awaitCommit(0, 1)
	s.makeAnew(s.out)
	s.produce(0, labelled("new", 1)...)
	s.awaitCommit(0, 2)
	if got := s.written(1)[0].Value; string(got) != "new0" {
		t.Errorf("got %s", got)
	}
}

// The last record is too large for the topic, and must be the only one that fails.
func theBoltWritesAllThatItsTopicTakes(t *testing.T, s *site) {
	s.create(s.in, 1, "max.message.bytes=8000000")
	s.create(s.out, 1, "max.message.bytes=100000")
	s.produce(0, slices.Concat(noise(1000, 1000), labelled("small", 1), noise(1, 200_000))...)
	source := s.source()
	source.Backoff = time.Hour
	j := s.copyAll(source)
	s.awaitCommit(0, 1001)
	j.awaitError("MESSAGE_TOO_LARGE")
	if got := len(s.written(1001)); got != 1001 {
		t.Errorf("got %d records", got)
	}
}

func (s *site) buryAll() {
	source := s.source()
	source.DeadLetters, source.Attempts = s.out, 1
	consume(s.t, source, func(in *topology.Tuple, out *topology.Collector) { out.Fail(in, errNo) })
}

func aLargeRecordBecomesADeadLetter(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.create(s.out, 1)
	records := append(noise(1, 1_020_000), &kgo.Record{Value: bytes.Repeat([]byte("squeeze "), 200_000)})
	for _, r := range records {
		s.produce(0, r)
	}
	s.buryAll()
	s.awaitCommit(0, 2)
	for _, letter := range s.written(2) {
		if !slices.ContainsFunc(records, func(r *kgo.Record) bool { return bytes.Equal(r.Value, letter.Value) }) {
			t.Errorf("got a letter of %d bytes, with %s", len(letter.Value), letter.Headers)
		}
	}
}

func deadLettersFitATopicWithALowLimit(t *testing.T, s *site) {
	s.create(s.in, 1, "max.message.bytes=8000000")
	s.create(s.out, 1, "max.message.bytes=100000")
	hugeKey := &kgo.Record{Key: noise(1, 200_000)[0].Value, Value: []byte("v")}
	s.produce(0, slices.Concat(noise(1, 200_000), []*kgo.Record{hugeKey}, noise(2000, 1000))...)
	s.buryAll()
	s.awaitCommit(0, 2002)
	whole, omitted := map[string]bool{}, map[string]string{}
	for _, letter := range s.written(2002) {
		headers := map[string]string{}
		for _, h := range letter.Headers {
			headers[h.Key] = string(h.Value)
		}
		if len(letter.Value) == 1000 {
			whole[headers["gale.offset"]] = true
		} else {
			omitted[headers["gale.offset"]] = headers["gale.omitted"]
		}
	}
	if len(whole) != 2000 || omitted["0"] != "value" || omitted["1"] != "value,key,headers" {
		t.Errorf("got %d whole letters, and %v", len(whole), omitted)
	}
}
