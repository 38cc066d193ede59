package main

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/topology"
)

type shape struct {
	Meter    string `help:"folder of the meter's files" required:"" type:"path"`
	Tasks    int    `help:"tasks, shared by the two bolts" default:"4"`
	Size     int    `help:"bytes of text in a tuple" default:"100"`
	FanOut   int    `help:"tuples that the relay emits for each one" default:"1"`
	Keys     int64  `help:"group the last bolt by this many keys, instead of shuffling"`
	Object   bool   `help:"send a struct, which each bolt decodes"`
	Held     int    `help:"tuples that the last bolt keeps unacked"`
	AsyncAck bool   `help:"ack in the last bolt from another goroutine"`
}

type event struct {
	Key  int64
	Text string
}

// shaped is the relay, with one thing about it varied.
var shaped = topology.Define("shaped", func(b *topology.Builder, p shape) error {
	shared, text, each := shareMeter(p.Meter), strings.Repeat("x", p.Size), p.Tasks/2
	b.Spout("events", func() topology.Spout {
		return &pacedSpout{shared: shared, fields: []string{"key", "body"}, emit: func(out *topology.SpoutCollector, n int64, _ time.Duration) {
			if key := n % max(1, p.Keys); p.Object {
				out.EmitTracked(n, key, topology.Object(event{key, text}))
			} else {
				out.EmitTracked(n, key, text)
			}
		}}
	})
	b.BasicBolt("relay", topology.Func(p.relay, "key", "body")).Parallelism(each).ShuffleGrouping("events")

	var last *topology.BoltDeclarer
	switch {
	case p.Held > 0:
		last = b.Bolt("last", func() topology.Bolt {
			return &holder{plainSink: plainSink{sink: sink{shared: shared}}, limit: p.Held / each}
		}).
			TickEvery(200 * time.Millisecond)
	case p.AsyncAck:
		last = b.Bolt("last", func() topology.Bolt { return &asyncAcker{plainSink: plainSink{sink: sink{shared: shared}}} })
	case p.Object:
		last = b.BasicBolt("last", func() topology.BasicBolt { return &decoder{sink{shared: shared}} })
	default:
		last = b.BasicBolt("last", func() topology.BasicBolt { return &sink{shared: shared} })
	}
	last.Parallelism(each)
	if p.Keys > 0 {
		last.FieldsGrouping("relay", "key")
	} else {
		last.ShuffleGrouping("relay")
	}
	return nil
})

func (p *shape) relay(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	if p.Object {
		e, err := topology.Get[event](in, "body")
		out.Emit(e.Key, topology.Object(e))
		return err
	}
	key, body := in.Int(0), in.String(1)
	for range p.FanOut {
		out.Emit(key, body)
	}
	return nil
}

type decoder struct{ sink }

func (d *decoder) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	_, err := topology.Get[event](in, "body")
	d.seen.add()
	return err
}

// A plainSink is the base of the last bolts that ack for themselves.
type plainSink struct {
	sink
	out *topology.Collector
}

func (s *plainSink) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) error {
	s.out = out
	return s.sink.Prepare(ctx, task)
}

// A holder acks a tuple only once limit later ones have come, or when the input stops.
type holder struct {
	plainSink
	limit int
	held  []*topology.Tuple
	busy  bool
}

func (h *holder) Execute(_ context.Context, in *topology.Tuple) {
	keep := h.limit
	if !in.IsTick() {
		h.seen.add()
		h.held = append(h.held, in)
	} else if !h.busy {
		keep = 0
	}
	for h.busy = !in.IsTick(); len(h.held) > keep; h.held = h.held[1:] {
		h.out.Ack(h.held[0])
		h.held[0] = nil
	}
}

type asyncAcker struct {
	plainSink
	queue  chan *topology.Tuple
	acking sync.WaitGroup
}

func (a *asyncAcker) Prepare(ctx context.Context, task *topology.Task, out *topology.Collector) error {
	if err := a.plainSink.Prepare(ctx, task, out); err != nil {
		return err
	}
	a.queue = make(chan *topology.Tuple, 1024)
	a.acking.Go(func() {
		for t := range a.queue {
			out.Ack(t)
		}
	})
	return nil
}

func (a *asyncAcker) Execute(_ context.Context, in *topology.Tuple) {
	a.seen.add()
	a.queue <- in
}

func (a *asyncAcker) Cleanup(context.Context) error {
	close(a.queue)
	a.acking.Wait()
	return nil
}
