package kafka_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

func (j *job) warnsOf(part string) bool {
	return slices.ContainsFunc(j.Stats()["kafka"][0].Warnings, func(text string) bool { return strings.Contains(text, part) })
}

func (j *job) awaitWarning(part string) {
	j.t.Helper()
	testenv.Eventually(j.t, "the warning "+part, func() bool { return j.warnsOf(part) })
}

func aStandingWatermarkSaysWhatItWaitsFor(t *testing.T, s *site) {
	j := s.consumePunctually(1, 0)
	j.awaitWarning("there is no watermark yet: it waits for Kafka: reading the topic " + s.in)
	s.create(s.in, 1)
	s.produce(0, stamped(time.Unix(100, 0), 1)...)
	j.awaitWarning("the watermark stands at 1970-01-01T00:01:40Z: it waits for a newer record")

	writer := s.connect(kgo.TransactionalID(s.group), kgo.TransactionTimeout(5*time.Minute))
	testenv.Eventually(t, "a transaction", func() bool { return writer.BeginTransaction() == nil })
	s.produceWith(writer, 0, stamped(time.Unix(200, 0), 1)...)
	j.awaitWarning("it waits for a producer's open transaction at offset 1 of partition 0 of " + s.in)
	if w := j.Stats()["kafka"][0].Watermark; w.Time.Unix() != 100 || !strings.Contains(w.Holder, "partition 0 of "+s.in) {
		t.Errorf("the watermark is reported as %+v", w)
	}
	testenv.Must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	testenv.Eventually(t, "the warning to go", func() bool { return !j.warnsOf("watermark") })
}

func aRecordThatKeepsFailingIsNamedInAWarning(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, stamped(time.Unix(100, 0), 3)...)
	source := s.source()
	source.EventTime, source.Backoff = kafka.Timestamp, 10*time.Millisecond
	mended := false
	j := consume(t, source, func(in *topology.Tuple, out *topology.Collector) {
		if offsetOf(in) == 1 && !mended {
			out.Fail(in, errNo)
		}
		out.Ack(in)
	})
	place := "offset 1 of partition 0 of " + s.in
	j.awaitWarning(place + " keeps failing, and is retried for ever")
	j.awaitWarning("it waits for " + place)
	j.await("the sink", func() bool { mended = true; return true })
	testenv.Eventually(t, "the warnings to go", func() bool { return !j.warnsOf(place) })
}
