// Probe is the bundle that the end-to-end tests submit. Its topologies write down what they see.
package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/galestream/gale"
	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/topology"
	_ "github.com/galestream/gale/ui" // for the page that --gale-http serves
)

func main() {
	if notes := os.Getenv("PROBE_CRASH"); notes != "" {
		crash(notes)
	}
	if hosts := os.Getenv("PROBE_HOSTS"); hosts != "" {
		net.DefaultResolver = resolverOf(hosts)
	}
	gale.Main(groupings, keys, steady, lingering, ticking, drifting, secretive, invalid, shop, hanging, flooding, hoarding, reloading, hooked)
}

// crash fails as a broken program does: noisily, and before any of Gale's code has run.
func crash(notes string) {
	fmt.Fprint(os.Stderr, strings.Repeat("noise 123456789\n", 1<<16))
	fmt.Fprintln(os.Stderr, "last words", note.Append(notes, note.Note{Who: "crash"}))
	os.Exit(3)
}

type params struct {
	Notes string `help:"File that notes are appended to." required:"" type:"path"`
}

// tupleFields start every tuple that a recorder reads.
var tupleFields = []string{"number", "key", "pid"}

// recorder is a bolt that makes a note of each tuple.
func (p params) recorder() func() topology.BasicBolt {
	return topology.Func(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		task := topology.TaskFrom(ctx)
		return note.Append(p.Notes, note.Note{
			Who: task.Component(), Index: task.Index(),
			Number: int(in.Int(0)), Key: in.String(1), SenderPID: int(in.Int(2)),
		})
	})
}

// A source is a spout that calls emit with 0, 1, 2 and so on, and again with each int id that fails.
type source struct {
	topology.BaseSpout
	streams []topology.Stream
	emit    emitFunc

	task *topology.Task
	out  *topology.SpoutCollector
	next int
}

type emitFunc func(task *topology.Task, out *topology.SpoutCollector, turn int)

func sourceOf(streams []topology.Stream, emit emitFunc) func() topology.Spout {
	return func() topology.Spout { return &source{streams: streams, emit: emit} }
}

func (s *source) Outputs() []topology.Stream { return s.streams }

func (s *source) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.task, s.out = task, out
	return nil
}

func (s *source) NextTuple(context.Context) error {
	s.emit(s.task, s.out, s.next)
	s.next++
	return nil
}

func (s *source) Fail(_ context.Context, id any, _ error) { s.emit(s.task, s.out, id.(int)) }
