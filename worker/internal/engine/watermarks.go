package engine

import (
	"sync"

	"github.com/galestream/gale/internal/flow"
)

// A watermarkQueue sends on each of a bolt's watermarks once all the tuples that came before it have been executed.
// For most bolts that is at once. A concurrent bolt or a child process may still be at work on them.
type watermarkQueue struct {
	output *flow.Output

	mu sync.Mutex
	// spans are in order. Tuples join the last, which has no watermark yet. There are none if the bolt has no watermarks.
	spans []*span
}

// A span is the tuples between two watermarks.
type span struct {
	unfinished int
	// watermark follows those tuples.
	watermark flow.Watermark
}

func (q *watermarkQueue) init(output *flow.Output, hasWatermarks bool) {
	q.output = output
	if hasWatermarks {
		q.spans = []*span{{}}
	}
}

// enter counts tuples that are about to be executed. It returns their span, which is nil without watermarks.
func (q *watermarkQueue) enter(tuples int) *span {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.spans == nil {
		return nil
	}
	last := q.spans[len(q.spans)-1]
	last.unfinished += tuples
	return last
}

// leave counts tuples of a span that have been executed or shed.
func (q *watermarkQueue) leave(s *span, tuples int) {
	if s == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	s.unfinished -= tuples
	if s.unfinished == 0 {
		q.dropFinished()
	}
}

// add puts a watermark behind all the tuples that have entered.
func (q *watermarkQueue) add(w flow.Watermark) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.spans[len(q.spans)-1].watermark = w
	q.spans = append(q.spans, new(span))
	q.dropFinished()
}

// dropFinished removes the spans that have a watermark and no unfinished tuple. The watermark of one at the front is sent
// on, and that of any other goes to the span before it. So there are never many more spans than unfinished parts.
func (q *watermarkQueue) dropFinished() {
	kept := q.spans[:0]
	for i, s := range q.spans {
		switch {
		case s.unfinished > 0 || i == len(q.spans)-1:
			kept = append(kept, s)
		case len(kept) == 0:
			q.output.Announce(flow.Event{Kind: flow.KindWatermark, Watermark: s.watermark})
		default:
			kept[len(kept)-1].watermark = s.watermark
		}
	}
	q.spans = kept
}
