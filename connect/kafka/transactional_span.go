package kafka

import (
	"fmt"
	"math"
)

// A span is the plan for one partition, from its first offset to the one after its last. Later releases must read it.
//
// Offsets alone do not name records: a topic that is made anew, or a log that is cut back, gives them to others.
// So a span also says which log it was planned in. One of the first release does not.
type span struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
	// TopicID is "" if the brokers give none.
	TopicID string `json:"topic_id,omitempty"`
	// Leaders is the partition's leader epoch plus one, so that 0 is unknown. No record in the span has a later epoch.
	Leaders int32 `json:"leaders,omitempty"`
}

func (s span) String() string {
	if s.From == s.To {
		return ""
	}
	return fmt.Sprintf("offsets %d to %d", s.From, s.To-1)
}

// emptyAfter returns the span that only keeps the place after s.
func (s span) emptyAfter() span {
	s.From = s.To
	return s
}

// A spanLog is a partition as its leader has it now.
type spanLog struct {
	topic     string
	partition int32
	topicID   string
	leaders   int32
	// start and end are the offsets that can be read. Those in an open Kafka transaction cannot.
	start, end int64
	// sharedEnd is where the log stops being the one that the span asked about was planned in, or spanUncut if that is unknown.
	sharedEnd int64
	// view is for asking its leader more.
	view logView
}

const spanUncut = math.MaxInt64

// spanName is a partition's key in a batch's plans.
func spanName(topic string, partition int32) string { return fmt.Sprintf("%s/%d", topic, partition) }

func (l spanLog) String() string { return fmt.Sprintf("partition %d of %s", l.partition, l.topic) }

func (l spanLog) isAnew(s span) bool {
	return s.TopicID != "" && l.topicID != "" && s.TopicID != l.topicID
}

func (l spanLog) resetTo(r Reset) int64 { return r.in(extent{start: l.start, end: l.end}) }

func (l spanLog) spanFrom(from, size int64) span {
	to := max(from, min(l.end, from+size))
	return span{Partition: l.partition, From: from, To: to, TopicID: l.topicID, Leaders: l.leaders}
}

// A spanResumption is where reading goes on. Loss says why, if that is not where it stopped.
type spanResumption struct {
	from int64
	loss error
}

// resume decides where the span after last starts.
func (l spanLog) resume(last span, reset Reset) (spanResumption, error) {
	switch {
	case l.isAnew(last):
		return spanResumption{l.start, fmt.Errorf("the topic %s was made anew: reading partition %d from its start", l.topic, l.partition)}, nil
	case l.leaders < last.Leaders:
		return spanResumption{}, fmt.Errorf("the leader of %s has the epoch %d, but %d was seen before. If that lasts, Kafka has been "+
			"restored from a backup: start over with `storm transactions reset`", l, l.leaders-1, last.Leaders-1)
	case l.sharedEnd < last.To:
		from := max(l.start, l.sharedEnd)
		return spanResumption{from, fmt.Errorf("%s was cut back after it was planned up to offset %d: going on from %d", l, last.To, from)}, nil
	case l.end < last.To && last.Leaders == 0:
		return spanResumption{}, fmt.Errorf("%s ends at %d, but was read up to %d, and the record does not tell whether it was made anew "+
			"or cut back. Start over with `storm transactions reset`", l, l.end, last.To)
	case last.To < l.start:
		from := l.resetTo(reset)
		return spanResumption{from, l.expired(last.To, from)}, nil
	}
	return spanResumption{from: last.To}, nil
}

func (l spanLog) expired(wanted, next int64) error {
	return fmt.Errorf("offset %d of %s is gone, as Kafka now has %d to %d: going on from %d. The records expired before they were read",
		wanted, l, l.start, l.end, next)
}
