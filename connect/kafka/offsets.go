package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Reset says where to read a partition that has no stored offset, or whose stored offset no longer exists.
// A partition that is added once the topic is being read, and a topic that is made anew, are read from their start.
type Reset int

const (
	// Earliest is the oldest record that Kafka has.
	Earliest Reset = iota
	// Latest is the next record to be written.
	Latest
)

type partitionID struct {
	topic  string
	number int32
}

func (id partitionID) String() string { return fmt.Sprintf("partition %d of %s", id.number, id.topic) }

// An extent is the offsets of a partition that can be read. Those in an open Kafka transaction cannot.
type extent struct {
	start, end int64
	// known is false if the partition's leader did not answer.
	known bool
}

func (r Reset) in(e extent) int64 {
	if r == Latest {
		return e.end
	}
	return e.start
}

func gapError(id partitionID, wanted, next int64, e extent) error {
	return fmt.Errorf("offset %d of %s is gone, as Kafka now has %d to %d: going on from %d. "+
		"The records expired before they were read, or the topic was made anew", wanted, id, e.start, e.end, next)
}

// listExtents returns what it could learn, even with an error.
func listExtents(ctx context.Context, client *kgo.Client, topics []string) (map[partitionID]extent, error) {
	admin := kadm.NewClient(client)
	starts, err := admin.ListStartOffsets(ctx, topics...)
	if starts == nil {
		return nil, fmt.Errorf("reaching Kafka at %v; check the address, TLS and SASL: %w", client.OptValue(kgo.SeedBrokers), err)
	}
	ends, endsErr := admin.ListCommittedOffsets(ctx, topics...)
	extents, problem := map[partitionID]extent{}, errors.Join(err, endsErr)
	starts.Each(func(start kadm.ListedOffset) {
		id := partitionID{start.Topic, start.Partition}
		if id.number < 0 {
			problem = fmt.Errorf("reading the topic %s; does it exist? %w", id.topic, start.Err)
			return
		}
		end, listed := ends.Lookup(id.topic, id.number)
		if err := errors.Join(start.Err, end.Err); err != nil {
			problem = fmt.Errorf("listing the offsets of %s: %w", id, err)
		}
		extents[id] = extent{start.Offset, end.Offset, listed && start.Err == nil && end.Err == nil}
	})
	return extents, problem
}
