// Mixed has Python square the numbers of a Go spout, and writes the file done once all are acked.
package main

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

const count = 1000

// squares are by number. The topology has one worker.
var squares sync.Map

func main() {
	gale.Main(topology.Define("mixed", func(b *topology.Builder, p struct{ Results string }) error {
		b.Set("test.results", p.Results)
		b.MessageTimeout(time.Hour)
		b.Spout("numbers", func() topology.Spout { return &numbers{done: filepath.Join(p.Results, "done")} })
		b.Bolt("square", shell.Bolt(shell.Command{Args: []string{"python3", "square.py"}, Outputs: topology.Fields("n", "square")})).
			Parallelism(2).FieldsGrouping("numbers", "n")
		b.BasicBolt("keep", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
			squares.Store(in.Int(0), in.Int(1))
			return nil
		})).ShuffleGrouping("square")
		return nil
	}))
}

type numbers struct {
	topology.BaseSpout
	done        string
	out         *topology.SpoutCollector
	sent, acked int
}

func (*numbers) Outputs() []topology.Stream { return topology.Fields("n") }

func (s *numbers) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *numbers) NextTuple(context.Context) error {
	if s.sent < count {
		s.out.EmitTracked(s.sent, s.sent)
		s.sent++
	}
	return nil
}

func (s *numbers) Fail(_ context.Context, id any, _ error) { s.out.EmitTracked(id, id) }

func (s *numbers) Ack(context.Context, any) {
	s.acked++
	if s.acked < count {
		return
	}
	var kept, sum int64
	for _, square := range squares.Range {
		kept, sum = kept+1, sum+square.(int64)
	}
	if err := renameio.WriteFile(s.done, fmt.Appendf(nil, "%d acked, with %d squares that sum to %d", s.acked, kept, sum), 0o644); err != nil {
		panic(err)
	}
}
