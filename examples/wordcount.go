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

// wordcount counts the words of a file. The counts and the spout's place in the file are state, so they return to the
// same checkpoint after a fault, and each word counts once.
var wordcount = topology.Define("wordcount", func(b *topology.Builder, p wordcountParams) error {
	b.Spout("lines", func() topology.Spout { return &lineSpout{path: p.Input} }).Keeps(bookmarks)
	b.BasicBolt("split", topology.Func(split, "word")).Parallelism(2).ShuffleGrouping("lines")
	b.BasicBolt("count", func() topology.BasicBolt { return &counter{dir: p.Output} }).
		Parallelism(3).FieldsGrouping("split", "word").Keeps(counts).TickEvery(saveInterval)
	return nil
})

func split(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	for word := range strings.FieldsSeq(in.String(0)) {
		out.Emit(word)
	}
	return nil
}
