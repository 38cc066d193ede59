package engine

import (
	"time"

	"github.com/galestream/gale/internal/flow"
)

// A batch is tuples on their way to a bolt: those that one sender sent together, or a tick.
//
// An adapter takes them in order, in one of two ways. With [batch.take], it has executed the tuple by the time it
// returns to the loop, and the feed does the rest. With [batch.detach], it calls [part.finish] itself, later.
type batch struct {
	tuples []flow.Tuple
	// given counts the tuples that an adapter has taken. The first accounted of those are finished, or detached.
	given, accounted int
	feed             *boltFeed
	span             *span
}

// left returns the number of tuples that no adapter has taken.
func (b *batch) left() int { return len(b.tuples) - b.given }

// take returns the next tuple, which the adapter executes at once.
func (b *batch) take() *flow.Tuple {
	b.given++
	return &b.tuples[b.given-1]
}

// peek returns the next n tuples, without taking them.
func (b *batch) peek(n int) part { return part{b.tuples[b.given:][:n], b.feed, b.span} }

// detach takes the next n tuples, which the adapter must finish.
func (b *batch) detach(n int) part {
	p := b.peek(n)
	b.given += n
	b.accounted = b.given
	return p
}

// A part is neighbouring tuples of a batch that are being executed. Until it is finished, its sender has no credit for
// it, and the watermarks that came after it are not sent on.
type part struct {
	tuples []flow.Tuple
	feed   *boltFeed
	span   *span
}

// finish says that the calls for the tuples have ended, and took busy in sum. Any goroutine may call it, once.
func (p part) finish(busy, now time.Duration) {
	if !p.tuples[0].IsTick() {
		p.feed.input.Executed(p.tuples, busy, now)
	}
	p.feed.watermarks.leave(p.span, len(p.tuples))
}
