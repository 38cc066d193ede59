package kafka_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

// The program is as the first release's manual has it: nothing but its window makes it checkpointed.
func TestARecordThatAWindowRejectsBecomesADeadLetter(t *testing.T) {
	const bad = 3
	for _, fault := range []string{"error", "panic", "time"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			broker := startBroker(t, 1)
			broker.write(0, upTo(11)...)
			source := broker.source()
			source.EventTime, source.DeadLetters, source.Attempts, source.Backoff = kafka.Timestamp, "dead", 3, 50*time.Millisecond
			source.Fields = []string{"offset", "time"}
			source.Decode = func(r kafka.Record) ([]any, error) {
				if fault == "time" && r.Offset == bad {
					return []any{r.Offset, "noon"}, nil
				}
				return []any{r.Offset, r.Time}, nil
			}
			add := func(count int, in *topology.Tuple) (int, error) {
				switch {
				case in.Int(0) != bad:
					return count + 1, nil
				case fault == "panic":
					panic("a bad record")
				}
				return count, errors.New("a bad record")
			}
			fire := func(_ context.Context, _ window.Window, count int, out *window.Collector) error {
				out.Emit(count)
				return nil
			}
			j := startJob(t, func(b *topology.Builder, j *job) {
				b.Spout("kafka", kafka.Spout(source))
				minutes := window.Tumbling(time.Minute).EventTime("time", window.DropLate())
				b.Bolt("count", window.Aggregate(minutes, add, fire, "count")).GlobalGrouping("kafka")
				b.Bolt("sink", j.sink(ack)).GlobalGrouping("count")
			})

			if letter := broker.deadLetters(1)[0]; !strings.HasPrefix(string(letter.Value), `{"offset":3,"time":`) {
				t.Errorf("got the letter %s", letter.Value)
			}
			broker.write(0, 60)
			broker.awaitCommit(0, 12)
			if count := j.seen(1)[0].Int(0); count != 10 {
				t.Errorf("the window has counted %d records", count)
			}
			if letters := broker.deadLetters(1); len(letters) != 1 {
				t.Errorf("there are %d dead letters", len(letters))
			}
		})
	}
}

func TestAFedSpoutWritesNoDeadLetters(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector runs this package on several processors, where a fake clock can crash it")
	}
	broker := startBroker(t, 1)
	source := broker.source()
	source.EventTime, source.DeadLetters = kafka.Timestamp, "dead"
	definition := topology.Define("fed", func(b *topology.Builder, _ struct{}) error {
		b.Spout("kafka", kafka.Spout(source))
		add := func(int, *topology.Tuple) (int, error) { return 0, errors.New("a bad record") }
		fire := func(context.Context, window.Window, int, *window.Collector) error { return nil }
		minutes := window.Tumbling(time.Minute).EventTime("time", window.DropLate())
		b.Bolt("count", window.Aggregate(minutes, add, fire)).GlobalGrouping("kafka")
		return nil
	})
	galetest.Topology(definition.With(struct{}{})).Feed("kafka").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("kafka", "in", 0, 0, nil, []byte("bad"), time.Now())
		run.Checkpoint()
		poison, errs := run.Tuples("count", topology.DeadLetterStream), run.Errors()
		if len(poison) != 1 || run.Metric("kafka-dead-letters", "sink.undelivered") != 0 {
			t.Errorf("got %d poison tuples, and the errors %v", len(poison), errs)
		}
	})
	if ends, _ := broker.admin.ListEndOffsets(t.Context(), "dead"); ends["dead"][0].Offset != 0 {
		t.Error("the test has written to Kafka")
	}
}
