package main

import (
	"strconv"
	"strings"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/query"
	"github.com/galestream/gale/topology/stream"
)

const storedKeys = 200_000

// stored keeps each number, as text, with a "!" after it. It counts down, so all are there once 0 is.
var stored = topology.Define("stored", func(b *topology.Builder, _ struct{}) error {
	var texts []string
	for n := storedKeys - 1; n >= 0; n-- {
		texts = append(texts, strconv.Itoa(n)+"!")
	}
	byNumber := stream.KeyBy(stream.From(b, "numbers", stream.Slice(texts)), func(text string) string { return strings.TrimSuffix(text, "!") })
	query.Stream(stream.Reduce(byNumber, "marked", stream.Running(), func(_, later string) string { return later }).Parallelism(4))
	return nil
})
