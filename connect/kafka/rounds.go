package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
)

// roundInterval is how often a task commits, looks for partitions and measures its lag.
const roundInterval = 500 * time.Millisecond

// maxBurials is the most dead letters in one round.
const maxBurials = 10_000

func (s *spout) keepRounds(ctx context.Context) {
	ticker := time.NewTicker(roundInterval)
	defer ticker.Stop()
	watch := stallWatch{patience: config.MessageTimeout.Get((*program.Task)(s.task).Config())}
	for {
		for _, step := range []func(context.Context) error{s.survey, s.bury, s.commit} {
			limited, cancel := context.WithTimeout(ctx, requestTimeout)
			if err := step(limited); err != nil && ctx.Err() == nil {
				s.task.ReportError(err)
			}
			cancel()
		}
		s.measure(&watch)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// owns deals partitions so that an added one moves no other.
func (s *spout) owns(id partitionID) bool {
	return (slices.Index(s.Topics, id.topic)+int(id.number))%len(s.task.TasksOf(s.task.Component())) == s.task.Index()
}

// survey adopts new partitions, and finds a place in those whose offsets are out of range.
func (s *spout) survey(ctx context.Context) error {
	extents, listErr := listExtents(ctx, s.client, s.Topics)
	if extents == nil {
		return listErr
	}
	stored, err := s.storedOffsets(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, e := range extents {
		switch p := s.byID[id]; {
		case !e.known || !s.owns(id):
		case p == nil:
			s.adopt(id, e, stored(id))
		case p.lost:
			s.place(p, e)
		default:
			p.sawEnd(e.end)
		}
	}
	s.surveyed = s.surveyed || listErr == nil
	return listErr
}

func (s *spout) storedOffsets(ctx context.Context) (func(partitionID) int64, error) {
	offsets, err := kadm.NewClient(s.client).FetchOffsets(ctx, s.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	if err := errors.Join(err, offsets.Error()); err != nil {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", s.Group, err)
	}
	return func(id partitionID) int64 {
		if offset, ok := offsets.Lookup(id.topic, id.number); ok {
			return offset.At
		}
		return -1
	}, nil
}

func (s *spout) adopt(id partitionID, e extent, stored int64) {
	p := &partition{id: id, next: stored, end: e.end, stored: stored, grew: time.Now()}
	if stored < 0 && s.surveyed {
		p.next = e.start
	} else if stored < 0 {
		p.next = s.Reset.in(e)
	}
	s.partitions, s.byID[id] = append(s.partitions, p), p
	id.seek(s.client, p.next)
	s.task.Logger().Info("Reading a Kafka partition", "topic", id.topic, "partition", id.number, "offset", p.next)
}

func (s *spout) place(p *partition, e extent) {
	if p.next < e.start || p.next > e.end {
		if p.next > e.end {
			p.forgetBefore(math.MaxInt64) // their offsets mean nothing now
		}
		s.task.ReportError(gapError(p.id, p.next, s.Reset.in(e), e))
		p.next = s.Reset.in(e)
	}
	p.lost, p.end = false, e.end
	p.id.seek(s.client, p.next)
}

// commit first skips what another reader has committed, such as the task that has taken this one's place, so that
// an offset does not go backwards.
func (s *spout) commit(ctx context.Context) error {
	if len(s.uncommitted()) == 0 && !s.hasRetries() {
		return nil
	}
	stored, err := s.storedOffsets(ctx)
	if err != nil {
		return err
	}
	s.follow(stored)
	offsets := s.uncommitted()
	if len(offsets) == 0 {
		return nil
	}
	results, err := kadm.NewClient(s.client).CommitOffsets(ctx, s.Group, offsets)
	s.mu.Lock()
	defer s.mu.Unlock()
	results.Each(func(r kadm.OffsetResponse) {
		if p := s.byID[partitionID{r.Topic, r.Partition}]; r.Err == nil && p != nil {
			p.stored = r.At
		}
	})
	if err = errors.Join(err, results.Error()); errors.Is(err, kerr.UnknownMemberID) {
		return fmt.Errorf("group %s has other consumers: stop them, or give the spout a group of its own", s.Group)
	} else if err != nil {
		return fmt.Errorf("committing the offsets of group %s: %w", s.Group, err)
	}
	return nil
}

func (s *spout) hasRetries() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.retries) > 0
}

func (s *spout) follow(stored func(partitionID) int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		offset := stored(p.id)
		if offset != p.stored && offset > p.frontier() {
			s.task.Logger().Warn("Skipping records that another reader has committed", "topic", p.id.topic, "partition", p.id.number, "offset", offset)
			if p.forgetBefore(offset); offset > p.next {
				p.next = offset
				p.id.seek(s.client, offset)
			}
		}
		p.stored = offset
	}
}

func (s *spout) uncommitted() (offsets kadm.Offsets) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.partitions {
		if p.frontier() != p.stored {
			offsets.AddOffset(p.id.topic, p.id.number, p.frontier(), -1)
		}
	}
	return offsets
}

// bury writes dead letters. A record is done only once its letter is confirmed.
func (s *spout) bury(ctx context.Context) (err error) {
	var letters []*kgo.Record
	entries := map[*kgo.Record]*entry{}
	s.mu.Lock()
	for _, e := range s.dead[:min(len(s.dead), maxBurials)] {
		if !e.done {
			letter := e.letter(s.DeadLetters)
			letters, entries[letter] = append(letters, letter), e
		}
	}
	s.mu.Unlock()
	results := s.client.ProduceSync(ctx, letters...)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, result := range results {
		e := entries[result.Record]
		if result.Err != nil {
			err = fmt.Errorf("writing %s to the dead-letter topic %s: %w", e.place(), s.DeadLetters, result.Err)
			continue
		}
		s.task.Counter("kafka.dead.letters").Add(1)
		s.task.ReportError(fmt.Errorf("gave up on %s after %d attempts, and wrote it to %s: %w", e.place(), e.failures, s.DeadLetters, e.cause))
		e.finish()
	}
	s.dead = slices.DeleteFunc(s.dead, func(e *entry) bool { return e.done })
	return err
}

func (e *entry) letter(topic string) *kgo.Record {
	return (&Record{Topic: topic, Key: e.Key, Value: e.Value, Headers: append(slices.Clip(e.Headers),
		Header{"gale.topic", []byte(e.Topic)},
		Header{"gale.partition", strconv.AppendInt(nil, int64(e.Partition), 10)},
		Header{"gale.offset", strconv.AppendInt(nil, e.Offset, 10)},
		Header{"gale.error", []byte(e.cause.Error())},
	)}).toWrite()
}

// A stallWatch notices a partition that is full, and stays so.
type stallWatch struct {
	patience time.Duration
	oldest   *entry
	since    time.Time
}

func (s *spout) measure(watch *stallWatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lag int64
	var blocking *entry
	bytes := s.emittedBytes()
	for _, p := range s.partitions {
		if lag += max(0, p.end-p.frontier()); blocking == nil && s.full(p, bytes) {
			blocking = p.emitted.first
		}
	}
	if s.surveyed {
		s.task.Gauge("kafka.lag").Set(float64(lag))
	}
	if blocking != watch.oldest {
		watch.oldest, watch.since = blocking, time.Now()
	} else if blocking != nil && time.Since(watch.since) >= watch.patience {
		watch.since = time.Now()
		s.task.ReportError(fmt.Errorf("reading has stopped %d records past %s, which is not done. If it keeps failing, set DeadLetters; "+
			"if a window holds it, raise MaxUncommitted or %s", blocking.partition.emitted.records, blocking.place(), config.WorkerMemoryMB.Name))
	}
}
