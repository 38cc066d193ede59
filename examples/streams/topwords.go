package main

import (
	"cmp"
	"time"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type topwordsParams struct {
	Input string `help:"Messages, as JSON Lines with a text and a time." default:"examples/streams/data/messages.jsonl"`
	Top   int    `help:"How many words to rank." default:"3"`
}

type message struct {
	Text string
	At   time.Time
}

type ranked struct {
	Word  string
	Count int64
}

type ranking struct {
	Until time.Time
	Words []ranked
}

// topwords prints, for every minute, the most frequent words of the five minutes before it.
var topwords = topology.Define("topwords", func(b *topology.Builder, p topwordsParams) error {
	messages := stream.From(b, "messages", file.Read(p.Input, file.JSONLines[message]())).
		Timed(func(m message) time.Time { return m.At }, 30*time.Second, window.LateTo("late"))
	stream.Late(b, "late").Print("too-late")

	words := stream.FlatMap(messages, func(m message, emit func(string)) error { return split(m.Text, emit) })
	byWord := stream.KeyBy(words, func(word string) string { return word })
	counts := stream.Count(byWord, "count", window.Sliding(5*time.Minute, time.Minute)).Parallelism(2)

	// A count's time is its window's last moment, so each minute has the counts of exactly one window.
	candidates := stream.Map(counts, func(c stream.Result[string, int64]) ranked { return ranked{c.Key, c.Value} })
	all := stream.KeyBy(candidates, func(ranked) struct{} { return struct{}{} })
	tops := stream.TopN(all, "rank", window.Tumbling(time.Minute), p.Top, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Word, b.Word))
	}).Parallelism(1)
	stream.Map(tops, func(top stream.Result[struct{}, []ranked]) ranking { return ranking{top.End, top.Value} }).Print("top")
	return nil
})
