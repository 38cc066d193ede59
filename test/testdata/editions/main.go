// Editions is the bundle that the tests rebalance and replace. Its spout notes what becomes of every tuple.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/topology"
)

type params struct {
	Notes   string `help:"File that notes are appended to." required:""`
	Edition string `help:"The Key of each note, which the setting flavour is added to." default:"first"`
	Tasks   int    `help:"Tasks of the bolt." default:"4"`
	Broken  bool   `help:"Make the bolt fail to start."`
}

var editions = topology.Define("editions", func(b *topology.Builder, p params) error {
	b.Spout("source", func() topology.Spout { return &source{params: p} }).MaxPending(10)
	b.BasicBolt("slow", func() topology.BasicBolt { return &slow{broken: p.Broken} }).
		Parallelism(2).Set("topology.tasks", p.Tasks).ShuffleGrouping("source")
	return nil
})

type holdingParams struct {
	Notes string `help:"File that notes are appended to." required:""`
	// Edition has the short flag that the storm command uses for a wait.
	Edition string `help:"The Key of each note." default:"first" short:"w"`
}

// holding never drains: its bolt keeps the last tuples until more come, and none does once the spout is paused.
var holding = topology.Define("holding", func(b *topology.Builder, p holdingParams) error {
	b.Spout("source", func() topology.Spout { return &source{params: params{Notes: p.Notes, Edition: p.Edition}} }).MaxPending(10)
	b.Bolt("holder", func() topology.Bolt { return new(holder) }).TickEvery(50 * time.Millisecond).ShuffleGrouping("source")
	return nil
})

func main() { gale.Main(editions, holding) }

type source struct {
	topology.BaseSpout
	params

	task *topology.Task
	out  *topology.SpoutCollector
	next int
}

func (s *source) Outputs() []topology.Stream { return topology.Fields("number") }

func (s *source) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.task, s.out = task, out
	if flavour := task.Config()["flavour"]; flavour != nil {
		s.Edition += fmt.Sprint(" ", flavour)
	}
	return nil
}

func (s *source) NextTuple(context.Context) error {
	s.next++
	s.note("emitted", s.next)
	s.out.EmitTracked(s.next, s.next)
	return nil
}

func (s *source) Ack(_ context.Context, id any)           { s.note("acked", id) }
func (s *source) Fail(_ context.Context, id any, _ error) { s.note("failed", id) }

func (s *source) note(event string, id any) {
	if err := note.Append(s.Notes, note.Note{Who: event, Number: id.(int), Key: s.Edition}); err != nil {
		s.task.ReportError(err)
	}
}

// slow sees to it that tuples are in flight at every moment.
type slow struct {
	topology.BaseBasicBolt
	broken bool
}

func (s *slow) Prepare(context.Context, *topology.Task) error {
	if s.broken {
		return errors.New("no such table")
	}
	return nil
}

func (s *slow) Execute(context.Context, *topology.Tuple, *topology.BasicCollector) error {
	time.Sleep(100 * time.Millisecond)
	return nil
}

// A holder acks a tuple once five more have come. On each tick it renews the timeouts of those that it holds.
type holder struct {
	topology.BaseBolt
	out  *topology.Collector
	held []*topology.Tuple
}

func (h *holder) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	h.out = out
	return nil
}

func (h *holder) Execute(_ context.Context, in *topology.Tuple) {
	if in.IsTick() {
		for _, held := range h.held {
			h.out.ResetTimeout(held)
		}
		return
	}
	time.Sleep(20 * time.Millisecond)
	h.held = append(h.held, in)
	if len(h.held) > 5 {
		h.out.Ack(h.held[0])
		h.held = h.held[1:]
	}
}
