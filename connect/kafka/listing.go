package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file asks each broker itself. The client's own routing would answer from a cache, and would keep every
// partition waiting while it retried one that has no leader.

// A topicListing is what a broker has said of a topic.
type topicListing struct {
	id kadm.TopicID
	// leaders is by partition, and is empty if the topic does not exist.
	leaders map[int32]leader
}

// A leader is the broker that serves a partition. Its node is negative while there is none.
type leader struct{ node, epoch int32 }

// A logView is what a partition's leader has said of it.
type logView struct {
	extent
	leader
	topicID kadm.TopicID
	// written is the offset after the last record, counting those in open transactions.
	written int64
	// originals is how many partitions the topic had when the feed was made. The others were added since.
	originals int32
	// partitions is how many it has now.
	partitions int32
}

// at returns the position of an offset that is in the log now.
func (v logView) at(offset int64) position { return position{v.topicID, offset, v.epoch} }

// listTopics returns nil if no broker answers. Otherwise its error tells of the topics that cannot be read, of which
// it lists only those that are known not to exist.
func listTopics(ctx context.Context, client *kgo.Client, topics []string) (map[string]topicListing, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("reaching Kafka at %v; check the address, TLS and SASL: %w", client.OptValue(kgo.SeedBrokers), err)
	}
	listings := map[string]topicListing{}
	var problems []error
	for _, topic := range response.Topics {
		cause := kerr.ErrorForCode(topic.ErrorCode)
		switch {
		case topic.Topic == nil:
			continue
		case errors.Is(cause, kerr.UnknownTopicOrPartition):
			problems = append(problems, fmt.Errorf("reading the topic %s; does it exist? Create it, or take it out of Topics: %w", *topic.Topic, cause))
		case cause != nil:
			problems = append(problems, fmt.Errorf("reading the topic %s: %w", *topic.Topic, cause))
			continue
		}
		listing := topicListing{id: topic.TopicID, leaders: map[int32]leader{}}
		for _, p := range topic.Partitions {
			listing.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
		}
		listings[*topic.Topic] = listing
	}
	return listings, errors.Join(problems...)
}

// listLogs asks the leaders about their partitions. It leaves out those that get no answer, and its error names one.
func listLogs(ctx context.Context, client *kgo.Client, topics map[string]topicListing) (map[partitionID]logView, error) {
	// The rest of the caller's time is for going on without a broker that hangs.
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	byNode := map[int32]map[partitionID]logView{}
	for topic, listing := range topics {
		for number, l := range listing.leaders {
			if byNode[l.node] == nil {
				byNode[l.node] = map[partitionID]logView{}
			}
			byNode[l.node][partitionID{topic, number}] = logView{leader: l, topicID: listing.id, partitions: int32(len(listing.leaders))}
		}
	}
	nodes := slices.Sorted(maps.Keys(byNode))
	problems := make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { problems[i] = fillLogs(ctx, client, node, byNode[node]) })
	}
	asking.Wait()

	logs := map[partitionID]logView{}
	for _, answered := range byNode {
		maps.Copy(logs, answered)
	}
	return logs, cmp.Or(problems...)
}

// An offsetQuery is Kafka's way to ask for one end of a log.
type offsetQuery struct {
	timestamp int64
	isolation int8
}

// Kafka's isolation levels.
const (
	readUncommitted = 0
	readCommitted   = 1
)

var (
	startOfLog     = offsetQuery{timestamp: -2}
	endOfCommitted = offsetQuery{timestamp: -1, isolation: readCommitted}
	endOfWritten   = offsetQuery{timestamp: -1}
)

// fillLogs gives one broker's logs their offsets, and deletes those that it does not tell about.
func fillLogs(ctx context.Context, client *kgo.Client, node int32, logs map[partitionID]logView) (problem error) {
	ids := slices.SortedFunc(maps.Keys(logs), partitionID.compare)
	starts, startsErr := listOffsets(ctx, client, node, ids, startOfLog)
	ends, endsErr := listOffsets(ctx, client, node, ids, endOfCommitted)
	written, writtenErr := listOffsets(ctx, client, node, ids, endOfWritten)
	for _, id := range ids {
		err := cmp.Or(startsErr, endsErr, writtenErr, starts.errorOf(id), ends.errorOf(id), written.errorOf(id))
		if err != nil {
			delete(logs, id)
			problem = cmp.Or(problem, fmt.Errorf("%s has no leader that answers; it is read again when one of its brokers is back: %w", id, err))
			continue
		}
		log := logs[id]
		log.extent = extent{start: starts[id].Offset, end: ends[id].Offset, known: true}
		log.written = written[id].Offset
		log.epoch = max(log.epoch, written[id].LeaderEpoch) // the broker that listed the topic may lag
		logs[id] = log
	}
	return problem
}

type listedOffsets map[partitionID]kmsg.ListOffsetsResponseTopicPartition

func (l listedOffsets) errorOf(id partitionID) error {
	answer, exists := l[id]
	if !exists {
		return kerr.UnknownTopicOrPartition
	}
	return kerr.ErrorForCode(answer.ErrorCode)
}

// listOffsets takes ids in order.
func listOffsets(ctx context.Context, client *kgo.Client, node int32, ids []partitionID, query offsetQuery) (listedOffsets, error) {
	if node < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = query.isolation
	for i, id := range ids {
		if i == 0 || id.topic != ids[i-1].topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: id.topic})
		}
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = id.number, query.timestamp
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
	}
	response, err := request.RequestWith(ctx, client.Broker(int(node)))
	if err != nil {
		return nil, err
	}
	listed := listedOffsets{}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			listed[partitionID{topic.Topic, answer.Partition}] = answer
		}
	}
	return listed, nil
}

// endOfEpoch returns where log stops being the one that the leader of an earlier epoch had. A new leader, which may be
// the same broker after a crash, can lack records that were read, and have others in their place.
func endOfEpoch(ctx context.Context, client *kgo.Client, id partitionID, log logView, epoch int32) (position, error) {
	asked := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	asked.Partition, asked.LeaderEpoch, asked.CurrentLeaderEpoch = id.number, epoch, log.epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: id.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{asked}}}
	response, err := request.RequestWith(ctx, client.Broker(int(log.node)))
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = kerr.UnknownTopicOrPartition
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return position{}, fmt.Errorf("asking the new leader of %s where its log parts from the old: %w", id, err)
	}
	answer := response.Topics[0].Partitions[0]
	if answer.EndOffset < 0 { // nothing has been written in a later epoch
		return log.at(log.written), nil
	}
	return position{log.topicID, answer.EndOffset, answer.LeaderEpoch}, nil
}
