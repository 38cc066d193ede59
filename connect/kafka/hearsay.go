package kafka

import (
	"encoding/json"
	"time"
)

// maxAckedBytes is how much of a note the names of components that have acked may take.
const maxAckedBytes = 2000

// A hearsay follows another task's notes on one partition, to tell when the acks in them came without comparing clocks.
//
// A note's acks came after its predecessor was drawn up, and so after the note before that was stored. That in turn
// was after the last look that still found an even earlier one.
type hearsay struct {
	beat int64
	// lastFound has, for the present note and the three before it, when the last look that found it began.
	lastFound [4]time.Time
}

// follow takes a note that a look has found. If it is new, it returns a time that its acks came after; otherwise zero.
func (h *hearsay) follow(n note, began time.Time) (after time.Time) {
	if n.Beat != h.beat {
		h.beat = n.Beat
		copy(h.lastFound[1:], h.lastFound[:])
		after = h.lastFound[len(h.lastFound)-1]
	}
	h.lastFound[0] = began
	return after
}

// fitAcked returns as many of the names as a note has room for.
func fitAcked(names []string) []string {
	bytes := 0
	for i, name := range names {
		quoted, _ := json.Marshal(name) // a string always can be
		bytes += len(quoted) + len(",")
		if bytes > maxAckedBytes {
			return names[:i]
		}
	}
	return names
}

// passOnAcks tells the tracker which components have acked for the spout's other tasks.
func (c *committer) passOnAcks(stored commits, began time.Time) {
	for id, found := range stored {
		_, isOwn := c.written[id]
		if isOwn || found.note.Owner != c.signature.Owner {
			continue
		}
		h := c.hearsay[id]
		after := h.follow(found.note, began)
		c.hearsay[id] = h
		if !after.IsZero() {
			c.tracker.hear(found.note.Acked, after)
		}
	}
}

// news is [witness.news]. Without DeadLetters nobody needs it.
func (t *tracker) news() []string {
	if t.settings.DeadLetters == "" {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.witness.news(time.Now())
}

func (t *tracker) hear(components []string, after time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.witness.hear(components, after)
}
