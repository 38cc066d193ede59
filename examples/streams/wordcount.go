package main

import (
	"strings"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

type wordcountParams struct {
	Input string `help:"A text file, a pattern or a folder." default:"examples/streams/data/forecast.txt"`
}

// wordcount prints each word with its count so far. The counts are state, so with --gale-state DIR a second run reads only
// new lines, and counts on from the first.
var wordcount = topology.Define("wordcount", func(b *topology.Builder, p wordcountParams) error {
	lines := stream.From(b, "lines", file.Read(p.Input, file.Lines()))
	byWord := stream.KeyBy(stream.FlatMap(lines, split), func(word string) string { return word })
	stream.Count(byWord, "count", stream.Running()).Parallelism(2).Print("counts")
	return nil
})

func split(line string, emit func(string)) error {
	for word := range strings.FieldsSeq(strings.ToLower(line)) {
		emit(word)
	}
	return nil
}
