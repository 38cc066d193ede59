package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// A SinkConfig says where a [Sink] writes.
type SinkConfig struct {
	Cluster Cluster
	// Topic is for the records that name none.
	Topic string
	// Receipts is the compacted topic in which sinks note the batches that they have written: gale-receipts unless set.
	// Any number of sinks can share it. It is created if it does not exist.
	Receipts string
	// TransactionTimeout is how long writing one batch may take, a minute unless set. After a crash, readers of the topic
	// may have to wait for that long, if the topology does not come back sooner. No row is lost when it passes.
	TransactionTimeout time.Duration
}

// Sink writes each row exactly once, for readers with isolation.level=read_committed. The rows of a checkpoint are one
// Kafka transaction. A key goes to the partition that Java's producer would choose.
//
// encode makes a row's record: see [ToJSON]. A row is refused if that fails, or if the broker finds the record too large
// or invalid. After any other error the batch is tried again.
func Sink[T any](settings SinkConfig, encode func(row T) (Record, error)) func() sink.Sink[T] {
	if encode == nil {
		return sinkOfOwnRecords(settings, encode) // which Check refuses
	}
	return sinkOfOwnRecords(settings, func(row T) (Record, error) {
		record, err := encode(row)
		record.detach() // it is sent later, and encode may use its buffers again
		return record, err
	})
}

// sinkOfOwnRecords is [Sink] for an encode whose records share no bytes with one another.
func sinkOfOwnRecords[T any](settings SinkConfig, encode func(row T) (Record, error)) func() sink.Sink[T] {
	settings.Receipts = cmp.Or(settings.Receipts, "gale-receipts")
	settings.TransactionTimeout = cmp.Or(settings.TransactionTimeout, time.Minute)
	return func() sink.Sink[T] {
		return &exactSink[T]{settings: settings, encode: encode, chunkBytes: maxChunkBytes}
	}
}

// SinkBolt is [Sink] for tuples, for [topology.Builder.Bolt]. If encode is nil, the record is the field value, and the
// field key if there is one: each a string, a []byte or nil.
func SinkBolt(settings SinkConfig, encode func(in *topology.Tuple) (Record, error)) func() topology.Bolt {
	if encode == nil {
		encode = encodeValueField
	}
	restore := func(stored storedRecord) (Record, error) { return stored.restore(), nil }
	return sink.Bolt(sinkOfOwnRecords(settings, restore), func(in *topology.Tuple) (storedRecord, error) {
		record, err := encode(in)
		return store(record), err
	})
}

func encodeValueField(in *topology.Tuple) (Record, error) {
	if in.Index("value") < 0 {
		return Record{}, fmt.Errorf(`%q has no field "value": rename its field, or give the sink a function that encodes`, in.Source())
	}
	return encodeFields(in)
}

// A storedRecord is a record in state, which would not keep an empty key or value apart from a missing one.
type storedRecord struct {
	Topic            string
	Time             time.Time
	Key, Value       []byte
	HasKey, HasValue bool
	Headers          []Header
}

// store shares r's bytes, since a sink's bolt encodes each row before it asks for the next.
func store(r Record) storedRecord {
	return storedRecord{r.Topic, r.Time, r.Key, r.Value, r.Key != nil, r.Value != nil, r.Headers}
}

func (s storedRecord) restore() Record {
	return Record{Topic: s.Topic, Time: s.Time, Key: restoreBytes(s.Key, s.HasKey), Value: restoreBytes(s.Value, s.HasValue), Headers: s.Headers}
}

func restoreBytes(stored []byte, wasSet bool) []byte {
	switch {
	case !wasSet:
		return nil
	case stored == nil:
		return []byte{}
	}
	return stored
}

var topicPattern = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

func checkTopicName(topic string) error {
	if len(topic) > 249 || !topicPattern.MatchString(topic) || topic == "." || topic == ".." {
		return fmt.Errorf(`%.300q cannot be a topic: its name must have 1 to 249 letters, digits, ".", "_" and "-"`, topic)
	}
	return nil
}

type exactSink[T any] struct {
	settings SinkConfig
	encode   func(T) (Record, error)
	// producer is nil before the first batch, and whenever it is not known to be sound.
	producer *producer
	// chunkBytes is how much is sent at once. It shrinks to what the topics take in one of Kafka's batches.
	chunkBytes int64
}

func (s *exactSink[T]) Check() error {
	var problems []error
	for _, problem := range s.settings.Cluster.check() {
		problems = append(problems, errors.New(problem))
	}
	if s.encode == nil {
		problems = append(problems, errors.New("needs a function that makes a row's record, such as kafka.ToJSON"))
	}
	if s.settings.TransactionTimeout < time.Second {
		problems = append(problems, errors.New("needs a TransactionTimeout of at least a second"))
	}
	if s.settings.Topic == s.settings.Receipts {
		problems = append(problems, errors.New("cannot write its rows to its Receipts topic"))
	}
	if s.settings.Topic != "" {
		problems = append(problems, checkTopicName(s.settings.Topic))
	}
	return errors.Join(append(problems, checkTopicName(s.settings.Receipts))...)
}

func (s *exactSink[T]) Write(ctx context.Context, batch *sink.Batch[T]) error {
	for {
		err := s.try(ctx, batch)
		if err != nil || s.producer.hasLostEnding.Load() {
			_ = s.Close()
		}
		switch {
		case errors.Is(err, errRefused):
			return nil
		case !errors.Is(err, errChunkTooLarge):
			return err
		}
	}
}

// try is one transaction. After an error its producer must not be used again.
func (s *exactSink[T]) try(lifetime context.Context, batch *sink.Batch[T]) (err error) {
	if s.producer != nil && s.producer.writer != batch.Writer {
		_ = s.Close()
	}
	if s.producer == nil {
		s.producer, err = openProducer(lifetime, s.settings, batch.Writer)
		if err != nil {
			return err
		}
	}
	if batch.Number <= s.producer.last {
		return nil
	}
	return s.producer.transact(lifetime, batch.Number, func(ctx context.Context) error {
		d := dispatch{producer: s.producer, chunkBytes: &s.chunkBytes, refuse: batch.Refuse}
		for i, row := range batch.Rows() {
			record, err := s.recordOf(row)
			if err != nil {
				d.refuseRow(i, err)
			} else if err := d.add(ctx, i, record); err != nil {
				return err
			}
		}
		return d.finish(ctx)
	})
}

func (s *exactSink[T]) recordOf(row T) (record Record, err error) {
	defer recoverAs(&err)
	record, err = s.encode(row)
	err = cmp.Or(err, record.checkTime())
	record.Topic = cmp.Or(record.Topic, s.settings.Topic)
	switch {
	case err != nil || record.Topic != "" && record.Topic == s.settings.Topic:
		return record, err
	case record.Topic == "":
		return record, errors.New("neither the record nor the sink names a Topic")
	case record.Topic == s.settings.Receipts:
		return record, fmt.Errorf("the topic %s is only for receipts", record.Topic)
	}
	return record, checkTopicName(record.Topic)
}

func (s *exactSink[T]) Close() error {
	if s.producer != nil {
		s.producer.close()
		s.producer = nil
	}
	return nil
}
