// This program is a Gale topology that counts words. It is also the topology's submitter and its worker.
package main

import (
	"context"
	"strings"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

// Each field is a flag.
type params struct {
	Sentence string `help:"Text to count, over and over." default:"the wind and the rain"`
}

// Every worker calls this function again, so it must build the same graph from the same parameters.
var wordcount = topology.Define("wordcount", func(b *topology.Builder, p params) error {
	b.Spout("sentences", func() topology.Spout { return &sentences{text: p.Sentence} })
	b.BasicBolt("split", topology.Func(split, "word")).Parallelism(2).ShuffleGrouping("sentences")
	b.BasicBolt("count", func() topology.BasicBolt { return &counter{counts: map[string]int{}} }).
		Parallelism(2).FieldsGrouping("split", "word").TickEvery(2 * time.Second)
	return nil
})

func main() { gale.Main(wordcount) }

// sentences stands in for a real source, such as a queue.
type sentences struct {
	topology.BaseSpout
	text string
	out  *topology.SpoutCollector
}

func (*sentences) Outputs() []topology.Stream { return topology.Fields("sentence") }

func (s *sentences) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *sentences) NextTuple(context.Context) error {
	s.out.EmitTracked(s.text, s.text) // the first argument is the id that Ack or Fail is given
	time.Sleep(100 * time.Millisecond)
	return nil
}

// Fail replays the sentence, so that it is counted at least once.
func (s *sentences) Fail(_ context.Context, id any, _ error) { s.out.EmitTracked(id, id) }

func split(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	for word := range strings.FieldsSeq(in.String(0)) {
		out.Emit(word)
	}
	return nil
}

// A counter logs and emits, on each tick, how often it has seen each of its words since the last.
type counter struct {
	topology.BaseBasicBolt
	counts map[string]int
}

func (*counter) Outputs() []topology.Stream { return topology.Fields("word", "count") }

func (c *counter) Execute(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	if !in.IsTick() {
		c.counts[in.String(0)]++
		return nil
	}
	for word, count := range c.counts {
		topology.TaskFrom(ctx).Logger().Info("counted", "word", word, "count", count)
		out.Emit(word, count)
	}
	clear(c.counts)
	return nil
}
