package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/galestream/gale/topology"
)

type lineParams struct {
	Input string `help:"lines to loop over" required:"" type:"path"`
	Meter string `help:"folder of the meter's files" required:"" type:"path"`
}

func (p lineParams) lines() ([]string, error) {
	text, err := os.ReadFile(p.Input)
	return strings.Split(strings.TrimSpace(string(text)), "\n"), err
}

// addLines adds the spout "lines", and returns the meter that it counts on.
func addLines(b *topology.Builder, p lineParams) (sharedMeter, error) {
	lines, err := p.lines()
	shared := shareMeter(p.Meter)
	b.Spout("lines", func() topology.Spout {
		return &pacedSpout{shared: shared, fields: []string{"line"}, emit: func(out *topology.SpoutCollector, n int64, _ time.Duration) {
			out.EmitTracked(n, lines[n%int64(len(lines))])
		}}
	})
	return shared, err
}

var wordcount = topology.Define("wordcount", func(b *topology.Builder, p lineParams) error {
	shared, err := addLines(b, p)
	b.BasicBolt("split", topology.Func(split, "word")).Parallelism(2).ShuffleGrouping("lines")
	b.BasicBolt("count", func() topology.BasicBolt { return &counter{sink{shared: shared}, map[string]int64{}} }).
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
	for word := range strings.FieldsSeq(in.String(0)) {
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

type counter struct {
	sink
	counts map[string]int64
}

func (c *counter) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	c.counts[in.String(0)]++
	c.seen.add()
	return nil
}
