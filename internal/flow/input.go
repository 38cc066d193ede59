package flow

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// An Input has the events that wait for one bolt task, in a queue for each sender. It gives them out in order of
// arrival, and returns their credit. Credit bounds the queues, so adding to them never blocks.
type Input struct {
	task *Task
	// gate is that of the task's cycle, or nil.
	gate *Gate
	// watermarks belongs to the goroutine that calls Next.
	watermarks senderWatermarks
	// spareTuples belongs to that goroutine too. spareData may be used once recycles is set. See recycle.go.
	spareTuples []Tuple
	spareData   chan []byte
	recycles    atomic.Bool

	// These are under Task.mu.
	counts  map[*Component][]inputCounts
	untimed []*inputCounts
	acks    int64
	inOrder inOrderAcks
	taps    []*Tap
	// keys is nil unless the task's tuples have keys.
	keys *keySamples
	// custody is nil unless the topology is checkpointed.
	custody *custody

	mu      sync.Mutex
	senders map[int]*sender
	// inside is for the senders on the task's own cycle, and outside for all others. While both have events, they
	// alternate.
	outside, inside line
	insideIsNext    bool
	// queued is what has arrived and has not been executed.
	queued Amount
	// entrance is nil unless the task is on a cycle and is also fed from outside it.
	entrance  *entrance
	isCrowded bool
}

// A sender has the events from one task that have not been taken.
type sender struct {
	line   *line
	events fifo[Event]
	// heardIn is for [allowance.countSender].
	heardIn  int
	isPaused bool
	// passedOver counts the events that were passed over while the sender was paused.
	passedOver int
}

// A line orders the events of a group of senders, who share one allowance.
type line struct {
	// arrivals names a sender once for each of its events, in order of arrival. overdue has those that were passed
	// over during a pause, which come first.
	arrivals, overdue fifo[*sender]
	allowance         allowance
	// queuedTuples have arrived and have not been executed.
	queuedTuples int
}

func newInput(t *Task) *Input {
	in := &Input{task: t, gate: t.exchange.gateOf(t.component), counts: map[*Component][]inputCounts{}, senders: map[int]*sender{}}
	// The worker's queues together take at most a sixteenth of its memory, or twice that on a cycle.
	most := Amount{config.QueueTuples.Get(t.component.Config), min(maxQueuedBytes, t.layout.memory/16/t.exchange.localBolts)}
	in.outside.allowance = newAllowance(t.layout.Horizon, t.component.Concurrency, most)
	in.inside.allowance = in.outside.allowance

	if hasUsersKeys(t.component) {
		in.keys = new(keySamples)
	}
	if t.layout.Checkpointed && !t.component.ServesCalls {
		in.custody = newCustody(t)
	}

	isFromOutside := func(input graph.Input) bool { return !t.layout.Paths.SharesCycle(input.Source, t.component.ID) }
	if in.gate != nil && slices.ContainsFunc(t.component.Declared.Inputs, isFromOutside) {
		in.entrance = newEntrance(t, in.gate)
	}
	return in
}

// Send queues an event.
func (in *Input) Send(e Event) {
	if !e.IsDataOwn {
		e.Data = in.copyData(e.Data)
	}
	e.arrived = in.task.layout.Now()
	defer in.task.signal()
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.senderOf(e.From)
	if last := s.events.last(); last != nil && last.Kind == e.Kind && e.Kind.Merges() {
		*last = e
		return
	}
	s.events.push(e)
	s.line.arrivals.push(s)
	if e.Kind == KindData {
		s.line.allowance.countSender(&s.heardIn)
		in.addQueued(s.line, Amount{e.Tuples, len(e.Data)})
	}
}

// addQueued changes what is queued in a line, and tells the gate of a cycle whether the task is crowded.
func (in *Input) addQueued(l *line, change Amount) {
	in.queued = in.queued.plus(change)
	l.queuedTuples += change.Tuples
	if l == &in.inside {
		in.gate.note(Crowded, &in.isCrowded, l.queuedTuples > l.allowance.crowdedAbove())
	}
}

func (in *Input) senderOf(task int) *sender {
	s := in.senders[task]
	if s == nil {
		s = &sender{line: in.lineOf(in.task.layout.ComponentOf(task))}
		in.senders[task] = s
	}
	return s
}

func (in *Input) lineOf(source *Component) *line {
	if in.task.component.SharesCycle(source) {
		return &in.inside
	}
	return &in.outside
}

// Next takes the next event, if there is one; [Task.Wake] signals when there may be again. One goroutine at a time may
// call it. A batch must go to [Input.Open]. A watermark comes out as the task's own, which follows from all its senders'.
// So does an end carry the task's own, since a sender that has ended counts as idle.
func (in *Input) Next() (e Event, ok bool) {
	e, ok = in.pop()
	if ok && (e.Kind == KindWatermark || e.Kind == KindEnd) {
		e.Watermark = in.watermarks.update(in.task, e)
	}
	return e, ok
}

func (in *Input) pop() (Event, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.gate == nil {
		return in.outside.pop()
	}
	if in.insideIsNext {
		if e, ok := in.inside.pop(); ok {
			in.insideIsNext = false
			return e, true
		}
	}
	if in.outside.hasEvents() && in.entrance.admits() {
		if e, ok := in.outside.pop(); ok {
			if e.Kind == KindData {
				in.entrance.admitted()
			}
			in.insideIsNext = true
			return e, true
		}
	}
	return in.inside.pop()
}

func (l *line) hasEvents() bool { return l.arrivals.len()+l.overdue.len() > 0 }

// pop returns the oldest event whose sender is not paused.
func (l *line) pop() (Event, bool) {
	for {
		arrivals := &l.overdue
		if arrivals.len() == 0 {
			arrivals = &l.arrivals
		}
		if arrivals.len() == 0 {
			return Event{}, false
		}
		s := arrivals.pop()
		if !s.isPaused {
			return s.events.pop(), true
		}
		s.passedOver++
	}
}

// Pause holds back the events of one sender, while the others' go on. No credit returns to it meanwhile, so its queue
// stays bounded.
func (in *Input) Pause(task int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.senderOf(task).isPaused = true
}

// Resume lets a paused sender's events go on, ahead of those that arrived after them.
func (in *Input) Resume(task int) {
	defer in.task.signal()
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.senderOf(task)
	for range s.passedOver {
		s.line.overdue.push(s)
	}
	s.isPaused, s.passedOver = false, 0
}

func (in *Input) queuedTuples() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.queued.Tuples
}
