package worker

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

// markInterval is how often a spout is asked for its watermark. Each mark cuts short the batches that are filling.
const markInterval = 50 * time.Millisecond

// A markSource passes on the watermarks of a spout that has them.
type markSource struct {
	spout topology.WatermarkSpout
	// ticker is nil for a test's input, which is asked at every turn.
	ticker *time.Ticker
}

func (s *spoutInstance) newMarkSource() (source markSource) {
	if s.component.Timed {
		source.spout, _ = s.spout.(topology.WatermarkSpout)
	}
	if source.spout != nil && s.engine.plan.Probe.Doorbells[s.component.ID] == nil {
		source.ticker = time.NewTicker(markInterval)
	}
	return source
}

// due fires when the spout is to be asked again. It is nil for one without a ticker.
func (m markSource) due() <-chan time.Time {
	if m.ticker == nil {
		return nil
	}
	return m.ticker.C
}

func (m markSource) askIfDue(ctx context.Context, outbox *flow.Outbox) {
	select {
	case <-m.due():
	default:
		if m.ticker != nil {
			return
		}
	}
	m.ask(ctx, outbox)
}

func (m markSource) ask(ctx context.Context, outbox *flow.Outbox) {
	outbox.Mark(flow.NewMark(m.spout.Watermark(ctx)))
}

// A markGate holds each mark until the concurrent calls that began before it have returned.
type markGate struct {
	outbox *flow.Outbox

	mu sync.Mutex
	// spans are in order. Calls join the last, which has no mark yet.
	spans []*markSpan
}

type markSpan struct {
	calls int
	mark  flow.Mark
}

func newMarkGate(outbox *flow.Outbox) *markGate {
	return &markGate{outbox: outbox, spans: []*markSpan{{}}}
}

func (g *markGate) enter() *markSpan {
	g.mu.Lock()
	defer g.mu.Unlock()
	span := g.spans[len(g.spans)-1]
	span.calls++
	return span
}

func (g *markGate) leave(span *markSpan) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if span.calls--; span.calls == 0 {
		g.release()
	}
}

// mark ends the last span. One without calls joins the span before, so there are never more spans than calls.
func (g *markGate) mark(m flow.Mark) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.spans[len(g.spans)-1].mark = m
	g.spans = append(g.spans, new(markSpan))
	g.release()
}

func (g *markGate) release() {
	kept := g.spans[:0]
	for i, span := range g.spans {
		switch {
		case span.calls > 0 || i == len(g.spans)-1:
			kept = append(kept, span)
		case len(kept) == 0:
			g.outbox.Mark(span.mark)
		default:
			kept[len(kept)-1].mark = span.mark
		}
	}
	g.spans = kept
}
