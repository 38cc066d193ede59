package kafka

import (
	"cmp"
	"fmt"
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

func (id partitionID) compare(other partitionID) int {
	return cmp.Or(cmp.Compare(id.topic, other.topic), cmp.Compare(id.number, other.number))
}

// An extent is the offsets of a partition that can be read. Those in an open Kafka transaction cannot.
type extent struct {
	start, end int64
	// known is false until the partition's leader has answered.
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
