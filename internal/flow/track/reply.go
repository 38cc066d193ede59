package track

import "strings"

const (
	// MaxReplyItems is the most acks, fails and resets in one [Reply] from a bolt.
	MaxReplyItems = 1024
	// MaxMessageBytes is how much of a bolt's error reaches the spout.
	MaxMessageBytes = 1024
)

// An Ack changes a tree by the edges that a tuple ended and those that it started.
type Ack struct {
	Root  Root
	Edges uint64
}

// A Fail ends a tree at once.
type Fail struct {
	Root Root
	// Task is the one that failed it, and Message its reason.
	Task    int
	Message string
	// Permanent says that the tuple itself is at fault, so that a replay would fail too.
	Permanent bool
}

// A Reply is what a bolt's task has to say about the trees of one spout task.
type Reply struct {
	Spout, Bolt int
	Acks        []Ack
	Fails       []Fail
	// Resets restart their trees' timeouts.
	Resets []Root
}

func (r *Reply) len() int { return len(r.Acks) + len(r.Fails) + len(r.Resets) }

// Append adds copies of other's items to r.
func (r *Reply) Append(other *Reply) {
	r.Acks = append(r.Acks, other.Acks...)
	r.Fails = append(r.Fails, other.Fails...)
	r.Resets = append(r.Resets, other.Resets...)
}

// Clear removes r's items, and keeps their memory for the next.
func (r *Reply) Clear() {
	clear(r.Fails)
	r.Acks, r.Fails, r.Resets = r.Acks[:0], r.Fails[:0], r.Resets[:0]
}

// Replies gather one bolt task's acks, fails and resets into a [Reply] for each spout task.
type Replies struct {
	bolt int
	// send carries a reply to its spout, and keeps none of its slices.
	send func(*Reply)
	// waiting is called when a reply gets its first item, so that the owner calls Flush soon.
	waiting func()

	bySpout map[int]*Reply
	unsent  []*Reply
	// latest was used last, and is most likely to be used next.
	latest *Reply
	// room is how many more items latest can take. It is 0 if that is nil.
	room int
}

// NewReplies makes those of the task bolt. They call send with each reply that is full or flushed, and waiting whenever
// there is something new to flush.
func NewReplies(bolt int, send func(*Reply), waiting func()) Replies {
	return Replies{bolt: bolt, send: send, waiting: waiting, bySpout: map[int]*Reply{}}
}

// Ack adds an ack. One for the same tree as the last joins that, since a tree's tuples tend to arrive together.
func (r *Replies) Ack(ack Ack) {
	if r.room == 0 || r.latest.Spout != ack.Root.spout() { // withRoomFor, which is too long to be inlined
		r.switchTo(ack.Root)
	}
	reply := r.latest
	if last := len(reply.Acks) - 1; last >= 0 && reply.Acks[last].Root == ack.Root {
		reply.Acks[last].Edges ^= ack.Edges
		return
	}
	reply.Acks = append(reply.Acks, ack)
	r.room--
}

// Fail adds a fail, with at most [MaxMessageBytes] of message.
func (r *Replies) Fail(root Root, message string, permanent bool) {
	if len(message) > MaxMessageBytes {
		message = strings.ToValidUTF8(message[:MaxMessageBytes], "")
	}
	reply := r.withRoomFor(root)
	reply.Fails = append(reply.Fails, Fail{root, r.bolt, message, permanent})
}

// Reset adds a request to restart a tree's timeout.
func (r *Replies) Reset(root Root) {
	reply := r.withRoomFor(root)
	reply.Resets = append(reply.Resets, root)
}

// withRoomFor returns the reply for root's spout, which can take one more item.
func (r *Replies) withRoomFor(root Root) *Reply {
	if r.room == 0 || r.latest.Spout != root.spout() {
		r.switchTo(root)
	}
	r.room--
	return r.latest
}

func (r *Replies) switchTo(root Root) {
	spout := root.spout()
	reply := r.bySpout[spout]
	if reply == nil {
		reply = &Reply{Spout: spout, Bolt: r.bolt}
		r.bySpout[spout] = reply
	}
	switch {
	case reply.len() == 0:
		r.unsent = append(r.unsent, reply)
		r.waiting()
	case reply.len() >= MaxReplyItems:
		r.send(reply)
		reply.Clear()
	}
	r.latest, r.room = reply, MaxReplyItems-reply.len()
}

// Flush sends every reply that has something to say.
func (r *Replies) Flush() {
	for _, reply := range r.unsent {
		r.send(reply)
		reply.Clear()
	}
	r.unsent = r.unsent[:0]
	r.latest, r.room = nil, 0
}
