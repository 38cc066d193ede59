package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A topicHistory is what a feed remembers of a topic's name.
type topicHistory struct {
	// former is the id before the present one, which a broker that lags can still give.
	id, former kadm.TopicID
	originals  int32
	// unfetchable says that the brokers do not know the id that the client has for it.
	unfetchable bool
}

func sameTopic(a, b kadm.TopicID) bool {
	return a == b || a == kadm.TopicID{} || b == kadm.TopicID{}
}

// A survey is what Kafka said of the topics in one round.
type survey struct {
	topics map[string]topicListing
	// logs leaves out the partitions whose leaders did not answer.
	logs map[partitionID]logView
}

// takeSurvey returns what it could learn, even with an error. It lists the topics before the offsets and after them.
// So the offsets are known to be of the topic with that id, and any partition that it misses was made after every
// record below them was written.
func takeSurvey(ctx context.Context, client *kgo.Client, topics []string) (survey, error) {
	before, err := listTopics(ctx, client, topics)
	if before == nil {
		return survey{}, err
	}
	logs, logsErr := listLogs(ctx, client, before)
	after, err := listTopics(ctx, client, topics)
	if after == nil {
		return survey{topics: before}, err
	}
	maps.DeleteFunc(logs, func(id partitionID, log logView) bool {
		_, exists := after[id.topic].leaders[id.number]
		return !exists || after[id.topic].id != log.topicID
	})
	return survey{topics: after, logs: logs}, cmp.Or(err, logsErr)
}

// keepSurveying follows the topics and the ends of their partitions until ctx ends.
func (f *feed) keepSurveying(ctx context.Context) {
	everyRound(ctx, f.task, f.survey)
}

func (f *feed) survey(ctx context.Context) error {
	newest := f.beginSurvey()
	found, err := takeSurvey(ctx, f.client, f.settings.Topics)
	// The client holds on to a topic's id until it is told to forget the topic. That waits, so f.mu is not held.
	outdated := f.noteTopics(found)
	f.client.PurgeTopicsFromConsuming(outdated...)
	f.applySurvey(found, outdated, newest)
	err = cmp.Or(err, f.explainStandstills(ctx, found))

	f.mu.Lock()
	defer f.mu.Unlock()
	isPassing := found.topics != nil && f.surveyErr == nil // as when a leader has just moved
	f.surveyErr = err
	if isPassing {
		return nil
	}
	return err
}

// beginSurvey notes how far each partition has been read, and returns the newest event time that is known.
func (f *feed) beginSurvey() (newest time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.partitions {
		p.beforeSurvey = p.next.offset
	}
	return later(f.time.read, f.time.heard)
}

func (f *feed) applySurvey(found survey, outdated []string, newest time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for topic, listing := range found.topics {
		f.adopt(topic, listing)
	}
	for _, p := range f.partitions {
		p.forgotten = p.forgotten || slices.Contains(outdated, p.id.topic)
		if log, answered := found.logs[p.id]; answered {
			f.follow(p, log)
		}
	}
	f.advanceTime(found, newest, time.Now())
}

// noteTopics returns the topics that the client must forget, since it has an id for them that is no longer theirs.
// It takes out of found what a broker has said of a topic that is known to be gone.
func (f *feed) noteTopics(found survey) (outdated []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for topic, listing := range found.topics {
		history := f.topics[topic]
		switch {
		case history == nil:
			f.topics[topic] = &topicHistory{id: listing.id, originals: int32(len(listing.leaders))}
		case sameTopic(listing.id, history.id):
			history.id = cmp.Or(history.id, listing.id)
			if history.unfetchable && len(listing.leaders) > 0 {
				history.unfetchable = false
				outdated = append(outdated, topic)
			}
		case listing.id == history.former:
			delete(found.topics, topic)
			maps.DeleteFunc(found.logs, func(id partitionID, _ logView) bool { return id.topic == topic })
		default:
			*history = topicHistory{id: listing.id, former: history.id}
			outdated = append(outdated, topic)
		}
	}
	return outdated
}

// adopt makes the task's partitions of a topic match its listing.
func (f *feed) adopt(topic string, listing topicListing) {
	if len(listing.leaders) == 0 {
		return // it may come back
	}
	for _, number := range slices.Sorted(maps.Keys(listing.leaders)) {
		id := partitionID{topic, number}
		if f.byID[id] == nil && f.owns(id) {
			p := &partition{id: id, slot: len(f.partitions)}
			f.partitions = append(f.partitions, p)
			f.byID[id] = p
		}
	}
	for _, p := range f.partitions {
		if p.id.topic == topic {
			// A topic never loses partitions, so with the same id a missing one is only a broker's lag.
			_, exists := listing.leaders[p.id.number]
			p.gone = !exists && !sameTopic(listing.id, p.log.topicID)
		}
	}
}

// owns deals partitions so that an added one moves no other.
func (f *feed) owns(id partitionID) bool {
	tasks := len(f.task.TasksOf(f.task.Component()))
	return (slices.Index(f.settings.Topics, id.topic)+int(id.number))%tasks == f.task.Index()
}

// follow finds p a place in its log, if it has none.
func (f *feed) follow(p *partition, log logView) {
	log.originals = f.topics[p.id.topic].originals
	p.log = log
	switch {
	case !p.started():
		signal(f.opened)
	case !sameTopic(log.topicID, p.next.topicID):
		f.task.ReportError(madeAnewError(p.id))
		f.restart(p, log.at(log.start))
	case p.outOfRange && (p.next.offset < log.start || p.next.offset > log.written):
		from := f.settings.Reset.in(log.extent)
		f.task.ReportError(gapError(p.id, p.next.offset, from, log.extent))
		f.restart(p, log.at(from))
	case p.outOfRange || p.forgotten: // a survey can be older than the error
		f.restart(p, p.next)
	default:
		p.end = max(p.end, log.end)
	}
}

func madeAnewError(id partitionID) error {
	return fmt.Errorf("the topic %s was made anew: reading its partition %d from the start", id.topic, id.number)
}
