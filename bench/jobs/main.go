// Command jobs is the bundle that the benchmark submits to Gale. It uses the public API alone.
package main

import (
	"context"
	"os"
	"strings"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

func main() { gale.Main(wordcount, relay, shaped, stateful) }

type lineParams struct {
	Input string `help:"lines to loop over" required:"" type:"path"`
	Meter string `help:"folder of the meter's files" required:"" type:"path"`
}

// addLines adds the spout "lines", and returns the meter that it counts on.
func addLines(b *topology.Builder, p lineParams) (sharedMeter, error) {
	text, err := os.ReadFile(p.Input)
	lines, shared := strings.Split(strings.TrimSpace(string(text)), "\n"), shareMeter(p.Meter)
	b.Spout("lines", func() topology.Spout {
		return &pacedSpout{shared: shared, fields: []string{"line"}, emit: func(out *topology.SpoutCollector, id any, n int64) {
			out.EmitTracked(id, lines[n%int64(len(lines))])
		}}
	})
	return shared, err
}

var wordcount = topology.Define("wordcount", func(b *topology.Builder, p lineParams) error {
	shared, err := addLines(b, p)
	b.BasicBolt("split", topology.Func(split, "word")).Parallelism(2).ShuffleGrouping("lines")
	b.BasicBolt("count", func() topology.BasicBolt { return &counter{sink{shared: shared}, map[string]*int64{}} }).
		Parallelism(2).FieldsGrouping("split", "word")
	return err
})

var relay = topology.Define("relay", func(b *topology.Builder, p lineParams) error {
	shared, err := addLines(b, p)
	b.BasicBolt("relay", topology.Func(forward, "line")).Parallelism(2).ShuffleGrouping("lines")
	b.BasicBolt("drop", func() topology.BasicBolt { return &sink{shared: shared} }).Parallelism(2).ShuffleGrouping("relay")
	return err
})

func split(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	for word := range strings.SplitSeq(in.String(0), " ") {
		out.Emit(word)
	}
	return nil
}

func forward(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.String(0))
	return nil
}

// A sink is a last bolt. It counts what it sees.
type sink struct {
	topology.BaseBasicBolt
	shared sharedMeter
	seen   *count
}

func (s *sink) Prepare(ctx context.Context, _ *topology.Task) error {
	m, err := s.shared.Get(ctx)
	if err == nil {
		s.seen = m.newSink()
	}
	return err
}

func (s *sink) Execute(context.Context, *topology.Tuple, *topology.BasicCollector) error {
	s.seen.add()
	return nil
}

// A counter keeps a cell for each word, as the peers' do.
type counter struct {
	sink
	counts map[string]*int64
}

func (c *counter) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	cell := c.counts[in.String(0)]
	if cell == nil {
		cell = new(int64)
		c.counts[in.String(0)] = cell
	}
	*cell++
	c.seen.add()
	return nil
}
