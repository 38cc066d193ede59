package kafka

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/topology"
)

// A Record is one that has been read, or is to be written. The bytes of one that was read must not be changed, nor those
// of one that an encode function has returned, since they are sent later.
type Record struct {
	Topic string
	// Partition and Offset are ignored in a write.
	Partition int32
	Offset    int64
	// Time is Kafka's timestamp, or what the source's EventTime has made of the record.
	Time       time.Time
	Key, Value []byte
	Headers    []Header
}

// A Header is one of a record's.
type Header struct {
	Key   string
	Value []byte
}

func recordOf(r *kgo.Record) Record {
	record := Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp.UTC(), Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, Header(h))
	}
	return record
}

// checkTime refuses a time that the client would turn into another, since it goes by nanoseconds since 1970.
func (r *Record) checkTime() error {
	if r.Time.IsZero() || time.Unix(0, r.Time.UnixNano()).Equal(r.Time) {
		return nil
	}
	return fmt.Errorf("the record's Time, %v, is not in the years 1678 to 2261: leave it zero for the time of writing", r.Time)
}

func (r *Record) toWrite() *kgo.Record {
	record := &kgo.Record{Topic: r.Topic, Timestamp: r.Time, Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(h))
	}
	return record
}

// size counts the bytes of the key, the value and the headers.
func (r *Record) size() int64 {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return int64(size)
}

// detach copies the bytes of a record that may be kept for long, which would otherwise pin all of its fetch.
func (r *Record) detach() {
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i] = Header{strings.Clone(h.Key), bytes.Clone(h.Value)}
	}
}

func (r *Record) place() string {
	return fmt.Sprintf("offset %d of %s", r.Offset, partitionID{r.Topic, r.Partition})
}

// A Decoder turns a record into the values of a tuple, or into nil to skip it.
type Decoder func(r Record) ([]any, error)

func (d Decoder) outputs(fields []string) []topology.Stream {
	if d == nil {
		return topology.Fields("topic", "partition", "offset", "key", "value", "time")
	}
	return topology.Fields(fields...)
}

func (d Decoder) decode(r *Record) ([]any, error) {
	if d == nil {
		return []any{r.Topic, r.Partition, r.Offset, orNil(r.Key), orNil(r.Value), r.Time}, nil
	}
	return d(*r)
}

// orNil keeps a missing key, or a tombstone, apart from an empty one.
func orNil(data []byte) any {
	if data == nil {
		return nil
	}
	return data
}

func checkReading(c Cluster, topics, fields []string, decode Decoder) []string {
	problems := c.check()
	if len(topics) == 0 {
		problems = append(problems, "needs at least one Kafka topic")
	}
	if (decode == nil) != (len(fields) == 0) {
		problems = append(problems, "needs both Decode and Fields, or neither")
	}
	return problems
}
