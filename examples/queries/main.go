// Queries counts the words of the files in a folder, and tells anyone who asks how often a word has come so far. With
// `storm dev` running:
//
//	storm jar ./examples/queries wordcount words --input /tmp/texts
//	mkdir -p /tmp/texts && cp examples/data/sample.txt /tmp/texts
//	curl localhost:3774/drpc/words:count/the
//	storm rebalance words -n 3 -e count=5
//	storm drpc-client -f words:count the wind
//
// The answers are the same before, during and after the rebalance.
package main

import (
	"strings"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/query"
	"github.com/galestream/gale/topology/stream"
)

func main() { gale.Main(wordcount) }

type params struct {
	Input string `help:"A folder of text files, as an absolute path that every worker can read."`
}

var wordcount = topology.Define("wordcount", func(b *topology.Builder, p params) error {
	b.Workers(2)
	lines := stream.From(b, "lines", file.Follow(p.Input, file.Lines()))
	byWord := stream.KeyBy(stream.FlatMap(lines, split), func(word string) string { return word })
	query.Stream(stream.Count(byWord, "count", stream.Running()).Parallelism(2))
	return nil
})

func split(line string, emit func(string)) error {
	for word := range strings.FieldsSeq(strings.ToLower(line)) {
		emit(word)
	}
	return nil
}
