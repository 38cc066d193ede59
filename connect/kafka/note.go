package kafka

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/galestream/gale/topology"
)

// A note is the metadata that is committed with an offset, as JSON. Later releases must read it.
type note struct {
	// Owner stands for one spout of one submission of a topology. It outlives a rebalance and a replace.
	Owner string `json:"gale_owner"`
	// Topology and Spout name the owner to people. They are cut short, since a broker takes 4,096 bytes.
	Topology string `json:"topology"`
	Spout    string `json:"spout"`
	// Beat changes with every commit, which shows that the owner runs. Closed says that its task has stopped.
	Beat   int64 `json:"beat"`
	Closed bool  `json:"closed,omitempty"`

	// TopicID is that of the topic that the offset is in, in hexadecimal.
	TopicID string `json:"topic_id"`
	// Originals is how many partitions the topic had when the group began to read it.
	Originals int32 `json:"originals"`
	// Newest is the newest event time that the task has read, for the other tasks.
	Newest time.Time `json:"newest,omitzero"`
	// Acked names the components that have acked for the task since it drew up its previous note, for the other tasks.
	Acked []string `json:"acked,omitempty"`

	// The rest is written only in a checkpointed topology.

	// Fresh names the start with --fresh that the topology's state comes from, if there was one.
	Fresh string `json:"fresh,omitempty"`
	Move  move   `json:"move,omitzero"`
}

// noteOf returns the part of a note that says who wrote it.
func noteOf(task *topology.Task) note {
	conf := task.Config()
	owner := sha256.Sum256(fmt.Appendf(nil, "%q %q", conf["storm.id"], task.Component()))
	return note{
		Owner:    hex.EncodeToString(owner[:8]),
		Topology: fmt.Sprintf("%.100s", conf["topology.name"]),
		Spout:    fmt.Sprintf("%.100s", task.Component()),
	}
}

// sameClaim reports whether two notes would have a partition started by the same spout in the same way.
func (n note) sameClaim(other note) bool {
	return n.Owner == other.Owner && n.Fresh == other.Fresh && n.Move == other.Move
}

func (n note) String() string {
	return fmt.Sprintf("the spout %q of the topology %s", n.Spout, n.Topology)
}

// A commit is what a group has for one partition.
type commit struct {
	position
	// note is zero if the offset comes from the first release, or from another program.
	note note
}

func parseCommit(offset kadm.Offset) commit {
	c := commit{position: position{offset: offset.At, epoch: offset.LeaderEpoch}}
	var n note
	err := json.Unmarshal([]byte(offset.Metadata), &n)
	id, _ := hex.DecodeString(n.TopicID)
	if err == nil && n.Owner != "" && len(id) == len(c.topicID) {
		c.note, c.topicID = n, kadm.TopicID(id)
	}
	return c
}

func (c commit) toWrite(id partitionID) kadm.Offset {
	c.note.TopicID = hex.EncodeToString(c.topicID[:])
	metadata, _ := json.Marshal(c.note) // Newest is never past the clock by much, so its year has four digits
	return kadm.Offset{Topic: id.topic, Partition: id.number, At: c.offset, LeaderEpoch: c.epoch, Metadata: string(metadata)}
}

// commits are a group's, in the topics of one spout.
type commits map[partitionID]commit

// since returns those that were written since a start with --fresh, or all if fresh is empty.
func (all commits) since(fresh string) commits {
	if fresh == "" {
		return all
	}
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(_ partitionID, c commit) bool { return c.note.Fresh != fresh })
	return kept
}

// originals returns how many partitions a topic had when the group began to read it. seen is how many it had when the
// task first looked. An offset of an earlier topic shows that the group began before this one was made. One without a
// note shows nothing, since its writer may have left out partitions, or let their offsets expire.
func (all commits) originals(topic string, id kadm.TopicID, seen int32) int32 {
	for partition, c := range all {
		switch {
		case partition.topic != topic || c.note.Owner == "":
		case sameTopic(c.topicID, id):
			seen = min(seen, c.note.Originals)
		default:
			return 0
		}
	}
	return seen
}

// startOf returns where to read a partition from. Reset is only for those that were there before the group was.
func (all commits) startOf(o opening, reset Reset) position {
	c, isStored := all[o.id]
	switch {
	case !isStored && o.id.number < all.originals(o.id.topic, o.log.topicID, o.log.originals):
		return o.log.at(reset.in(o.log.extent))
	case !isStored || !sameTopic(c.topicID, o.log.topicID):
		return o.log.at(o.log.start)
	case c.epoch < 0 && c.offset <= o.log.written:
		return o.log.at(c.offset) // with an epoch, a later cut can be found
	default:
		return position{o.log.topicID, c.offset, c.epoch}
	}
}
