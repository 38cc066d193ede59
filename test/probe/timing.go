package main

import (
	"context"
	"time"

	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/topology"
)

// lingering has a bolt that takes two seconds to clean up, between two that never finish.
var lingering = topology.Define("lingering", func(b *topology.Builder, p params) error {
	addTrickle(b)
	const forever = 1000 * time.Hour
	b.BasicBolt("blocked-in-cleanup", func() topology.BasicBolt { return &lingerer{notes: p.Notes, cleanup: forever} })
	b.BasicBolt("buffering", func() topology.BasicBolt { return &lingerer{notes: p.Notes, cleanup: 2 * time.Second} })
	b.BasicBolt("stuck-in-execute", func() topology.BasicBolt { return &lingerer{notes: p.Notes} }).ShuffleGrouping("source")
	return nil
})

// A lingerer heeds no context, and notes each step of its life as a Key.
type lingerer struct {
	topology.BaseBasicBolt
	notes   string
	cleanup time.Duration
}

func (l *lingerer) note(ctx context.Context, step string) error {
	return note.Append(l.notes, note.Note{Who: topology.TaskFrom(ctx).Component(), Key: step})
}

func (l *lingerer) Prepare(ctx context.Context, _ *topology.Task) error {
	return l.note(ctx, "prepared")
}

func (l *lingerer) Execute(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) error {
	if err := l.note(ctx, "executing"); err != nil {
		return err
	}
	select {}
}

func (l *lingerer) Cleanup(ctx context.Context) error {
	if err := l.note(ctx, "cleaning"); err != nil {
		return err
	}
	time.Sleep(l.cleanup)
	return l.note(ctx, "cleaned")
}

type tickingParams struct {
	Params params        `embed:""`
	Tick   time.Duration `required:""`
}

// ticking always has tuples in flight, each of them for ten ticks.
var ticking = topology.Define("ticking", func(b *topology.Builder, p tickingParams) error {
	addTrickle(b)
	b.Bolt("holder", func() topology.Bolt { return &holder{notes: p.Params.Notes} }).ShuffleGrouping("source").TickEvery(p.Tick)
	return nil
})

// A holder notes each tick, with its age in milliseconds by the monotonic clock as the Number.
type holder struct {
	topology.BaseBolt
	notes string

	out      *topology.Collector
	prepared time.Time
	held     [10][]*topology.Tuple
	ticks    int
}

func (h *holder) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	h.out, h.prepared = out, time.Now()
	return nil
}

func (h *holder) Execute(ctx context.Context, in *topology.Tuple) {
	if !in.IsTick() {
		newest := &h.held[h.ticks%len(h.held)]
		*newest = append(*newest, in)
		return
	}
	h.ticks++
	oldest := &h.held[h.ticks%len(h.held)]
	for _, tuple := range *oldest {
		h.out.Ack(tuple)
	}
	*oldest = nil
	if err := note.Append(h.notes, note.Note{Who: "holder", Number: int(time.Since(h.prepared).Milliseconds())}); err != nil {
		topology.TaskFrom(ctx).ReportError(err)
	}
}
