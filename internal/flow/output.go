package flow

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/stats"
)

// An Output is everything by which tuples leave one task: its routes, a batch for each receiver, and the credit that
// those need. It is under Task.mu, apart from its credit.
type Output struct {
	task    *Task
	layout  *Layout
	streams []*outStream
	backlog backlog
	taps    []*Tap
	// isTapped says, without the lock, that there are taps.
	isTapped atomic.Bool
	// open lists the lanes that have started a batch since the last flush, and spare has buffers for the next ones.
	open  []*lane
	spare [][]byte
	// watermark is the latest that the task has announced.
	watermark Watermark
	// sentBytes is the size of all the batches that have left.
	sentBytes int64

	// aside is where a tuple is encoded before it is routed.
	aside []byte

	credit creditBook
	// Blocked runs while an emit waits for credit.
	Blocked Stopwatch
	// waited is the part of that time, in nanoseconds, which has yet to be taken off the time in Execute.
	waited atomic.Int64
}

// An outStream is one task's side of a stream.
type outStream struct {
	id string
	// declared is nil if the component has no such stream. Then fields is -1, so that no emit fits.
	declared *Stream
	fields   int
	isDirect bool
	index    uint16
	routes   []*route
	// isInspected says that user code sees each tuple before it is routed.
	isInspected bool
	// usualRoute is the stream's only route, if that is a shuffle or by one field, and is not on a cycle; or nil.
	usualRoute *route

	emitted, transferred int64
}

// A lane leads from an output to one task.
type lane struct {
	output *Output
	to     int
	// isCyclic says that it lies inside a cycle, where waiting for credit could deadlock. Credit is only counted there.
	isCyclic bool
	// starved is set while the lane is known to lack credit, which spares the sender from asking again.
	starved atomic.Bool

	// The batch being filled, under Task.mu. It has no room unless credit has been reserved for it.
	batch  []byte
	tuples int
	room   Amount
	// runLength is how many tuples in a row a wide shuffle deals here.
	runLength int
	// isOpen says that the lane is in Output.open.
	isOpen bool
	// partialKeys counts the tuples that partial-key groupings have sent here.
	partialKeys int64

	// The rest is under creditBook.mu.
	sink Sink
	// unexecuted is what has been sent, and whose credit has not come back.
	unexecuted Amount
	// latest is the receiver's last grant, and granted when it came.
	latest  Credit
	granted time.Duration
	// isFull and isCrowded are the pressures that a cyclic lane has reported.
	isFull, isCrowded bool
	// watermark is the last one sent, which a new sink must be told.
	watermark Watermark
}

func (o *Output) init(t *Task) {
	o.task, o.layout = t, t.layout
	o.backlog.account = t.exchange.Budget.Open(budget.Half)
	o.credit.init(t)
	for i, declared := range t.component.Streams {
		o.streams = append(o.streams, newOutStream(t, declared, uint16(i)))
	}
}

func newOutStream(t *Task, declared *Stream, index uint16) *outStream {
	s := &outStream{
		id: declared.ID, declared: declared, fields: len(declared.Fields), isDirect: declared.Direct, index: index,
		isInspected: t.debug || t.wiring.Observe != nil,
	}
	for _, subscription := range declared.subscriptions {
		r := newRoute(t, subscription)
		s.routes = append(s.routes, r)
		s.isInspected = s.isInspected || r.rule == toChosen
	}
	if len(s.routes) == 1 && t.component.Cycle == 0 {
		if r := s.routes[0]; r.rule == toNext || r.rule == toKeysOwner && len(r.keys) == 1 {
			s.usualRoute = r
		}
	}
	return s
}

// stream returns the stream called id. If there is none, it returns one on which every emit is refused.
func (o *Output) stream(id string) *outStream {
	for _, s := range o.streams {
		if s.id == id {
			return s
		}
	}
	return &outStream{id: id, fields: -1, index: math.MaxUint16}
}

