package flow

import "time"

// A Mark is a watermark: its sender expects to send no more tuples from before that time. It travels as a [Batch]
// without tuples, behind all that the sender emitted before it, and takes no credit. Instead, a mark that is still
// queued gives way to the next, unless a batch has come between them.
type Mark struct {
	// Micros counts from the zero [time.Time], so that the zero Mark holds everything back.
	Micros int64
	// Idle says that the sender has nothing to send, and should not hold the others back.
	Idle bool
}

var zeroMicros = time.Time{}.UnixMicro()

// NewMark makes the mark for a time.
func NewMark(t time.Time, idle bool) Mark { return Mark{t.UnixMicro() - zeroMicros, idle} }

// Time returns the mark's time.
func (m Mark) Time() time.Time { return time.UnixMicro(m.Micros + zeroMicros).UTC() }

// IsMark reports whether b carries a [Mark] instead of tuples.
func (b Batch) IsMark() bool { return b.Tuples == 0 }

// SenderMarks are the latest marks of all the tasks that one task hears them from.
type SenderMarks map[int]Mark

// NewSenderMarks returns those of a task of bolt, before any has come.
func (l *Layout) NewSenderMarks(bolt *Component) SenderMarks {
	marks := SenderMarks{}
	for _, source := range l.Components {
		if source.marks(bolt) {
			for task := range source.Tasks.All() {
				marks[task] = Mark{}
			}
		}
	}
	return marks
}

// marks reports whether c sends marks to bolt. None goes round a cycle, where it would wait for itself.
func (c *Component) marks(bolt *Component) bool {
	return c.Timed && c.Feeds(bolt) && !c.SharesCycle(bolt)
}

// Hear takes a mark, and returns the task's own: the earliest of the busy senders', or if all are idle, the latest.
func (s SenderMarks) Hear(batch Batch) Mark {
	s[batch.From] = batch.Mark
	own := batch.Mark
	for _, m := range s {
		if own.Idle && (!m.Idle || m.Micros > own.Micros) || !m.Idle && m.Micros < own.Micros {
			own = m
		}
	}
	return own
}

// marking is an outbox's marks, under its mu.
type marking struct {
	// edges lead to every task that waits for this one's marks, whether or not a grouping ever picks it.
	edges           []*edge
	latest, waiting Mark
	// behind counts the tuples in the backlog that must leave before waiting does.
	behind int
}

func (o *Outbox) addMarkEdges() {
	for _, bolt := range o.layout.Components {
		if o.component.marks(bolt) {
			for task := range bolt.Tasks.All() {
				e := o.edgeTo(task)
				e.marked, o.marking.edges = true, append(o.marking.edges, e)
			}
		}
	}
}

// Mark sends m after all that has been emitted, unless it is no news. It never waits.
func (o *Outbox) Mark(m Mark) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.marking.latest = m; o.marking.behind == 0 {
		o.queueMark()
	}
}

func (o *Outbox) queueMark() {
	m := &o.marking
	if m.latest == m.waiting {
		return
	}
	if m.waiting, m.behind = m.latest, o.backlog.targets.len(); m.behind == 0 {
		o.sendMark()
	}
}

// leftBacklog follows each tuple that does.
func (o *Outbox) leftBacklog() {
	if m := &o.marking; m.behind > 0 {
		if m.behind--; m.behind == 0 {
			o.sendMark()
			o.queueMark()
		}
	}
}

func (o *Outbox) sendMark() {
	for _, e := range o.marking.edges {
		if e.tuples > 0 {
			o.finishBatch(e)
		}
	}
	o.credit.mu.Lock()
	defer o.credit.mu.Unlock()
	o.credit.mark = o.marking.waiting
	for _, e := range o.marking.edges {
		e.sink.Send(Batch{From: o.Task, To: e.to, Mark: o.credit.mark})
	}
}
