package kafka

import (
	"cmp"
	"context"
	"encoding/base64"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A spanSurvey is what Kafka has said of a transactional spout's topics.
type spanSurvey struct {
	// topics is nil if no broker has answered.
	topics map[string]topicListing
	// logs is by [spanName], and leaves out the partitions that cannot be read now.
	logs map[string]spanLog
}

// surveySpans asks Kafka about every partition of the topics, and how much it shares with the log that its span in
// planned is of. It returns what it could learn, even with an error.
func surveySpans(ctx context.Context, client *kgo.Client, topics []string, planned map[string]span) (spanSurvey, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The ids come first. A span with an old id and new offsets finds no records, which are then read under the new id.
	// The other way round they would be skipped.
	listings, topicsErr := listTopics(ctx, client, topics)
	views, logsErr := listLogs(ctx, client, listings)
	found, problem := spanSurvey{topics: listings, logs: map[string]spanLog{}}, cmp.Or(topicsErr, logsErr)
	for id, view := range views {
		name := spanName(id.topic, id.number)
		log := spanLog{
			topic: id.topic, partition: id.number, topicID: spanTopicID(view.topicID), leaders: view.epoch + 1,
			start: view.start, end: view.end, sharedEnd: spanUncut, view: view,
		}
		switch s := planned[name]; {
		case s.Leaders == 0 || log.isAnew(s):
		case s.Leaders < log.leaders:
			shared, err := endOfEpoch(ctx, client, id, view, s.Leaders-1)
			if err != nil {
				problem = cmp.Or(problem, err)
				continue
			}
			log.sharedEnd = shared.offset
		case s.Leaders == log.leaders:
			log.sharedEnd = log.end
		}
		found.logs[name] = log
	}
	return found, problem
}

// lacks reports whether the topic is known not to exist.
func (s spanSurvey) lacks(topic string) bool { return s.hasDropped(topic, 0) }

// hasDropped reports whether the partition is known not to exist.
func (s spanSurvey) hasDropped(topic string, partition int32) bool {
	listing, isListed := s.topics[topic]
	_, exists := listing.leaders[partition]
	return isListed && !exists
}

// hasAllOf reports whether every partition of the topic can be read.
func (s spanSurvey) hasAllOf(topic string) bool {
	for number := range s.topics[topic].leaders {
		if _, answered := s.logs[spanName(topic, number)]; !answered {
			return false
		}
	}
	return true
}

// spanTopicID writes an id as Kafka's tools do.
func spanTopicID(id [16]byte) string {
	if id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}
