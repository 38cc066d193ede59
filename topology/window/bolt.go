package window

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/galestream/gale/topology"
)

// What a held tuple is reckoned to take, beside what it pins, in each of its windows; and what each key's window takes.
const (
	memberOverhead = 16
	paneOverhead   = 160
)

var errFull = errors.New("the windows of this worker are full: raise topology.worker.max.heap.size.mb, add workers or shorten the window")

type bolt[A any] struct {
	spec   Spec
	add    func(A, *topology.Tuple) (A, error)
	fire   func(context.Context, Window, A, *Collector) error
	fields []string
	// sides are a join's two inputs.
	sides []Side

	task *topology.Task
	out  *topology.Collector
	// byTime is for windows by time, and byCount, by key, for the others.
	byTime  timeline[A]
	byCount map[string]*timeline[A]
	key     []byte

	// started anchors processing time, which then follows the monotonic clock.
	started time.Time
	timeout time.Duration
	// renewed is when timeouts were last reset, and moved when the watermark last did or nothing waited for it.
	renewed, moved time.Time

	memory *topology.Memory
	// tuples counts those that are held.
	tuples int
}

func (b *bolt[A]) Prepare(_ context.Context, task *topology.Task, out *topology.Collector) error {
	b.task, b.out, b.byCount, b.byTime.reached = task, out, map[string]*timeline[A]{}, math.MinInt64
	b.started = time.Now()
	b.renewed, b.moved = b.started, b.started
	b.timeout = task.MessageTimeout()
	b.memory = task.Memory()
	return nil
}

func (*bolt[A]) Cleanup(context.Context) error { return nil }

func (b *bolt[A]) Execute(ctx context.Context, in *topology.Tuple) {
	if b.spec.onClock() {
		b.advance(ctx, &b.byTime, b.started.Add(time.Since(b.started)).UnixMilli())
	}
	if in.IsTick() {
		b.tend()
		return
	}
	if err := b.place(ctx, in); err != nil {
		b.out.Fail(in, err)
		b.task.ReportError(err)
	}
}

func (b *bolt[A]) Watermark(ctx context.Context, watermark time.Time) {
	if b.spec.timeField != "" {
		b.moved = time.Now()
		b.advance(ctx, &b.byTime, watermark.UnixMilli())
	}
}

func (b *bolt[A]) place(ctx context.Context, in *topology.Tuple) error {
	b.key = appendKey(b.key[:0], in, b.spec.key)
	switch {
	case b.spec.counted:
		return b.count(ctx, in)
	case b.spec.onClock():
		return b.hold(&b.byTime, b.byTime.reached, in)
	}
	position, err := eventTime(in, b.spec.timeField)
	if err != nil {
		return topology.Permanent(err)
	}
	if _, last := b.spec.ends(position); last > b.byTime.reached {
		return b.hold(&b.byTime, position, in)
	}
	b.task.Counter("window.late").Add(1)
	if stream := b.spec.late.stream; stream != "" {
		b.out.Stream(stream).Emit(in, in.Source(), time.UnixMilli(position).UTC(), in.Values())
	}
	b.out.Ack(in)
	return nil
}

func (b *bolt[A]) count(ctx context.Context, in *topology.Tuple) error {
	line := b.byCount[string(b.key)]
	if line == nil {
		line = new(timeline[A])
	}
	if err := b.hold(line, line.reached, in); err != nil {
		return err
	}
	if b.advance(ctx, line, line.reached+1); len(line.slots) == 0 {
		delete(b.byCount, string(b.key))
	} else if line.reached == 1 {
		b.byCount[string(b.key)] = line
	}
	return nil
}

// hold adds in to those of its windows that are open, of which there is at least one.
func (b *bolt[A]) hold(line *timeline[A], position int64, in *topology.Tuple) (err error) {
	if b.memory.Full() {
		return errFull
	}
	in = b.memory.Hold(in)
	var latest *pane[A]
	for end, last := b.spec.ends(position); end <= last; end += b.spec.slide {
		if end <= line.reached {
			continue
		}
		if latest, err = line.slot(end).add(b.key, in, b.fold); err != nil {
			b.memory.Release(in)
			return err
		}
		b.memory.Add(paneBytes(len(latest.members)) - paneBytes(len(latest.members)-1))
	}
	latest.leaving = append(latest.leaving, in)
	b.tuples++
	return nil
}

