package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A receipt is a record in partition 0 of a compacted topic. Its key is a writer's name, and its value the number of a
// batch in decimal. A group's offsets could hold that too, but Kafka forgets them after a week, and a topology that was
// stopped for longer would then repeat a batch.

const (
	// firstLookBack is how many offsets from the end the search for a writer's receipt begins.
	firstLookBack = 1024
	// A topic that has just been made is looked for receiptsLooks times, receiptsPause apart.
	receiptsLooks = 30
	receiptsPause = 100 * time.Millisecond
)

func receipt(topic, writer string, number int64) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(writer), Value: strconv.AppendInt(nil, number, 10)}
}

// receiptsFirst is a partitioner that keeps to partition 0 of the receipts, however many that topic has or gets.
type receiptsFirst struct {
	receipts string
	others   kgo.Partitioner
}

func (p receiptsFirst) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.receipts {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return p.others.ForTopic(topic)
}

// ensureReceipts creates the topic if need be, and refuses one that would forget.
func ensureReceipts(ctx context.Context, client *kgo.Client, topic string) error {
	listed, err := listTopics(ctx, client, []string{topic})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return createReceipts(ctx, client, topic)
	}
	if err != nil || len(listed[topic].leaders) == 0 {
		return err
	}
	// Without the right to describe its settings, the topic is taken on trust.
	described, _ := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		for _, setting := range resource.Configs {
			if setting.Key == "cleanup.policy" && strings.Contains(setting.MaybeValue(), "delete") {
				return fmt.Errorf("the topic %s would forget which batches are written: set its cleanup.policy to compact", topic)
			}
		}
	}
	return nil
}

func createReceipts(ctx context.Context, client *kgo.Client, topic string) error {
	admin := kadm.NewClient(client)
	brokers, err := admin.ListBrokers(ctx)
	if err == nil {
		// Only full segments are compacted, so small ones keep the topic quick to search.
		settings := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("16777216")}
		_, err = admin.CreateTopic(ctx, 1, int16(min(3, len(brokers))), settings, topic)
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("creating the topic %s for the sink's receipts; create it yourself, with cleanup.policy=compact: %w", topic, err)
	}
	return nil
}

// lastReceipt returns the number in a writer's last committed receipt, or -1. The writer must have no open transaction.
func lastReceipt(ctx context.Context, client *kgo.Client, topic, writer string) (int64, error) {
	id := partitionID{topic, 0}
	log, err := awaitLog(ctx, client, id)
	for back := int64(firstLookBack); err == nil; back *= 16 {
		from := max(log.start, log.written-back)
		search := receiptSearch{writer: writer, committed: -1}
		err = scan(ctx, client, id, log, from, search.see)
		if err == nil && (search.committed >= 0 || from == log.start) {
			return search.committed, nil
		}
	}
	return 0, fmt.Errorf("reading the sink's receipts in the topic %s: %w", topic, err)
}

// awaitLog allows for a topic that not every broker has heard of yet.
func awaitLog(ctx context.Context, client *kgo.Client, id partitionID) (logView, error) {
	for looks := 1; ; looks++ {
		found, err := takeSurvey(ctx, client, []string{id.topic})
		if log, answered := found.logs[id]; answered {
			return log, nil
		}
		if err == nil {
			err = kerr.LeaderNotAvailable
		}
		if looks == receiptsLooks || !kerr.IsRetriable(err) {
			return logView{}, err
		}
		select {
		case <-ctx.Done():
			return logView{}, err
		case <-time.After(receiptsPause):
		}
	}
}

// scan shows see all that is in a log from an offset on, transactions' markers and aborted records too. To read only
// what is committed would mean waiting for the open transactions of every other writer.
func scan(ctx context.Context, client *kgo.Client, id partitionID, log logView, from int64, see func(*kgo.Record) error) error {
	for from < log.written {
		records, next, err := fetchRecords(ctx, client, id, log, from, readUncommitted)
		if err != nil {
			return err
		}
		if next == from {
			return fmt.Errorf("the broker has nothing at offset %d, though its log ended at %d", from, log.written)
		}
		for _, record := range records {
			if err := see(record); err != nil {
				return err
			}
		}
		from = next
	}
	return nil
}

// A receiptSearch follows one writer's transactions through the log.
type receiptSearch struct {
	writer    string
	committed int64
	// open is the receipt whose marker is still to come, or nil.
	open *kgo.Record
}

// commitMarker is the key of the record that ends a committed transaction: a version, and the type.
var commitMarker = binary.BigEndian.AppendUint16([]byte{0, 0}, uint16(kmsg.ControlRecordKeyTypeCommit))

func (s *receiptSearch) see(r *kgo.Record) (err error) {
	switch {
	case !r.Attrs.IsControl() && string(r.Key) == s.writer && r.Attrs.IsTransactional():
		s.open = r
	case r.Attrs.IsControl() && s.open != nil && r.ProducerID == s.open.ProducerID:
		if slices.Equal(r.Key, commitMarker) {
			s.committed, err = strconv.ParseInt(string(s.open.Value), 10, 64)
		}
		s.open = nil
	}
	return err
}
