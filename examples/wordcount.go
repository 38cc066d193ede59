package main

import (
	"context"
	"strings"

	"github.com/galestream/gale/topology"
)

// Each field is a flag. Workers run in a folder of their own, so the type tags make the paths absolute.
type wordcountParams struct {
	Input  string `help:"Text file to count." required:"" type:"existingfile"`
	Output string `help:"Folder for the counts: one count-N.tsv per counting task." required:"" type:"path"`
}

// wordcount counts the words of a file. Processing is at least once: the words of a replayed line may count twice.
var wordcount = topology.Define("wordcount", func(b *topology.Builder, p wordcountParams) error {
	b.Spout("lines", func() topology.Spout { return &lineSpout{path: p.Input} })
	b.BasicBolt("split", topology.Func(split, "word")).Parallelism(2).ShuffleGrouping("lines")
	b.BasicBolt("count", func() topology.BasicBolt { return &counter{dir: p.Output} }).
		Parallelism(3).FieldsGrouping("split", "word").TickEvery(saveInterval)
	return nil
})

// split anchors each word to its line, as every basic bolt does, so a line is acked once all its words are counted.
func split(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	for word := range strings.FieldsSeq(in.String(0)) {
		out.Emit(word)
	}
	return nil
}
