package kafka

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/topology/transactional"
)

// spanFetchPatience is how long an emitter waits for records before it asks whether Kafka still has them.
const spanFetchPatience = time.Second

// A spanReader reads ahead in one partition, since the next batch mostly starts where the last one ended.
type spanReader struct {
	client *kgo.Client
	// topicID and leaders are those of the spans that it is for. What it has read ahead is worthless in another log.
	topicID string
	leaders int32
	// ahead has what was fetched from the offset next on.
	ahead []*kgo.Record
	next  int64
}

// A spanReading is one attempt at emitting a span.
type spanReading struct {
	*batchSpout
	name, topic string
	plan        span
	// next and end are the offsets that are left. End is before the plan's if Kafka has lost the rest.
	next, end int64
	// offsets counts those that were found, and records those that are not a Kafka transaction's markers.
	offsets, records int64
	// seenAnew says that a broker has given another id for the topic.
	seenAnew bool
	// loss says why offsets were passed over, if Kafka has told.
	loss error
}

func (s *batchSpout) Emit(ctx context.Context, name string, plan span, batch *transactional.Batch) error {
	if plan.From == plan.To {
		return nil
	}
	topic, _, _ := strings.Cut(name, "/")
	r := &spanReading{batchSpout: s, name: name, topic: topic, plan: plan, next: plan.From, end: plan.To}
	for r.next < r.end {
		reader, err := r.fill(ctx)
		if err != nil {
			s.dropReader(name)
			return fmt.Errorf("fetching offset %d of partition %d of %s: %w", r.next, plan.Partition, topic, err)
		}
		if reader == nil {
			break
		}
		if err := r.emitFrom(reader, batch); err != nil {
			return err
		}
	}
	if r.offsets == plan.To-plan.From {
		return batch.CheckWhole(ctx, name, plan)
	}
	if err := batch.CheckPartial(ctx, name, plan, r.records); err != nil {
		return err
	}
	if r.loss != nil {
		s.task.ReportError(r.loss)
	}
	return nil
}

// emitFrom emits what the reader has of the span.
func (r *spanReading) emitFrom(reader *spanReader, batch *transactional.Batch) error {
	for len(reader.ahead) > 0 && r.next < r.end {
		fetched := reader.ahead[0]
		if r.plan.Leaders > 0 && fetched.LeaderEpoch >= r.plan.Leaders && fetched.Offset < r.end {
			r.cutAt(fetched.Offset) // it was written after the plan was made, and belongs to a later one
		}
		if fetched.Offset >= r.end {
			r.next, reader.next = r.end, r.end
			break
		}
		reader.ahead = reader.ahead[1:]
		r.next, reader.next = fetched.Offset+1, fetched.Offset+1
		r.offsets++
		if fetched.Attrs.IsControl() {
			continue
		}
		r.records++
		record := recordOf(fetched)
		values, err := r.decode(&record)
		if err != nil {
			return fmt.Errorf("decoding %s: %w", record.place(), err)
		}
		if values != nil {
			batch.Emit(values...)
		}
	}
	return nil
}

// decode turns a panic into an error, so that the record's offset is named with it.
func (s *batchSpout) decode(record *Record) (values []any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return s.Decode.decode(record)
}

func (r *spanReading) cutAt(offset int64) {
	r.end = max(r.next, offset)
	r.loss = fmt.Errorf("offsets %d to %d of partition %d of %s are gone: Kafka has lost the records that they were planned for",
		r.end, r.plan.To-1, r.plan.Partition, r.topic)
}

// fill returns a reader with records from the next offset on, or nil if the rest of the span is gone.
func (r *spanReading) fill(ctx context.Context) (*spanReader, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for r.next < r.end {
		reader, err := r.reader()
		if err != nil || len(reader.ahead) > 0 {
			return reader, err
		}
		fetchErr := reader.fetch(ctx)
		if fetchErr == nil {
			continue
		}
		isSlow := errors.Is(fetchErr, context.DeadlineExceeded)
		if !isSlow {
			r.dropReader(r.name)
		}
		explained, err := r.passOverLoss(ctx)
		switch {
		case err != nil:
			return nil, err
		case explained:
			r.dropReader(r.name)
		case !isSlow:
			return nil, fetchErr
		}
	}
	return nil, nil
}

// passOverLoss narrows what is left of the span to what Kafka has. It reports whether there is reason to fetch again.
func (r *spanReading) passOverLoss(ctx context.Context) (bool, error) {
	found, err := surveySpans(ctx, r.admin, []string{r.topic}, map[string]span{r.name: r.plan})
	log, exists := found.logs[r.name]
	if !exists && (found.lacks(r.topic) || !found.hasDropped(r.topic, r.plan.Partition)) {
		return false, err // its records may come back
	}
	switch isAnew := !exists || log.isAnew(r.plan); {
	case isAnew && !r.seenAnew: // the broker may be one that is behind the coordinator's
		r.seenAnew = true
	case isAnew:
		r.cutAt(r.next)
	case log.sharedEnd < r.end:
		r.cutAt(log.sharedEnd)
	case r.next < log.start:
		r.loss = log.expired(r.next, log.start)
		r.next = min(log.start, r.end)
	default:
		return r.passUnreadable(ctx, log)
	}
	return true, nil
}

// passUnreadable moves past aborted records, and reports whether there were any.
func (r *spanReading) passUnreadable(ctx context.Context, log spanLog) (bool, error) {
	next, err := passUnreadable(ctx, r.admin, partitionID{r.topic, r.plan.Partition}, log.view, r.next)
	moved := next > r.next
	r.next = min(next, r.end)
	return moved, err
}

// reader returns the partition's reader, at the next offset of the span's log.
func (r *spanReading) reader() (*spanReader, error) {
	reader := r.readers[r.name]
	if reader != nil && reader.next == r.next && reader.topicID == r.plan.TopicID && reader.leaders == r.plan.Leaders {
		return reader, nil
	}
	// A client never forgets a topic's id or a partition's epoch, so only a new one is sure to read the present log.
	r.dropReader(r.name)
	start := map[string]map[int32]kgo.Offset{r.topic: {r.plan.Partition: kgo.NoResetOffset().At(r.next)}}
	client, err := r.Cluster.connect(append(reading(), kgo.ConsumePartitions(start))...)
	if err != nil {
		return nil, err
	}
	reader = &spanReader{client: client, topicID: r.plan.TopicID, leaders: r.plan.Leaders, next: r.next}
	r.readers[r.name] = reader
	return reader, nil
}

func (s *batchSpout) dropReader(name string) {
	if reader := s.readers[name]; reader != nil {
		reader.client.Close()
		delete(s.readers, name)
	}
}

// fetch gives [context.DeadlineExceeded] if nothing has come in time. After any other error the reader is of no use.
func (r *spanReader) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, spanFetchPatience)
	defer cancel()
	fetches := r.client.PollFetches(ctx)
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			if id := spanTopicID(topic.TopicID); id != "" && r.topicID != "" && id != r.topicID {
				return fmt.Errorf("the topic has the id %s, but had %s", id, r.topicID)
			}
		}
	}
	r.ahead = fetches.Records()
	return fetches.Err()
}
