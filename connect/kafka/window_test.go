package kafka_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

// A record that awaits a retry holds the watermark, so the window acks nothing that could show that it works.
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
			fire := func(context.Context, window.Window, int, *window.Collector) error { return nil }
			startJob(t, func(b *topology.Builder, _ *job) {
				b.Spout("kafka", kafka.Spout(source))
				minutes := window.Tumbling(time.Minute).EventTime("time", window.DropLate())
				b.Bolt("count", window.Aggregate(minutes, add, fire)).GlobalGrouping("kafka")
			})

			if letter := broker.deadLetters(1)[0]; string(letter.Value) != "3" {
				t.Errorf("got the letter %s", letter.Value)
			}
			broker.write(0, 60)
			broker.awaitCommit(0, 11)
			if letters := broker.deadLetters(1); len(letters) != 1 {
				t.Errorf("there are %d dead letters", len(letters))
			}
		})
	}
}
