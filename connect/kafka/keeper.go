package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/topology/state"
)

// places is by "topic/partition". Every task restores all of it, so partitions can be dealt anew. A task writes only the
// places of the partitions that it has started, so a checkpoint that comes sooner forgets none.
var places = state.NewTable[place]("kafka-places")

// A place is what a checkpoint has of one partition. Later releases must read it.
type place struct {
	// TopicID, Offset and Epoch are the [position] of the first record that has not been emitted.
	TopicID [16]byte
	Offset  int64
	Epoch   int32
	// Clock is the event time that the partition had reached. Without it a quiet topic would have no watermark after a restore.
	Clock time.Time
	// Originals is how many partitions the topic had when this state began to read it.
	Originals int32
	// Move is the ID of the last [move] that the partition has made.
	Move string
}

func (id partitionID) placeName() string { return fmt.Sprint(id.topic, "/", id.number) }

func parsePlaceName(name string) partitionID {
	topic, digits, _ := strings.Cut(name, "/")
	number, _ := strconv.ParseInt(digits, 10, 32) // placeName wrote it
	return partitionID{topic, int32(number)}
}

// A keeper is the [bookkeeper] of a checkpointed topology. It keeps the feed's positions in [places], and gives the group
// only those of committed checkpoints. Its methods that take a context are for the task's callbacks.
type keeper struct {
	source *feed
	legacy legacy

	mu      sync.Mutex
	started map[partitionID]*standing
	// sealed is what the checkpoint with the number sealedIn has.
	sealed   []progress
	sealedIn int64
}

// A standing is what a [keeper] knows of a partition that has been started.
type standing struct {
	// saved is its entry in the table, or until isSaved the part of that which does not change.
	saved   place
	isSaved bool
	// committed is where it would be read from after a crash, and interim is as in a [progress].
	committed bookmark
	interim   commit
}

func newKeeper(ctx context.Context, source *feed) *keeper {
	restored := legacy{places: map[partitionID]place{}, fresh: source.task.FreshStart(), reset: source.settings.Reset}
	for name, kept := range places.All(ctx) {
		id := parsePlaceName(name)
		if slices.Contains(source.settings.Topics, id.topic) {
			restored.places[id] = kept
			source.hear(kept.Clock)
		}
	}
	return &keeper{source: source, legacy: restored, started: map[partitionID]*standing{}}
}

func (k *keeper) beginningOf(o opening, stored commits) beginning {
	return k.legacy.beginningOf(o, stored)
}

func (k *keeper) begin(o opening, b beginning) {
	kept := k.legacy.places[o.id]
	s := &standing{interim: b.claim, saved: place{Originals: k.legacy.originals(o, o.log.partitions), Move: kept.Move}}
	if id := b.claim.note.Move.ID; id != "" {
		s.saved.Move, kept.Clock = id, time.Time{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s.committed = k.source.start(o.id, b.from, kept.Clock)
	k.started[o.id] = s
}

func (k *keeper) progress() []progress {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := k.source.progress()
	for i, p := range all {
		all[i].resume, all[i].interim = k.started[p.id].committed, k.started[p.id].interim
	}
	return all
}

// save brings the table into line with what has been taken from the feed, and returns that.
func (k *keeper) save(ctx context.Context) []progress {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := k.source.progress()
	for _, p := range all {
		s, at := k.started[p.id], p.resume.position()
		now := s.saved
		now.TopicID, now.Offset, now.Epoch, now.Clock = at.topicID, at.offset, at.epoch, p.clock.UTC()
		if !s.isSaved || now != s.saved {
			places.Set(ctx, p.id.placeName(), now)
			s.saved, s.isSaved = now, true
		}
	}
	return all
}

func (k *keeper) BeforeCheckpoint(ctx context.Context, checkpoint int64) error {
	k.sealed, k.sealedIn = k.save(ctx), checkpoint
	return nil
}

func (k *keeper) AfterCommit(_ context.Context, checkpoint int64) {
	if checkpoint != k.sealedIn {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range k.sealed {
		s := k.started[p.id]
		s.committed, s.interim = p.resume, commit{}
	}
}
