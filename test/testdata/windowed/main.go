// Windowed is a bundle with a window, which compiles with every release. It notes each number of each window that fires.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

type params struct {
	Notes  string `help:"File that notes are appended to." required:""`
	Orders string `help:"File that starts with how many numbers there are so far." required:""`
}

// Each number has a second of its own, so a window has a hundred.
var windowed = topology.Define("windowed", func(b *topology.Builder, p params) error {
	b.Spout("source", func() topology.Spout { return &source{params: p} })
	b.Bolt("hundreds", window.Collect(window.Tumbling(100*time.Second).EventTime("at", window.DropLate()), p.fire)).GlobalGrouping("source")
	return nil
})

func main() { gale.Main(windowed) }

func (p params) fire(_ context.Context, _ window.Window, tuples []*topology.Tuple, _ *window.Collector) error {
	for _, in := range tuples {
		if err := note.Append(p.Notes, note.Note{Who: "fired", Number: int(in.Int(0))}); err != nil {
			return err
		}
	}
	return nil
}

func timeOf(number int) time.Time { return time.Unix(int64(1000+number), 0) }

// A source starts at the first number that was not acked, as a consumer of a log does.
type source struct {
	topology.BaseSpout
	params
	out  *topology.SpoutCollector
	task *topology.Task
	next int
}

func (*source) Outputs() []topology.Stream { return topology.Fields("number", "at") }

func (s *source) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.task, s.out = task, out
	reader := note.Reader{Path: s.Notes}
	notes, err := reader.Read()
	acked := map[int]bool{}
	for _, n := range notes {
		if n.Who == "acked" {
			acked[n.Number] = true
		}
	}
	for acked[s.next] {
		s.next++
	}
	return err
}

func (s *source) NextTuple(context.Context) error {
	orders, err := os.ReadFile(s.Orders)
	if err != nil {
		return err
	}
	var count int
	if _, err := fmt.Sscan(string(orders), &count); err != nil || s.next >= count {
		return err
	}
	s.out.EmitTracked(s.next, s.next, timeOf(s.next))
	s.note("emitted", s.next)
	s.next++
	return nil
}

func (s *source) Watermark(context.Context) (time.Time, bool) { return timeOf(s.next), false }

func (s *source) Ack(_ context.Context, id any) { s.note("acked", id.(int)) }

func (s *source) note(event string, number int) {
	if err := note.Append(s.Notes, note.Note{Who: event, Number: number}); err != nil {
		s.task.ReportError(err)
	}
}
