package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/galestream/gale/topology"
)

// exclaim is the smallest useful shape: words → exclaim ×2 → print ×3. It prints to the workers' logs.
var exclaim = topology.Define("exclaim", func(b *topology.Builder, _ struct{}) error {
	b.Spout("words", func() topology.Spout { return new(wordSpout) })
	b.BasicBolt("exclaim", topology.Func(addMarks, "word")).Parallelism(2).ShuffleGrouping("words")
	b.BasicBolt("print", topology.Func(printWord)).Parallelism(3).ShuffleGrouping("exclaim")
	return nil
})

var winds = []string{"breeze", "gust", "squall", "gale", "storm"}

// A wordSpout emits ten random words a second.
type wordSpout struct {
	topology.BaseSpout
	out *topology.SpoutCollector
}

func (*wordSpout) Outputs() []topology.Stream { return topology.Fields("word") }

func (s *wordSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *wordSpout) NextTuple(context.Context) error {
	word := winds[rand.IntN(len(winds))]
	s.out.EmitTracked(word, word) // the id that Ack or Fail will be given, then the tuple's values
	time.Sleep(100 * time.Millisecond)
	return nil
}

func addMarks(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.String(0) + "!!!")
	return nil
}

func printWord(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	topology.TaskFrom(ctx).Logger().Info(in.String(0))
	return nil
}
