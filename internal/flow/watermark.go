package flow

import "time"

// A Watermark is a task's word that it expects to send no more tuples from before a time.
type Watermark struct {
	// Micros counts from the zero [time.Time], so that the zero Watermark holds everything back.
	Micros int64
	// Idle says that the task has nothing to send, and should not hold the others back.
	Idle bool
}

var zeroMicros = time.Time{}.UnixMicro()

// NewWatermark makes the watermark for a time.
func NewWatermark(t time.Time, idle bool) Watermark {
	return Watermark{t.UnixMicro() - zeroMicros, idle}
}

// Time returns the watermark's time.
func (w Watermark) Time() time.Time { return time.UnixMicro(w.Micros + zeroMicros).UTC() }

// combine returns the watermark of a task that hears a and b: the earlier of those that are not idle, or if both are,
// the later.
func combine(a, b Watermark) Watermark {
	switch {
	case a.Idle && b.Idle:
		return Watermark{max(a.Micros, b.Micros), true}
	case a.Idle:
		return b
	case b.Idle:
		return a
	}
	return Watermark{Micros: min(a.Micros, b.Micros)}
}

// senderWatermarks combines the latest watermarks of the n tasks that one task hears them from, in log n steps for each.
// It is a binary tree in an array: node i combines nodes 2i and 2i+1, the senders are the last n, and the root is 1.
// It is nil until the first watermark comes.
type senderWatermarks []Watermark

// update takes a sender's watermark or its end, and returns the task's own watermark.
func (s *senderWatermarks) update(t *Task, e Event) Watermark {
	senders := t.component.watermarkSenders
	if senders == 0 {
		return Watermark{}
	}
	if *s == nil {
		*s = make(senderWatermarks, 2*senders)
	}
	nodes := *s
	source := t.layout.ComponentOf(e.From)
	place, isHeard := t.component.watermarkPlaces[source]
	if !isHeard {
		return nodes[1]
	}
	node := senders + place + e.From - source.Tasks.First
	if e.Kind == KindEnd {
		nodes[node].Idle = true
	} else {
		nodes[node] = e.Watermark
	}
	for node /= 2; node > 0; node /= 2 {
		nodes[node] = combine(nodes[2*node], nodes[2*node+1])
	}
	return nodes[1]
}
