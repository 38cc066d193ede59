package flow

import (
	"slices"
	"time"
)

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

// combineWithinBolt is [combine] for two tasks of one bolt. Both hear the same senders, so if only one is idle, it has yet
// to hear that they have woken, and may have their tuples in its queue.
func combineWithinBolt(a, b Watermark) Watermark {
	return Watermark{min(a.Micros, b.Micros), a.Idle && b.Idle}
}

// A timedSource is a component from which a bolt hears watermarks.
type timedSource struct {
	component *Component
	// followers are the places, among the bolt's other timed sources, of those that hear every spout which this one does.
	// Whatever wakes this one is on its way through them too, so it counts for no more than they do, even if they are idle.
	followers []int
}

// findFollowers relates the timed sources of every bolt, once all have subscribed.
func (l *Layout) findFollowers() {
	spouts := map[*Component][]*Component{}
	for _, bolt := range l.Components {
		for i := range bolt.timedSources {
			source := &bolt.timedSources[i]
			own := timedSpoutsOf(source.component, spouts)
			for place, other := range bolt.timedSources {
				others := timedSpoutsOf(other.component, spouts)
				hearsAll := !slices.ContainsFunc(own, func(spout *Component) bool { return !slices.Contains(others, spout) })
				if place != i && hearsAll {
					source.followers = append(source.followers, place)
				}
			}
		}
	}
}

// timedSpoutsOf returns the spouts whose watermarks c sends on. Known has the answers so far.
func timedSpoutsOf(c *Component, known map[*Component][]*Component) []*Component {
	if c.Spout {
		return []*Component{c}
	}
	spouts, isKnown := known[c]
	if isKnown {
		return spouts
	}
	for _, source := range c.timedSources {
		for _, spout := range timedSpoutsOf(source.component, known) {
			if !slices.Contains(spouts, spout) {
				spouts = append(spouts, spout)
			}
		}
	}
	known[c] = spouts
	return spouts
}

// sourceWatermarks has the latest watermarks of the n tasks of one timed source.
type sourceWatermarks struct {
	// tree is a binary tree in an array: node i combines nodes 2i and 2i+1, the tasks are the last n, and the root is 1.
	tree []Watermark
	// running counts the tasks that have not ended.
	running int
}

// take notes a task's watermark or its end, in log n steps. A task that has ended is idle at its last watermark.
func (s *sourceWatermarks) take(source *Component, e Event) {
	node := leafOf(source, e.From)
	if e.Kind == KindEnd {
		s.tree[node].Idle = true
		s.running--
	} else {
		s.tree[node] = e.Watermark
	}
	merge := combineWithinBolt
	if source.Spout {
		merge = combine
	}
	for node /= 2; node > 0; node /= 2 {
		s.tree[node] = merge(s.tree[2*node], s.tree[2*node+1])
	}
}

// senderWatermarks has an item for each of a task's timed sources. It is nil until the first watermark or end comes.
type senderWatermarks []sourceWatermarks

// update takes a sender's watermark or its end, and returns the task's own watermark.
func (s *senderWatermarks) update(t *Task, e Event) Watermark {
	sources := t.component.timedSources
	if *s == nil {
		for _, source := range sources {
			tasks := source.component.Tasks.Len()
			*s = append(*s, sourceWatermarks{tree: make([]Watermark, 2*tasks), running: tasks})
		}
	}
	heard := *s
	sender := t.layout.ComponentOf(e.From)
	place, isTimed := t.component.watermarkPlaces[sender]
	if isTimed {
		heard[place].take(sender, e)
	}

	own := Watermark{Idle: len(sources) > 0}
	for i, source := range sources {
		w := heard[i].tree[1]
		for _, follower := range source.followers {
			if heard[follower].running > 0 {
				w.Micros = min(w.Micros, heard[follower].tree[1].Micros)
			}
		}
		own = combine(own, w)
	}
	return own
}

// WatermarkOf returns the latest that a sender has sent, or the zero one. It is for the goroutine that calls [Input.Next].
func (in *Input) WatermarkOf(task int) Watermark {
	sender := in.task.layout.ComponentOf(task)
	place, isTimed := in.task.component.watermarkPlaces[sender]
	if !isTimed || in.watermarks == nil {
		return Watermark{}
	}
	return in.watermarks[place].tree[leafOf(sender, task)]
}

// leafOf returns a task's place in the tree of its component's [sourceWatermarks].
func leafOf(source *Component, task int) int { return source.Tasks.Len() + task - source.Tasks.First }
