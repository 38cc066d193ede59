package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/galestream/gale/topology"
)

// A SpoutConfig says what a [Spout] reads.
type SpoutConfig struct {
	Cluster Cluster
	Topics  []string
	// Group is where the offsets are committed. The spout deals the partitions to its tasks itself and does not join
	// the group, which must have no members. While one spout uses a group for a topic, any other is refused.
	// A checkpointed topology starts from the group's offsets only if it has no state, or they have been moved.
	Group string
	Reset Reset

	// Decode makes the tuples, which have these Fields. An error counts as a failure of the record. Without Decode,
	// the fields are topic, partition, offset, key, value and time. The key and the value are []byte or nil.
	Decode Decoder
	Fields []string

	// DeadLetters is the topic for a record that has failed in each of its Attempts, 10 unless set. After the first, a
	// failure counts only if the bolt that failed it has acked another tuple since, or calls its error
	// [topology.Permanent], so an outage makes no dead letters. Without that topic, a record is retried for ever.
	//
	// A checkpointed topology has no Attempts. There the topic takes a record as soon as Decode rejects it, and the
	// poison of each bolt downstream that has no FailuresTo.
	DeadLetters string
	Attempts    int
	// Backoff is the pause before the first retry, 100 ms unless set. It doubles, up to 100 times that.
	Backoff time.Duration
	// MaxUncommitted is how far a partition is read past its first record that is not done: a million records unless set.
	// A task also stops reading once the records that are not done fill its [topology.Memory].
	// In a checkpointed topology it is how far a partition is read past the event time of its task's slowest one.
	MaxUncommitted int

	// EventTime gives the spout watermarks. It returns a record's time, or zero if it has none: see also [Timestamp].
	// A record is late only if one that is more than OutOfOrder newer had been written before it, to any partition.
	// A panic counts as a failure of the record, and so does a time more than an hour in the future.
	EventTime func(r Record) time.Time
	// OutOfOrder is how far a record's time can be behind that of one that was written before it.
	OutOfOrder time.Duration
	// IdleTimeout, if set, lets the clock move the watermark once nothing has been written for that long, so that the
	// last window fires. What a stalled producer delivers after that can be late. If it is negative, a partition follows
	// only its own records: it may lag the others by any time, and holds back the watermark while it is quiet.
	IdleTimeout time.Duration

	// timedByStream says that there is event time without EventTime: a stream tells each record's when it is emitted.
	timedByStream bool
}

func (c *SpoutConfig) isTimed() bool { return c.EventTime != nil || c.timedByStream }

func (c SpoutConfig) withDefaults() SpoutConfig {
	c.Topics = slices.Compact(slices.Sorted(slices.Values(c.Topics)))
	c.Attempts, c.Backoff = cmp.Or(c.Attempts, 10), cmp.Or(c.Backoff, 100*time.Millisecond)
	c.MaxUncommitted = cmp.Or(c.MaxUncommitted, 1_000_000)
	return c
}

// Timestamp is an EventTime that takes Kafka's own timestamp.
func Timestamp(r Record) time.Time { return r.Time }

// Spout makes a spout, for [topology.Builder.Spout], that keeps the metric kafka.lag. In a checkpointed topology its
// positions are part of each checkpoint, so every record counts exactly once. In a tracked one it emits each record at
// least once, and commits a partition's offset only up to the first record that is not acked.
func Spout(settings SpoutConfig) func() topology.Spout {
	settings = settings.withDefaults()
	return func() topology.Spout {
		if settings.EventTime != nil {
			return &timedSpout{spout: &spout{SpoutConfig: settings}}
		}
		return &spout{SpoutConfig: settings}
	}
}

func (s *spout) Outputs() []topology.Stream { return s.Decode.outputs(s.Fields) }

func (s *spout) Check(topology.Node, map[string]topology.Node) []string { return s.check() }

func (c *SpoutConfig) check() []string {
	problems := checkReading(c.Cluster, c.Topics, c.Fields, c.Decode)
	if c.Group == "" {
		problems = append(problems, "needs a Group to commit its offsets to")
	}
	if c.Attempts < 0 || c.Backoff < 0 || c.MaxUncommitted < 0 || c.OutOfOrder < 0 {
		problems = append(problems, "has a negative Attempts, Backoff, MaxUncommitted or OutOfOrder")
	}
	if slices.Contains(c.Topics, c.DeadLetters) {
		problems = append(problems, "reads its own DeadLetters topic, and would never be rid of a bad record")
	}
	return problems
}
