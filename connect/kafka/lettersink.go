package kafka

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// DeadLetterBolt makes the spout a [topology.DeadLetterSpout].
func (s *spout) DeadLetterBolt(graph map[string]topology.Node) func() topology.Bolt {
	if s.DeadLetters == "" {
		return nil
	}
	newSink := func() sink.Sink[letter] {
		return &letterSink{cluster: s.Cluster, topic: s.DeadLetters, sources: s.Topics}
	}
	return sink.Bolt(newSink, func(failure *topology.Tuple) (letter, error) {
		cause, source, stream := failure.String(0), failure.String(1), failure.String(2)
		values, _ := failure.Value(3).([]any)
		fields := graph[source].Outputs[stream].Fields
		switch {
		case stream == "" && len(values) == 1: // a row that a sink's store has refused, as JSON
			row, _ := asBytes(values[0])
			return letterOfText(row, source, stream, cause), nil
		case stream == "":
			fields = rejectedFields
		}
		tuple := map[string]any{}
		for i, value := range values {
			name := strconv.Itoa(i)
			if i < len(fields) {
				name = fields[i]
			}
			tuple[name] = value
		}
		return letterOfTuple(tuple, source, stream, cause), nil
	})
}

// lettersWritten has the number of each writer's last batch. It outlives rollbacks, which poison can cause many of.
var lettersWritten = topology.Share(func(context.Context) (*sync.Map, error) { return new(sync.Map), nil }, nil)

// A letterSink writes dead letters once their checkpoint is committed. It uses no transactions, so that it needs no more
// rights than a tracked spout does. The price is that a batch can be written again after an outage or a worker's death.
type letterSink struct {
	cluster Cluster
	topic   string
	// sources are the topics that the spout reads.
	sources []string
	task    *topology.Task
	written *sync.Map
}

func (s *letterSink) Open(ctx context.Context, task *topology.Task) (err error) {
	s.task = task
	s.written, err = lettersWritten.Get(ctx)
	return err
}

// A letterProgress is how far the letters of a writer have been written.
type letterProgress struct {
	batch int64
	// rows is how many of that batch's first rows are in the topic.
	rows int
}

// lettersAtOnce limits how many letters are held in memory, and how many a failed write can repeat.
const lettersAtOnce = 100

func (s *letterSink) Write(ctx context.Context, batch *sink.Batch[letter]) error {
	stored, _ := s.written.Load(batch.Writer)
	done, _ := stored.(letterProgress)
	if done.batch > batch.Number {
		return nil
	}
	if done.batch < batch.Number {
		done = letterProgress{batch: batch.Number}
	}
	w, err := newWriter(ctx, s.cluster, requestTimeout)
	if err != nil {
		return err
	}
	defer func() { _ = w.close() }() // each write has told its own error
	reader, err := s.cluster.connect()
	if err != nil {
		return err
	}
	defer reader.Close()
	headers := headerFinder{client: reader, topics: s.sources}

	var letters []letter
	seen := 0
	for _, l := range batch.Rows() {
		seen++
		if seen <= done.rows {
			continue
		}
		if err := headers.complete(ctx, &l); err != nil {
			return err
		}
		letters = append(letters, l)
		if len(letters) < lettersAtOnce && seen < batch.Len() {
			continue
		}
		if err := s.post(w, letters, omitNothing); err != nil {
			return err
		}
		letters, done.rows = nil, seen
		s.written.Store(batch.Writer, done)
	}
	return nil
}

// post writes the letters, and then those that the topic has refused with less in them.
func (s *letterSink) post(w *writer, letters []letter, omit omission) error {
	errs := make([]error, len(letters))
	var writing sync.WaitGroup
	for i, l := range letters {
		writing.Add(1)
		w.write(l.record(s.topic, omit), func(err error) {
			errs[i] = err
			writing.Done()
		})
	}
	writing.Wait()

	var refused []letter
	for i, l := range letters {
		switch {
		case errs[i] == nil:
			s.task.Counter("kafka.dead.letters").Add(1)
			s.task.ReportError(fmt.Errorf("gave up on %s, and wrote it to %s: %s", l.Place, s.topic, l.Error))
		case isRefusal(errs[i]) && omit < omitAll:
			refused = append(refused, l)
		default:
			return fmt.Errorf("writing %s to the dead-letter topic %s: %w", l.Place, s.topic, errs[i])
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return s.post(w, refused, omit+1)
}
