package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/topology"
)

// A SpoutConfig says what a [Spout] reads.
type SpoutConfig struct {
	Cluster Cluster
	Topics  []string
	// Group is where the offsets are committed. The spout deals the partitions to its tasks itself and does not join
	// the group, which must have no members.
	Group string
	Reset Reset

	// Decode makes the tuples, which have these Fields. An error counts as a failure of the record. Without Decode,
	// the fields are topic, partition, offset, key, value and time. The key and the value are []byte or nil.
	Decode Decoder
	Fields []string

	// DeadLetters is the topic for a record that has failed in each of its Attempts, 10 unless set. A failure because a
	// worker was lost does not count. Without that topic, a record is retried for ever.
	DeadLetters string
	Attempts    int
	// Backoff is the pause before the first retry, 100 ms unless set. It doubles, up to 100 times that.
	Backoff time.Duration
	// MaxUncommitted is how far a partition is read past its first record that is not done: a million records unless set.
	// A task also stops reading once such records take a quarter of topology.worker.max.heap.size.mb.
	MaxUncommitted int

	// EventTime gives the spout watermarks. It returns a record's time, or zero if it has none: see also [Timestamp].
	// A record from more than an hour in the future counts as failed, so that one wrong clock makes nothing late.
	EventTime func(r Record) time.Time
	// OutOfOrder is how far a record's time can be behind that of an earlier record in its partition.
	OutOfOrder time.Duration
	// IdleTimeout is how long a partition that has been read to its end holds back the watermark, from when it last
	// grew: 10 s unless set, and for ever if negative. When all are idle, the watermark moves on with the clock.
	IdleTimeout time.Duration
}

// Timestamp is an EventTime that takes Kafka's own timestamp.
func Timestamp(r Record) time.Time { return r.Time }

// Spout makes a spout, for [topology.Builder.Spout], that emits each record at least once. It commits a partition's
// offset only up to the first record that is not acked, and keeps the metric kafka.lag.
func Spout(settings SpoutConfig) func() topology.Spout {
	settings.Topics = slices.Compact(slices.Sorted(slices.Values(settings.Topics)))
	settings.Attempts, settings.Backoff = cmp.Or(settings.Attempts, 10), cmp.Or(settings.Backoff, 100*time.Millisecond)
	settings.MaxUncommitted, settings.IdleTimeout = cmp.Or(settings.MaxUncommitted, 1_000_000), cmp.Or(settings.IdleTimeout, 10*time.Second)
	return func() topology.Spout {
		if settings.EventTime != nil {
			return timedSpout{&spout{SpoutConfig: settings}}
		}
		return &spout{SpoutConfig: settings}
	}
}

func (s *spout) Outputs() []topology.Stream { return s.Decode.outputs(s.Fields) }

func (s *spout) Fit(*graph.Topology, *graph.Component) []string {
	problems := checkReading(s.Cluster, s.Topics, s.Fields, s.Decode)
	if s.Group == "" {
		problems = append(problems, "needs a Group to commit its offsets to")
	}
	if s.Attempts < 0 || s.Backoff < 0 || s.MaxUncommitted < 0 || s.OutOfOrder < 0 {
		problems = append(problems, "has a negative Attempts, Backoff, MaxUncommitted or OutOfOrder")
	}
	if slices.Contains(s.Topics, s.DeadLetters) {
		problems = append(problems, "reads its own DeadLetters topic, and would never be rid of a bad record")
	}
	return problems
}
