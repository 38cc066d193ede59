package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A TransactionalConfig says what a [Transactional] spout reads.
type TransactionalConfig struct {
	Cluster Cluster
	Topics  []string
	Reset   Reset
	// Size is the most offsets of each partition in one batch, 5,000 unless set.
	Size int
	// Decode and Fields are as in a [SpoutConfig]. An error fails the batch, so return nil for a record that is bad for good.
	Decode Decoder
	Fields []string
}

// Transactional makes a source for [transactional.Builder.Spout]. A batch is a range of offsets in each partition,
// kept in ZooKeeper and not in a group. Its coordinator keeps the metric kafka.lag, of records not yet in a batch.
func Transactional(settings TransactionalConfig) transactional.Source {
	settings.Size = cmp.Or(settings.Size, 5000)
	return transactional.FromPartitioned(func() transactional.PartitionedSpout[span] { return &batchSpout{TransactionalConfig: settings} })
}

// A span is the plan for one partition, from its first offset to the one after its last. Later releases must read it.
type span struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// planInterval is how often a coordinator that has caught up asks for more.
const planInterval = 100 * time.Millisecond

type batchSpout struct {
	TransactionalConfig
	task  *topology.Task
	admin *kgo.Client
	// quietUntil is when to ask Kafka again.
	quietUntil time.Time
	readers    map[partitionID]*reader
}

// A reader reads ahead in one partition, since the next batch mostly starts where the last one ended.
type reader struct {
	client *kgo.Client
	// ahead has what was fetched from the offset next on.
	ahead []*kgo.Record
	next  int64
}

func (s *batchSpout) Outputs() []topology.Stream { return s.Decode.outputs(s.Fields) }

func (s *batchSpout) Problems() []string {
	problems := checkReading(s.Cluster, s.Topics, s.Fields, s.Decode)
	if s.Size < 0 {
		problems = append(problems, "has a negative Size")
	}
	return problems
}

func (s *batchSpout) Open(_ context.Context, task *topology.Task) (err error) {
	s.task, s.readers = task, map[partitionID]*reader{}
	s.admin, err = s.Cluster.connect()
	return err
}

func (s *batchSpout) Close(context.Context) error {
	for _, r := range s.readers {
		r.client.Close()
	}
	s.admin.Close()
	return nil
}

// Plan makes the first batch even if it is empty, to record where reading starts.
func (s *batchSpout) Plan(ctx context.Context, _ int64, previous map[string]span) (plans map[string]span, ready bool, err error) {
	if time.Now().Before(s.quietUntil) {
		return nil, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	extents, err := listExtents(ctx, s.admin, s.Topics)
	s.quietUntil = time.Now().Add(planInterval)
	if err != nil {
		return nil, false, err
	}
	plans, ready = maps.Collect(maps.All(previous)), previous == nil
	for name, last := range previous {
		plans[name] = span{last.Partition, last.To, last.To}
	}
	var lag int64
	for id, e := range extents {
		name := fmt.Sprintf("%s/%d", id.topic, id.number)
		from := e.start // that of a partition that has been added
		switch last, isKnown := previous[name]; {
		case !e.known:
			continue
		case previous == nil:
			from = s.Reset.in(e)
		case !isKnown:
		case last.To > e.end:
			return nil, false, fmt.Errorf("%s ends at %d, but was read up to %d. If the topic was made anew, give transactional.New another name", id, e.end, last.To)
		case last.To < e.start:
			from, ready = s.Reset.in(e), true
			s.task.ReportError(gapError(id, last.To, from, e))
		default:
			from = last.To
		}
		to := max(from, min(e.end, from+int64(s.Size)))
		plans[name], ready, lag = span{id.number, from, to}, ready || to > from, lag+max(0, e.end-to)
	}
	if s.task.Gauge("kafka.lag").Set(float64(lag)); lag > 0 {
		s.quietUntil = time.Time{}
	}
	return plans, ready, nil
}

func (s *batchSpout) Emit(ctx context.Context, name string, plan span, batch *transactional.Batch) error {
	if plan.From == plan.To {
		return nil
	}
	topic, _, _ := strings.Cut(name, "/")
	id := partitionID{topic, plan.Partition}
	r, err := s.readerAt(id, plan.From)
	for err == nil && r.next < plan.To {
		switch {
		case len(r.ahead) == 0:
			err = s.fetch(ctx, id, r)
		case r.ahead[0].Offset >= plan.To:
			r.next = plan.To
		default:
			err = s.emit(r.ahead[0], batch)
			r.next, r.ahead = r.ahead[0].Offset+1, r.ahead[1:]
		}
	}
	return err
}

func (s *batchSpout) readerAt(id partitionID, offset int64) (*reader, error) {
	r := s.readers[id]
	if r == nil {
		client, err := s.Cluster.connect(reading()...)
		if err != nil {
			return nil, err
		}
		r = &reader{client: client, next: -1}
		s.readers[id] = r
	}
	if r.next != offset {
		r.next, r.ahead = offset, nil
		id.seek(r.client, offset)
	}
	return r, nil
}

func (s *batchSpout) fetch(ctx context.Context, id partitionID, r *reader) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	fetches := r.client.PollFetches(ctx)
	r.ahead = fetches.Records()
	err := fetches.Err()
	if errors.Is(err, kerr.OffsetOutOfRange) {
		// The batch cannot be what it was. Going on loses less than stopping for ever.
		if extents, _ := listExtents(ctx, s.admin, []string{id.topic}); extents[id].known && r.next < extents[id].start {
			s.task.ReportError(gapError(id, r.next, extents[id].start, extents[id]))
			_, err = s.readerAt(id, extents[id].start)
		}
	}
	if err != nil {
		err, r.next = fmt.Errorf("fetching offset %d of %s: %w", r.next, id, err), -1
	}
	return err
}

func (s *batchSpout) emit(fetched *kgo.Record, batch *transactional.Batch) error {
	if fetched.Attrs.IsControl() {
		return nil
	}
	record := recordOf(fetched)
	values, err := s.Decode.decode(&record)
	if err != nil {
		return fmt.Errorf("decoding %s: %w", record.place(), err)
	}
	if values != nil {
		batch.Emit(values...)
	}
	return nil
}
