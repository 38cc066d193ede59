package kafka

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/topology"
)

// A BoltConfig says what a [Bolt] writes.
type BoltConfig struct {
	Cluster Cluster
	// Topic is for the records that name none.
	Topic string
	// Encode makes a tuple's record. An error fails the tuple. Without Encode, the record is the field value, and the
	// field key if there is one: each a string, a []byte or nil.
	Encode func(in *topology.Tuple) (Record, error)
}

// Bolt makes a bolt, for [topology.Builder.Bolt], that acks each tuple when all the in-sync replicas have its record.
// A key goes to the partition that Java's producer would choose.
func Bolt(settings BoltConfig) func() topology.Bolt {
	if settings.Encode == nil {
		return func() topology.Bolt { return &bolt{BoltConfig: settings, encode: encodeFields} }
	}
	return func() topology.Bolt { return &bolt{BoltConfig: settings, encode: settings.Encode} }
}

// flushTime is how long records may still be written once the task is stopped.
const flushTime = 2 * time.Second

type bolt struct {
	topology.BaseBolt
	BoltConfig
	encode func(*topology.Tuple) (Record, error)
	task   *topology.Task
	out    *topology.Collector
	writer *writer
}

func (b *bolt) Check(self topology.Node, graph map[string]topology.Node) []string {
	problems := b.Cluster.check()
	if b.Encode != nil {
		return problems
	}
	if b.Topic == "" {
		problems = append(problems, "needs a Kafka topic")
	}
	for _, in := range self.Inputs {
		stream, isDeclared := graph[in.Source].Outputs[in.Stream]
		if isDeclared && !slices.Contains(stream.Fields, "value") {
			problems = append(problems, fmt.Sprintf(`writes the field "value", which %q lacks: rename its field, or set Encode`, in.Source))
		}
	}
	return problems
}

func (b *bolt) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) (err error) {
	lifetime, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTime, cancel) })
	b.task, b.out = task, out
	b.writer, err = newWriter(lifetime, b.Cluster, max(task.MessageTimeout()/2, time.Second))
	return err
}

func (b *bolt) Execute(_ context.Context, in *topology.Tuple) {
	if in.IsTick() {
		return
	}
	record, err := b.encode(in)
	err = cmp.Or(err, record.checkTime())
	record.Topic = cmp.Or(record.Topic, b.Topic)
	if err != nil {
		b.settle(in, record.Topic, err)
		return
	}
	record.detach() // it is sent later, and encode may use its buffers again
	b.writer.write(record, func(err error) { b.settle(in, record.Topic, err) })
}

func (b *bolt) settle(in *topology.Tuple, topic string, err error) {
	if err == nil {
		b.out.Ack(in)
		return
	}
	err = fmt.Errorf("writing to the topic %s: %w", topic, err)
	b.out.Fail(in, err)
	b.task.ReportError(err)
}

func (b *bolt) Cleanup(context.Context) error { return b.writer.close() }

func encodeFields(in *topology.Tuple) (r Record, err error) {
	if r.Key, err = bytesOf(in, "key"); err == nil {
		r.Value, err = bytesOf(in, "value")
	}
	return r, err
}

func bytesOf(in *topology.Tuple, field string) ([]byte, error) {
	if in.Index(field) < 0 {
		return nil, nil
	}
	v := in.Value(in.Index(field))
	data, ok := asBytes(v)
	if !ok {
		return nil, fmt.Errorf("field %q of %q holds a %T: emit a string or a []byte, or set Encode", field, in.Source(), v)
	}
	return data, nil
}

func asBytes(value any) (data []byte, ok bool) {
	switch v := value.(type) {
	case string:
		return []byte(v), true
	case []byte:
		return v, true
	default:
		return nil, v == nil
	}
}
