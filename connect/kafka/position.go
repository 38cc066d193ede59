package kafka

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A position is a place in a partition. An offset alone would not do: it names other records once the topic has been
// made anew, or the broker has lost the tail of its log and taken new records in its place.
type position struct {
	// topicID is zero with a broker that is too old to have any.
	topicID kadm.TopicID
	offset  int64
	// epoch is the leader epoch in which the offset was reached, or -1. Given that, a broker can tell how much of the
	// log before the offset it still has.
	epoch int32
}

// fetchFrom has client read the partition from at, and drop what it had fetched of it. If the log has been cut back
// to before at, the client's next poll has a [kgo.ErrDataLoss].
func (id partitionID) fetchFrom(client *kgo.Client, at position) {
	offset := kgo.NoResetOffset().At(at.offset).WithEpoch(at.epoch)
	client.RemoveConsumePartitions(map[string][]int32{id.topic: {id.number}})
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{id.topic: {id.number: offset}})
}

// A stretch is a time in which a partition's log only grew. It ends when the log is cut back or made anew.
type stretch struct {
	from position
	next atomic.Pointer[stretch]
}

// A bookmark is a position that can be kept, since it learns of later cuts in the log.
type bookmark struct {
	at position
	in *stretch
}

// position returns where to resume so as to miss nothing that was after the bookmark, or has taken its place.
func (b bookmark) position() position {
	at := b.at
	for after := b.in.next.Load(); after != nil; after = after.next.Load() {
		if at.topicID != after.from.topicID || at.offset >= after.from.offset {
			at = after.from
		}
	}
	return at
}

// moveTo returns a bookmark for a position that is in the same partition's log as it is now.
func (b bookmark) moveTo(at position) bookmark {
	current := b.in
	for current.next.Load() != nil {
		current = current.next.Load()
	}
	return bookmark{at, current}
}
