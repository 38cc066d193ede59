package kafka

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/topology"
)

// maxQueuedBytes is how much of a partition may wait to be taken before fetching it is paused.
const maxQueuedBytes = 4 << 20

// A feed reads one task's share of the partitions, and works out their event time. It knows nothing of what becomes
// of the records, or of where positions are stored. Its user:
//
//   - runs [feed.keepSurveying], and gives [feed.start] a position for each of [feed.openings];
//   - takes records with [feed.take], and stores the position of the first that is not done;
//   - passes [feed.newestRead] to the other tasks' [feed.hear].
//
// It is safe for concurrent use, and only keepSurveying waits for Kafka.
type feed struct {
	settings *SpoutConfig
	task     *topology.Task
	memory   *topology.Memory
	client   *kgo.Client
	// opened gets a signal when a survey leaves partitions to be started.
	opened chan struct{}

	mu         sync.Mutex
	partitions []*partition
	byID       map[partitionID]*partition
	topics     map[string]*topicHistory
	// surveyErr is why the last survey did not learn everything.
	surveyErr error
	time      eventTime
}

func newFeed(settings *SpoutConfig, task *topology.Task, client *kgo.Client) *feed {
	return &feed{
		settings: settings, task: task, memory: task.Memory(), client: client, opened: make(chan struct{}, 1),
		byID: map[partitionID]*partition{}, topics: map[string]*topicHistory{},
	}
}

// An opening is a partition that waits to be told where to start.
type opening struct {
	id  partitionID
	log logView
}

func (f *feed) openings() (waiting []opening) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.partitions {
		if !p.started() && !p.gone && p.log.known {
			waiting = append(waiting, opening{p.id, p.log})
		}
	}
	return waiting
}

// start has a partition read from at. The clock is the event time that it had reached there, or zero.
func (f *feed) start(id partitionID, at position, clock time.Time) bookmark {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.byID[id]
	p.clock = later(p.clock, clock)
	f.restart(p, at)
	return p.untaken()
}

// restart has p read from at, at first or after a cut in its log.
func (f *feed) restart(p *partition, at position) {
	p.begin(at)
	p.id.fetchFrom(f.client, at)
	f.task.Logger().Info("Reading a Kafka partition", "topic", p.id.topic, "partition", p.id.number, "offset", at.offset)
}

// A progress is how far a partition that has been started has got.
type progress struct {
	id   partitionID
	slot int
	// resume is the place of the first record that is still needed.
	resume bookmark
	// end is the offset after the last readable record.
	end int64
	// originals is as in a [logView].
	originals int32
	// clock is the event time that the partition has reached.
	clock time.Time
	// interim, if it has a move, is what the group is to have in the place of resume.
	interim commit
}

// progress counts every record that has been taken as done.
func (f *feed) progress() (all []progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.partitions {
		if p.started() && !p.gone {
			all = append(all, progress{id: p.id, slot: p.slot, resume: p.untaken(), end: p.end, originals: p.log.originals, clock: p.clock})
		}
	}
	return all
}

// holding returns how many partitions the task has, and the bytes of their records that have not been taken.
func (f *feed) holding() (partitions int, bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.partitions {
		bytes += p.queuedBytes
	}
	return len(f.partitions), bytes
}

// take returns the next record of a partition whose slot hasRoom, if there is one. It can return an error as well.
func (f *feed) take(hasRoom func(slot int) bool) (a arrival, ok bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.choose(hasRoom)
	if p == nil {
		err = f.fetch()
		p = f.choose(hasRoom)
	}
	if p == nil {
		return arrival{}, false, err
	}
	return p.pop(), true, err
}

// putBack undoes the latest take.
func (f *feed) putBack(a arrival) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.partitions[a.slot].unpop(a)
}

// choose returns the partition to take from, or nil if a fetch must come first. With event time that is the one
// furthest behind, so that catching up fills few windows at once.
func (f *feed) choose(hasRoom func(slot int) bool) (chosen *partition) {
	timed := f.settings.isTimed()
	for _, p := range f.partitions {
		hasRecords := len(p.queue) > 0 || timed && p.behind()
		isBetter := chosen == nil || timed && p.clock.Before(chosen.clock)
		if hasRecords && isBetter && hasRoom(p.slot) {
			chosen = p
		}
	}
	if chosen == nil || len(chosen.queue) == 0 {
		return nil
	}
	return chosen
}

