package stream

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
)

// noTime is before every event time.
const noTime = math.MinInt64

// A task runs one instance of a component's operators, on one goroutine.
//
// Each [operator] calls the next. Its records are good only during the call, and live in the memory of the operator that
// made them, so passing them on allocates nothing. What they have in common is kept here.
type task struct {
	ctx       context.Context
	public    *topology.Task
	out       *flow.Collector
	component *component

	// at is the event time of the head's record in hand, in Unix milliseconds. It means nothing on a stream that is not timed.
	at int64
	// lane stands for the record's key, if the component has lanes. See [laneLink].
	lane int64
	// id is an ordinary source's for the record, until a tuple has been emitted with it.
	id *any

	// latest follows the times that the task's Timed has given, and stamped is the last of them.
	latest  latestTimeRead
	stamped int64
	// watermark is the highest that the task has sent on, or is about to.
	watermark int64
	isIdle    bool

	// calls counts those of the head since strideBegan. At stride, the operators' figures are published.
	calls, stride int
	strideBegan   time.Time

	// entries has the [operator] of each fused node, which several may call.
	entries  map[*node]any
	tallies  []*tally
	folds    []folder
	catchers map[string]func(*Failure) error
	// encoded is scratch space for a tuple's values.
	encoded []byte
}

func newTask(ctx context.Context, c *component, public *topology.Task, out *flow.Collector) *task {
	t := &task{
		ctx: ctx, public: public, out: out, component: c, at: noTime, latest: believingAll(), watermark: noTime,
		entries: map[*node]any{}, catchers: map[string]func(*Failure) error{},
	}
	for name, catcher := range c.catchers {
		t.catchers[name] = openCatcher(t, catcher)
	}
	return t
}

// countCall comes before each call of the head, and now and then publishes the operators' figures.
func (t *task) countCall() {
	t.calls++
	if t.calls >= t.stride {
		t.endStride()
	}
}

const (
	// publishPeriod is about how long an operator's figures lag while records come. The time is counted in calls, since
	// the clock is too dear to read at each.
	publishPeriod = 100 * time.Millisecond
	longestStride = 1024
)

// endStride publishes the figures, and chooses after how many calls to do that again.
func (t *task) endStride() {
	t.publish()
	now := time.Now()
	t.stride = nextStride(t.calls, now.Sub(t.strideBegan))
	t.calls, t.strideBegan = 0, now
}

// nextStride at most doubles the last, so that a short burst does not make a slow task's figures lag.
func nextStride(calls int, took time.Duration) int {
	inPeriod := int(time.Duration(calls) * publishPeriod / max(took, time.Microsecond))
	return max(1, min(inPeriod, 2*calls, longestStride))
}

func (t *task) open(l *link) any {
	if l.to.isHead() {
		return l.open(t, l)
	}
	if t.entries[l.to] == nil {
		t.entries[l.to] = l.to.fuse(t)
	}
	return t.entries[l.to]
}

// sample returns a record as the value that a tap or a test is shown.
func (s *Stream[T]) sample(record *T) []byte {
	if s.codec != nil {
		if encoded, err := s.codec.Append(nil, record, 0); err == nil {
			return encoded
		}
	}
	return value.AppendString(nil, s.show(record))
}

// show returns a record as text for people.
func (s *Stream[T]) show(record *T) string {
	if s.codec == nil {
		return fmt.Sprintf("%+v", *record)
	}
	return s.codec.Show(record)
}

// publish brings the operators' figures up to date.
func (t *task) publish() {
	for _, tally := range t.tallies {
		tally.publish()
	}
}

// flush sends all that the task has folded. It comes before each barrier, and before the end.
func (t *task) flush() {
	t.sendTotals(math.MaxInt64)
}

// advance sends the folded totals that a watermark is about to make due. An idle task holds back no window, so it keeps none.
func (t *task) advance(watermark int64, isIdle bool) {
	t.watermark, t.isIdle = max(t.watermark, watermark), isIdle
	if isIdle {
		t.flush()
	} else {
		t.sendTotals(t.watermark)
	}
}

func (t *task) sendTotals(dueBy int64) {
	for _, f := range t.folds {
		f.sendDue(dueBy)
	}
	t.publish()
}