// fold calls the user's add, and blames the tuple if that fails. The spout could not work that out: a window acks
// nothing while a replay holds back the watermark, and so looks as if it were down.
func (b *bolt[A]) fold(total A, in *topology.Tuple) (A, error) {
	defer func() {
		if crash := recover(); crash != nil {
			b.out.Fail(in, topology.Permanent(fmt.Errorf("panic: %v", crash)))
			panic(crash) // the totals may be half changed, so the task needs a new instance
		}
	}()
	total, err := b.add(total, in)
	return total, topology.Permanent(err)
}

// paneBytes is what one key's window with that many tuples is reckoned to take.
func paneBytes(members int) int64 {
	if members == 0 {
		return 0
	}
	return paneOverhead + memberOverhead*int64(members)
}

func (b *bolt[A]) advance(ctx context.Context, line *timeline[A], position int64) {
	line.advance(position, func(end int64, p *pane[A]) {
		var w Window
		if !b.spec.counted {
			w.Start, w.End = time.UnixMilli(end-b.spec.length).UTC(), time.UnixMilli(end).UTC()
		}
		for _, field := range b.spec.key {
			w.Key = append(w.Key, p.members[0].Value(p.members[0].Index(field)))
		}
		if err := b.fire(ctx, w, p.total, &Collector{b.out, p.members}); err != nil {
			cause := errors.New(err.Error()) // never permanent, since no one tuple is known to be at fault
			for _, member := range p.members {
				b.out.Fail(member, cause)
			}
			b.task.ReportError(err)
		}
		for _, member := range p.leaving {
			b.out.Ack(member)
			b.memory.Release(member)
		}
		b.tuples -= len(p.leaving)
		b.memory.Add(-paneBytes(len(p.members)))
	})
}

// tend keeps the held tuples from timing out, since nobody can promise when a watermark or an nth tuple will come.
func (b *bolt[A]) tend() {
	b.task.Gauge("window.held").Set(float64(b.tuples))
	now := time.Now()
	if b.tuples == 0 || b.spec.timeField == "" {
		b.moved = now
	} else if now.Sub(b.moved) >= b.timeout {
		b.moved = now
		b.task.ReportError(fmt.Errorf("%d tuples wait for the watermark, which has not moved for %v: "+
			"a spout is stuck, is retrying a tuple, or has reached its pending limit", b.tuples, b.timeout))
	}
	if now.Sub(b.renewed) < b.timeout/4 {
		return
	}
	b.renewed = now
	for tuple := range b.byTime.held {
		b.out.ResetTimeout(tuple)
	}
	for _, line := range b.byCount {
		for tuple := range line.held {
			b.out.ResetTimeout(tuple)
		}
	}
}

func (s *Spec) onClock() bool { return !s.counted && s.timeField == "" }

func appendKey(key []byte, in *topology.Tuple, fields []string) []byte {
	for _, field := range fields {
		key = in.AppendKey(key, in.Index(field))
	}
	return key
}

func eventTime(in *topology.Tuple, field string) (milliseconds int64, err error) {
	const year10000 = 253402300800000
	i := in.Index(field)
	switch held := in.Type(i); held {
	case reflect.TypeFor[time.Time]():
		milliseconds = in.Time(i).UnixMilli()
	case reflect.TypeFor[int64]():
		milliseconds = in.Int(i)
	default:
		return 0, fmt.Errorf("field %q of %q holds a %v, but an event time is a time, or an integer of milliseconds", field, in.Source(), held)
	}
	if milliseconds <= -year10000 || milliseconds >= year10000 {
		return 0, fmt.Errorf("field %q of %q holds %d, which is not a time in milliseconds", field, in.Source(), milliseconds)
	}
	return milliseconds, nil
}