// fetch queues what the client has received.
func (f *feed) fetch() (err error) {
	f.pauseLongQueues()
	fetches := f.client.PollFetches(nil) //nolint:staticcheck // nil means do not wait

	// The errors come first, since a poll can have both the news of a cut and records from after it.
	var restarted []*partition
	fetches.EachError(func(topic string, number int32, cause error) {
		id := partitionID{topic, number}
		p := f.byID[id]
		loss, isLoss := errors.AsType[*kgo.ErrDataLoss](cause)
		switch {
		case p != nil && isLoss:
			f.goBack(p, position{p.next.topicID, loss.ResetTo, loss.ResetToEpoch})
			restarted = append(restarted, p)
		case p != nil && errors.Is(cause, kerr.OffsetOutOfRange):
			p.outOfRange = true
		case p != nil && errors.Is(cause, kerr.UnknownTopicID):
			f.topics[topic].unfetchable = true // the survey finds out what has become of it
		default:
			err = fmt.Errorf("fetching %s: %w", id, cause)
		}
	})
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				p := f.byID[partitionID{topic.Topic, fetched.Partition}]
				if p != nil && !slices.Contains(restarted, p) && sameTopic(topic.TopicID, p.next.topicID) {
					f.enqueue(p, fetched)
				}
			}
		}
	}
	return err
}

func (f *feed) pauseLongQueues() {
	memoryIsFull := f.memory.IsFull()
	for _, p := range f.partitions {
		pause := p.queuedBytes >= maxQueuedBytes || memoryIsFull && len(p.queue) > 0
		switch {
		case pause && !p.paused:
			f.client.PauseFetchPartitions(map[string][]int32{p.id.topic: {p.id.number}})
		case !pause && p.paused:
			f.client.ResumeFetchPartitions(map[string][]int32{p.id.topic: {p.id.number}})
		}
		p.paused = pause
	}
}

// goBack reads on from where the broker's log parts from the one that was read.
func (f *feed) goBack(p *partition, cut position) {
	from := p.next
	if cut.offset < from.offset {
		from = cut
	}
	f.task.ReportError(fmt.Errorf("going back to offset %d of %s: Kafka has lost the records that it had from there to %d, "+
		"in a crash or an unclean election", from.offset, p.id, p.next.offset))
	f.restart(p, from)
}

func (f *feed) enqueue(p *partition, fetched kgo.FetchPartition) {
	if len(fetched.Records) == 0 {
		return
	}
	now, newest := time.Now(), lastWritten(fetched)
	p.queue = slices.Grow(p.queue, len(fetched.Records))
	var bytes int64
	for _, r := range fetched.Records {
		if r.Offset < p.next.offset {
			continue
		}
		at := position{p.next.topicID, r.Offset, r.LeaderEpoch}
		p.next = position{at.topicID, r.Offset + 1, r.LeaderEpoch}
		if r.Attrs.IsControl() {
			continue
		}
		a := arrival{Record: recordOf(r), slot: p.slot, mark: bookmark{at, p.stretch}}
		a.bytes = recordOverhead + a.size()
		if f.settings.isTimed() {
			a.fetched, a.isLast = now, r == newest
			f.stamp(p, &a)
		}
		p.push(a)
		bytes += a.bytes
	}
	f.memory.Add(bytes)
	p.end = max(p.next.offset, fetched.LastStableOffset)
}

// lastWritten returns the fetched record that no other follows in the partition, or nil if the fetch does not have it.
func lastWritten(fetched kgo.FetchPartition) *kgo.Record {
	if fetched.Records[len(fetched.Records)-1].Offset+1 < fetched.HighWatermark {
		return nil
	}
	for _, r := range slices.Backward(fetched.Records) {
		if !r.Attrs.IsControl() {
			return r
		}
	}
	return nil
}
