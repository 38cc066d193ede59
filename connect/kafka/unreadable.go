package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// probeBytes is how much one fetch of [passUnreadable] asks for.
const probeBytes = 1 << 20

// passUnreadable returns the first offset from from on that has, or may yet have, something to read. The client passes
// over aborted records and emptied batches without a word, so where nothing readable follows them, as when their marker
// is behind an open transaction, its user would wait for them for ever.
//
// With an error it returns how far it has got.
func passUnreadable(ctx context.Context, client *kgo.Client, id partitionID, log logView, from int64) (int64, error) {
	for from < log.end {
		records, next, err := fetchRecords(ctx, client, id, log, from, readCommitted)
		switch {
		case err != nil:
			return from, fmt.Errorf("fetching offset %d of %s: %w", from, id, err)
		case len(records) > 0:
			return records[0].Offset, nil
		case next == from:
			return from, nil
		}
		from = next
	}
	return from, nil
}

// fetchRecords returns what one fetch from an offset gives, with transactions' markers, and the offset at which to go on.
func fetchRecords(
	ctx context.Context, client *kgo.Client, id partitionID, log logView, from int64, isolation int8,
) (records []*kgo.Record, next int64, err error) {
	answer, err := fetchOnce(ctx, client, id, log, from, isolation)
	if err != nil {
		return nil, from, err
	}
	options := kgo.ProcessFetchPartitionOpts{
		KeepControlRecords: true, IsolationLevel: kgo.ReadUncommitted(), Topic: id.topic, Partition: id.number, Offset: from,
	}
	if isolation == readCommitted {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}

// fetchOnce is refused if the log has got another leader, or the topic another id.
func fetchOnce(ctx context.Context, client *kgo.Client, id partitionID, log logView, from int64, isolation int8) (*kmsg.FetchResponseTopicPartition, error) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.CurrentLeaderEpoch, asked.PartitionMaxBytes = id.number, from, log.epoch, probeBytes
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch = -1, -1 // a consumer, without a session
	request.IsolationLevel, request.MaxBytes = isolation, probeBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: id.topic, TopicID: log.topicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, client.Broker(int(log.node)))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, cmp.Or[error](kerr.ErrorForCode(response.ErrorCode), kerr.ThrottlingQuotaExceeded) // a quota is met with an empty answer
	}
	return &response.Topics[0].Partitions[0], nil
}
