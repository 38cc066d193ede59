package link

import (
	"context"
	"io"
	"sync"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
)

// maxKeptBytes is the largest buffer that a queue keeps while it is idle.
const maxKeptBytes = 4 << 20

// A Queue holds the frames for one connection, which need not exist yet. Adding to it never blocks: credit bounds the
// batches, and the batches bound all else. Once its connection has ended, it discards what it is given.
type Queue struct {
	wake chan struct{}

	mu     sync.Mutex
	frames []byte
	ended  bool
	// lastWatermarks has, by sender and receiver, where in frames their last event starts, if that is a watermark.
	lastWatermarks map[[2]int]int
}

// NewQueue makes an empty queue.
func NewQueue() *Queue {
	return &Queue{wake: make(chan struct{}, 1), lastWatermarks: map[[2]int]int{}}
}

// change calls edit with the frames, unless the queue has ended, and keeps what it returns.
func (q *Queue) change(edit func(frames []byte) []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ended {
		return
	}
	if len(q.frames) == 0 {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
	q.frames = edit(q.frames)
}

// Send queues an event. A watermark overwrites the one before if it can, so that they do not pile up while a peer is away.
func (q *Queue) Send(e flow.Event) {
	q.change(func(frames []byte) []byte {
		pair := [2]int{e.From, e.To}
		if !e.Kind.Merges() {
			delete(q.lastWatermarks, pair)
			return appendEvent(frames, e)
		}
		if start, isQueued := q.lastWatermarks[pair]; isQueued {
			appendEvent(frames[:start], e) // in place: all such frames have one size
			return frames
		}
		q.lastWatermarks[pair] = len(frames)
		return appendEvent(frames, e)
	})
}

// Grant queues credit.
func (q *Queue) Grant(c flow.Credit) {
	q.change(func(frames []byte) []byte { return appendCredit(frames, c) })
}

// Reply queues a bolt's reply to a spout.
func (q *Queue) Reply(r *track.Reply) {
	q.change(func(frames []byte) []byte { return appendReply(frames, r) })
}

// Lost says that tuples for task may have been lost, and that the way to it is open again.
func (q *Queue) Lost(task int) {
	q.change(header{kind: kindLost, a: task}.appendTo)
}

// Pressure says whether this worker's part of a cycle has a pressure. The end of the connection says that it has none.
func (q *Queue) Pressure(p flow.CyclePressure, isOn bool) {
	q.change(header{kind: kindPressure, a: p.Cycle, b: int(p.Pressure), c: flag(isOn)}.appendTo)
}

// End drops what is queued, and all that is added later.
func (q *Queue) End() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frames, q.ended = nil, true
	clear(q.lastWatermarks)
}

// writeTo writes whatever has gathered during the write before, so frames batch up under load and wait for nothing
// otherwise.
func (q *Queue) writeTo(ctx context.Context, w io.Writer) error {
	var writing []byte
	for {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
		writing, q.frames = q.frames, writing[:0]
		clear(q.lastWatermarks)
		q.mu.Unlock()
		if _, err := w.Write(writing); err != nil {
			return err
		}
		if cap(writing) > maxKeptBytes && len(writing) < cap(writing)/8 {
			writing = nil
		}
	}
}