// hasRoom reports whether l has a batch that can take a tuple. It starts one if there is credit for it.
func (o *Output) hasRoom(l *lane) bool { return l.room.Tuples > 0 || o.startBatch(l) }

func (o *Output) startBatch(l *lane) bool {
	if l.starved.Load() || !o.reserve(l) {
		return false
	}
	if last := len(o.spare) - 1; last >= 0 {
		l.batch = o.spare[last]
		o.spare = o.spare[:last]
	}
	if !l.isOpen {
		l.isOpen = true
		o.open = append(o.open, l)
	}
	o.task.scheduleFlush()
	return true
}

// countInBatch counts a record that has been appended to l's batch, and sends the batch if that has filled it.
func (o *Output) countInBatch(l *lane) {
	l.tuples++
	if l.tuples == l.room.Tuples || len(l.batch) >= l.room.Bytes {
		o.sendBatch(l)
	}
}

// maxSpareBytes is the largest buffer that is kept for its next use.
const maxSpareBytes = 2 << 20

func (o *Output) sendBatch(l *lane) {
	if o.task.component.Spout {
		o.task.Tracker.batchLeaves(l.batch)
	}
	o.sentBytes += int64(len(l.batch))
	o.spend(l)
	isUsual := cap(l.batch) <= 2*batchBytes
	if isUsual || cap(l.batch) <= maxSpareBytes && len(o.spare) == 0 {
		o.spare = append(o.spare, l.batch[:0])
	}
	l.batch, l.tuples, l.room = nil, 0, Amount{}
}

// sendOpenBatches sends every batch that has a tuple, however few.
func (o *Output) sendOpenBatches() {
	for _, l := range o.open {
		if l.tuples > 0 {
			o.sendBatch(l)
		}
		l.room = Amount{} // a refused emit may have started a batch, and left it empty
		l.isOpen = false
	}
	o.open = o.open[:0]
	for _, s := range o.streams {
		s.comeHome()
	}
	if cap(o.aside) > maxSpareBytes {
		o.aside = nil
	}
}

// Announce sends an event that is not a batch to every task that this one feeds, behind all that has been emitted,
// whether or not a grouping ever picks that task. It never waits. A watermark that repeats the last is dropped.
func (o *Output) Announce(e Event) {
	o.task.mu.Lock()
	defer o.task.mu.Unlock()
	o.announce(e)
}

func (o *Output) announce(e Event) {
	if e.Kind == KindWatermark {
		if e.Watermark == o.watermark {
			return
		}
		o.watermark = e.Watermark
	}
	if o.backlog.empty() {
		o.broadcast(e)
	} else {
		o.backlog.addEvent(e)
	}
}

// broadcast sends e now, on each lane behind the batch that was filling.
func (o *Output) broadcast(e Event) {
	own := o.task.component
	for _, bolt := range own.Subscribers {
		if _, hearsWatermarks := bolt.watermarkPlaces[own]; e.Kind == KindWatermark && !hearsWatermarks {
			continue
		}
		for task := range bolt.Tasks.All() {
			l := o.laneTo(task)
			if l.tuples > 0 {
				o.sendBatch(l)
			}
			o.sendFree(l, e)
		}
	}
}

// Reached returns the task's latest watermark in this run, and the bytes that it has ever sent.
func (o *Output) Reached() (w Watermark, sentBytes int64) {
	o.task.mu.Lock()
	defer o.task.mu.Unlock()
	return o.watermark, o.sentBytes
}

func (o *Output) addStats(figures *stats.Task) {
	figures.Idle = o.backlog.empty() && o.credit.unexecutedTuples() == 0
	for _, s := range o.streams {
		figures.Outputs = append(figures.Outputs, stats.Output{Stream: s.id, Emitted: s.emitted, Transferred: s.transferred})
		figures.Progress += s.emitted
	}
}

// emitted returns the number of the task's emits so far.
func (o *Output) emitted() (emits int64) {
	for _, s := range o.streams {
		emits += s.emitted
	}
	return emits
}
