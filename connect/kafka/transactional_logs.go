package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// spanLogsOf asks Kafka about every partition of the topics, and how much it shares with the log that its span in
// planned is of. Both maps are by [spanName].
func spanLogsOf(ctx context.Context, client *kgo.Client, topics []string, planned map[string]span) (map[string]spanLog, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The ids come first. A span with an old id and new offsets finds no records, which are then read under the new id.
	// The other way round they would be skipped.
	ids, err := spanTopicIDs(ctx, client, topics)
	if err != nil {
		return nil, err
	}
	admin := kadm.NewClient(client)
	starts, startsErr := admin.ListStartOffsets(ctx, topics...)
	ends, endsErr := admin.ListCommittedOffsets(ctx, topics...)
	if err := errors.Join(startsErr, endsErr); err != nil {
		return nil, fmt.Errorf("listing the offsets of %v: %w", topics, err)
	}
	logs := map[string]spanLog{}
	for topic, partitions := range ends {
		for partition, end := range partitions {
			start, listed := starts.Lookup(topic, partition)
			if err := errors.Join(start.Err, end.Err); err != nil {
				return nil, fmt.Errorf("listing the offsets of partition %d of %s: %w", partition, topic, err)
			}
			if !listed {
				return nil, fmt.Errorf("the partitions of %s changed while they were listed", topic)
			}
			logs[spanName(topic, partition)] = spanLog{
				topic: topic, partition: partition, topicID: ids[topic], leaders: end.LeaderEpoch + 1,
				start: start.Offset, end: end.Offset, sharedEnd: spanUncut,
			}
		}
	}
	return logs, spanFindCuts(ctx, admin, logs, planned)
}

// spanTopicIDs asks a broker, where kadm would answer from the client's cache.
func spanTopicIDs(ctx context.Context, client *kgo.Client, topics []string) (map[string]string, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("reaching Kafka at %v; check the address, TLS and SASL: %w", client.OptValue(kgo.SeedBrokers), err)
	}
	ids := map[string]string{}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, fmt.Errorf("reading the topic %s; does it exist? %w", *topic.Topic, err)
		}
		ids[*topic.Topic] = spanTopicID(topic.TopicID)
	}
	return ids, nil
}

// spanTopicID writes an id as Kafka's tools do.
func spanTopicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// spanFindCuts sets each log's sharedEnd. A new leader, which may be the same broker after a crash, can lack records
// that were read and have others in their place. It knows where each earlier epoch ends in its log.
func spanFindCuts(ctx context.Context, admin *kadm.Client, logs map[string]spanLog, planned map[string]span) error {
	var request kadm.OffsetForLeaderEpochRequest
	for name, log := range logs {
		switch s := planned[name]; {
		case s.Leaders == 0 || log.isAnew(s):
		case s.Leaders < log.leaders:
			request.Add(log.topic, log.partition, s.Leaders-1)
		case s.Leaders == log.leaders:
			log.sharedEnd = log.end
			logs[name] = log
		}
	}
	if len(request) == 0 {
		return nil
	}
	answers, err := admin.OffsetForLeaderEpoch(ctx, request)
	if err != nil {
		return fmt.Errorf("asking Kafka's new leaders where their logs part from the old: %w", err)
	}
	for topic, partitions := range answers {
		for partition, answer := range partitions {
			log := logs[spanName(topic, partition)]
			if answer.Err != nil {
				return fmt.Errorf("asking the new leader of %s where its log parts from the old: %w", log, answer.Err)
			}
			log.sharedEnd = answer.EndOffset
			if answer.EndOffset < 0 { // nothing has been written in a later epoch
				log.sharedEnd = log.end
			}
			logs[spanName(topic, partition)] = log
		}
	}
	return nil
}
