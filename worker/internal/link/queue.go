package link

import (
	"context"
	"encoding/binary"
	"io"
	"sync"

	"github.com/galestream/gale/internal/flow"
)

// A frame is a header of five little-endian uint32s, kind, size, a, b and c, and then size bytes:
//
//	kind       a      b          c       bytes
//	batch      from   to         tuples  the records
//	credit     from   to         tuples  uint32s: bytes executed, limit in tuples, limit in bytes, run
//	verdicts   spout  acks       resets  uint32 bolt; acks (root, edges); resets (root); then rejections (root, uint32 task,
//	                                     uint32 size, message) to the end
//	lost       task
//	congested  cycle  1 or 0
//	mark       from   to         idle    int64 microseconds since the year 1
type header struct{ kind, size, a, b, c int }

const headerSize = 20

const (
	kindBatch = 1 + iota
	kindCredit
	kindVerdicts
	kindLost
	kindCongested
	kindMark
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
	// marks has, by sender and receiver, where in frames a mark starts that no batch has followed.
	marks map[[2]int]int
}

// NewQueue makes an empty queue.
func NewQueue() *Queue { return &Queue{wake: make(chan struct{}, 1), marks: map[[2]int]int{}} }

func appendUint32s(dst []byte, numbers ...int) []byte {
	for _, n := range numbers {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(n))
	}
	return dst
}

// add queues a frame whose bytes body appends.
func (q *Queue) add(kind, a, b, c int, body func([]byte) []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ended {
		return
	}
	start := len(q.frames)
	q.frames = appendUint32s(q.frames, kind, 0, a, b, c)
	if body != nil {
		q.frames = body(q.frames)
		binary.LittleEndian.PutUint32(q.frames[start+4:], uint32(len(q.frames)-start-headerSize))
	}
	if start == 0 {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

// Send queues a batch or a mark.
func (q *Queue) Send(b flow.Batch) {
	if b.IsMark() {
		q.sendMark(b)
		return
	}
	q.add(kindBatch, b.From, b.To, b.Tuples, func(dst []byte) []byte {
		delete(q.marks, [2]int{b.From, b.To})
		return append(dst, b.Data...)
	})
}

// sendMark overwrites the mark before if it can, so that marks do not pile up while a peer is away.
func (q *Queue) sendMark(b flow.Batch) {
	pair := [2]int{b.From, b.To}
	body := func(dst []byte) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(b.Mark.Micros)) }
	q.mu.Lock()
	start, isQueued := q.marks[pair]
	if isQueued {
		body(appendUint32s(q.frames[:start], kindMark, markSize, b.From, b.To, flag(b.Mark.Idle)))
	}
	q.mu.Unlock()
	if !isQueued {
		q.add(kindMark, b.From, b.To, flag(b.Mark.Idle), func(dst []byte) []byte {
			q.marks[pair] = len(dst) - headerSize
			return body(dst)
		})
	}
}

func flag(isSet bool) int {
	if isSet {
		return 1
	}
	return 0
}

// Grant queues credit.
func (q *Queue) Grant(c flow.Credit) {
	q.add(kindCredit, c.From, c.To, c.Executed.Tuples, func(dst []byte) []byte {
		return appendUint32s(dst, c.Executed.Bytes, c.Limit.Tuples, c.Limit.Bytes, c.Run)
	})
}

// Tell queues verdicts.
func (q *Queue) Tell(v *flow.Verdicts) {
	q.add(kindVerdicts, v.Spout, len(v.Acks), len(v.Resets), func(dst []byte) []byte {
		dst = appendUint32s(dst, v.Bolt)
		for _, ack := range v.Acks {
			dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(ack.Root)), ack.Edges)
		}
		for _, root := range v.Resets {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(root))
		}
		for _, r := range v.Rejections {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(r.Root))
			dst = append(appendUint32s(dst, r.Task, len(r.Message)), r.Message...)
		}
		return dst
	})
}

// Lost says that tuples for task may have been lost, and that the way to it is open again.
func (q *Queue) Lost(task int) { q.add(kindLost, task, 0, 0, nil) }

// Congested says whether this worker's part of a cycle is congested. The end of the connection says that it is not.
func (q *Queue) Congested(cycle int, congested bool) {
	q.add(kindCongested, cycle, flag(congested), 0, nil)
}

// End drops what is queued, and all that is added later.
func (q *Queue) End() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.frames, q.ended = nil, true
	clear(q.marks)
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
		clear(q.marks)
		q.mu.Unlock()
		if _, err := w.Write(writing); err != nil {
			return err
		}
		if cap(writing) > maxKeptBytes && len(writing) < cap(writing)/8 {
			writing = nil
		}
	}
}
