package kafka

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

const (
	// maxFetchedBytes is how much of a partition may wait to be emitted before fetching it is paused.
	maxFetchedBytes = 4 << 20
	maxFuture       = time.Hour
)

// A spout fetches and emits in its callbacks, which never wait for Kafka. All that does is in its rounds.
type spout struct {
	topology.BaseSpout
	SpoutConfig
	task     *topology.Task
	out      *topology.SpoutCollector
	client   *kgo.Client
	maxBytes int64

	stopRounds context.CancelFunc
	rounds     sync.WaitGroup

	mu         sync.Mutex
	partitions []*partition
	byID       map[partitionID]*partition
	// surveyed says that the task has found all its partitions, at least once.
	surveyed bool
	retries  retries
	// dead await the dead-letter topic.
	dead []*entry
}

func (s *spout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) (err error) {
	s.task, s.out, s.byID, s.maxBytes = task, out, map[partitionID]*partition{}, (*program.Task)(task).Memory()/4
	if s.client, err = s.Cluster.connect(append(reading(), writing(requestTimeout)...)...); err != nil {
		return err
	}
	ctx, s.stopRounds = context.WithCancel(ctx)
	s.rounds.Go(func() { s.keepRounds(ctx) })
	return nil
}

func (s *spout) Close(ctx context.Context) error {
	s.stopRounds()
	s.rounds.Wait()
	defer s.client.Close()
	if len(s.uncommitted()) == 0 {
		return nil
	}
	return s.commit(ctx)
}

func (s *spout) NextTuple(ctx context.Context) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for emitted := false; !emitted && err == nil && ctx.Err() == nil; {
		e := s.retries.popDue()
		if e == nil {
			if e, err = s.nextEntry(); e == nil {
				break
			}
		}
		emitted = s.emit(e)
	}
	return err
}

func (s *spout) nextEntry() (e *entry, err error) {
	p := s.choose()
	if p == nil {
		err = s.fetch()
		if p = s.choose(); p == nil {
			return nil, err
		}
	}
	e = p.fetched.pop()
	p.emitted.push(e)
	p.windClock()
	return e, err
}

// choose returns the partition to emit from, or nil if a fetch must come first. With event time that is the one
// furthest behind, so that catching up fills few windows at once.
func (s *spout) choose() (chosen *partition) {
	bytes := s.emittedBytes()
	for _, p := range s.partitions {
		canEmit := p.fetched.first != nil || s.EventTime != nil && p.behind()
		if canEmit && !s.full(p, bytes) && (chosen == nil || s.EventTime != nil && p.clock.Before(chosen.clock)) {
			chosen = p
		}
	}
	if chosen == nil || chosen.fetched.first == nil {
		return nil
	}
	return chosen
}

func (s *spout) emittedBytes() (bytes int64) {
	for _, p := range s.partitions {
		bytes += p.emitted.bytes
	}
	return bytes
}

// full always leaves a partition its share, or those ahead could starve the one that the watermark waits for.
func (s *spout) full(p *partition, emittedBytes int64) bool {
	return p.emitted.records >= s.MaxUncommitted || emittedBytes > s.maxBytes && p.emitted.bytes > s.maxBytes/int64(len(s.partitions))
}

func (s *spout) fetch() (err error) {
	for _, p := range s.partitions {
		if pause := p.fetched.bytes >= maxFetchedBytes; pause != p.paused {
			if p.paused = pause; pause {
				s.client.PauseFetchPartitions(map[string][]int32{p.id.topic: {p.id.number}})
			} else {
				s.client.ResumeFetchPartitions(map[string][]int32{p.id.topic: {p.id.number}})
			}
		}
	}
	s.client.PollFetches(nil).EachPartition(func(fetched kgo.FetchTopicPartition) { //nolint:staticcheck // nil means do not wait
		id := partitionID{fetched.Topic, fetched.Partition}
		p := s.byID[id]
		if p != nil && errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
			p.lost = true
		} else if fetched.Err != nil {
			err = fmt.Errorf("fetching %s: %w", id, fetched.Err)
		}
		if p != nil && len(fetched.Records) > 0 {
			s.take(p, fetched.Records)
			p.sawEnd(max(p.next, fetched.LastStableOffset))
		}
	})
	return err
}

func (s *spout) take(p *partition, records []*kgo.Record) {
	horizon := time.Now().Add(maxFuture)
	for _, r := range records {
		if r.Offset < p.next {
			continue
		}
		if !r.Attrs.IsControl() {
			e := &entry{Record: recordOf(r), partition: p, bytes: int64(recordOverhead + len(r.Key) + len(r.Value))}
			for _, h := range r.Headers {
				e.bytes += int64(len(h.Key) + len(h.Value))
			}
			if s.EventTime != nil {
				if e.Time = s.EventTime(e.Record); e.Time.After(horizon) {
					e.cause = errFuture
				}
			}
			p.fetched.push(e)
		}
		p.next = r.Offset + 1
	}
	p.windClock()
}

var errFuture = errors.New("its event time is more than an hour in the future")

func (s *spout) emit(e *entry) (emitted bool) {
	values, err := s.decode(e)
	switch {
	case err != nil:
		s.task.ReportError(fmt.Errorf("decoding %s: %w", e.place(), err))
		s.retry(e, undecodable{err})
	case values == nil:
		e.finish()
	default:
		s.out.EmitTracked(e, values...)
		return true
	}
	return false
}

// undecodable is the cause of a failure that no tuple was emitted for.
type undecodable struct{ error }

// decode outlives a panic, since a rebuilt spout would meet the same record with its failures forgotten.
func (s *spout) decode(e *entry) (values []any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if e.cause != nil && s.EventTime != nil && time.Until(e.Time) > maxFuture {
		return nil, errFuture
	}
	return s.Decode.decode(&e.Record)
}

func (s *spout) Ack(_ context.Context, id any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id.(*entry).finish()
}

func (s *spout) Fail(_ context.Context, id any, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := id.(*entry); !e.done {
		s.retry(e, cause)
	}
}

func (s *spout) retry(e *entry, cause error) {
	e.cause, e.due = cause, time.Now()
	if !errors.Is(cause, topology.ErrWorkerLost) {
		e.due = e.due.Add(s.Backoff * time.Duration(min(1<<min(e.failures, 7), 100)))
		e.failures++
	}
	if s.DeadLetters != "" && e.failures >= s.Attempts {
		s.dead = append(s.dead, e)
		return
	}
	heap.Push(&s.retries, e)
}
