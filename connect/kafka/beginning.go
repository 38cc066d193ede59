package kafka

import (
	"crypto/rand"
	"fmt"
	"math"
)

// This file decides where a partition is first read from.

// A beginning is where to start a partition.
type beginning struct {
	from position
	// claim is what the group must have first, so that a task which crashes at once begins there again. Of its note, only
	// the move is set.
	claim commit
	// surprise is what the user should be told, or nil.
	surprise error
}

// A move is a beginning that the checkpoint does not lead to: an operator has moved the group's offset, or has asked for
// a fresh start. It stays in the group's note until a checkpoint from after it has been committed.
type move struct {
	// ID is kept in that checkpoint, so that the move is not made twice.
	ID     string `json:"id"`
	Offset int64  `json:"offset"`
	Epoch  int32  `json:"epoch"`
}

func newMove(to position) move { return move{ID: rand.Text()[:12], Offset: to.offset, Epoch: to.epoch} }

// beginningOf goes by these positions alone.
func (all commits) beginningOf(o opening, reset Reset) beginning {
	from := all.startOf(o, reset)
	b := beginning{from: from, claim: commit{position: from}}
	if previous, isStored := all[o.id]; isStored && !sameTopic(previous.topicID, from.topicID) {
		b.surprise = madeAnewError(o.id)
	}
	return b
}

// A legacy is what a task of a checkpointed topology starts with.
type legacy struct {
	// places are those of all the tasks, as the checkpoint has them.
	places map[partitionID]place
	// fresh is [topology.Task.FreshStart].
	fresh string
	reset Reset
}

// beginningOf prefers a move to the checkpoint, and the checkpoint to the group.
func (l legacy) beginningOf(o opening, group commits) beginning {
	kept, isKept := l.places[o.id]
	found, isStored := group[o.id]
	isStored = isStored && sameTopic(found.topicID, o.log.topicID)
	pending := found.note.Move

	switch {
	case isStored && pending.ID != "" && pending.ID != kept.Move && found.note.Fresh == l.fresh:
		return beginning{from: position{o.log.topicID, pending.Offset, pending.Epoch}, claim: found}

	case isStored && isKept && found.note.Owner == "" && found.offset != kept.Offset:
		// The spout has a note on every partition that it has read, so another program has committed this since.
		b := group.beginningOf(o, l.reset)
		b.claim.note.Move = newMove(b.from)
		b.surprise = fmt.Errorf("the group's offset in %s has been moved: going on from %d, where the checkpoint has %d", o.id, b.from.offset, kept.Offset)
		return b

	case isKept:
		return commits{o.id: {position: position{kept.TopicID, kept.Offset, kept.Epoch}}}.beginningOf(o, l.reset)

	case o.id.number >= l.originals(o, math.MaxInt32):
		// It was added after the checkpoint, so the state has none of it, even if the group has gone on since.
		return commits{}.beginningOf(o, Earliest)
	}

	b := group.since(l.fresh).beginningOf(o, l.reset)
	if isStored && l.fresh != "" && found.note.Fresh != l.fresh {
		// The offset stays until there is a checkpoint, for a tracked topology that returns after a failed replace.
		b.claim.offset, b.claim.epoch = found.offset, found.epoch
		b.claim.note.Move = newMove(b.from)
	}
	return b
}

// originals returns how many partitions the topic had when this state began to read it, or seen if that is less or unknown.
func (l legacy) originals(o opening, seen int32) int32 {
	for id, kept := range l.places {
		switch {
		case id.topic != o.id.topic:
		case sameTopic(kept.TopicID, o.log.topicID):
			seen = min(seen, kept.Originals)
		default:
			return 0
		}
	}
	return seen
}
