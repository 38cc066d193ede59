package main

import (
	"fmt"
	"os"
	"time"

	"github.com/galestream/gale/topology"
)

type groupingsParams struct {
	Params params `embed:""`
	Each   int    `help:"How many numbers each of the two spouts emits." required:""`
}

// groupings sends the same numbers to a bolt of three tasks for each grouping, named after it.
var groupings = topology.Define("groupings", func(b *topology.Builder, p groupingsParams) error {
	const tasks, distinctKeys = 3, 20
	streams := []topology.Stream{{Fields: tupleFields}, {ID: "addressed", Fields: tupleFields, Direct: true}}
	b.Spout("source", sourceOf(streams, func(task *topology.Task, out *topology.SpoutCollector, turn int) {
		if turn < p.Each {
			number := task.Index()*p.Each + turn
			key := fmt.Sprint("key-", number%distinctKeys)
			out.EmitTracked(turn, number, key, os.Getpid())
			out.Stream("addressed").To(task.TasksOf("direct")[number%tasks]).EmitTracked(turn, number, key, os.Getpid())
		}
	})).Parallelism(2)

	bolt := func(id string) *topology.BoltDeclarer { return b.BasicBolt(id, p.Params.recorder()).Parallelism(tasks) }
	bolt("shuffle").ShuffleGrouping("source")
	bolt("none").NoneGrouping("source")
	bolt("local").LocalOrShuffleGrouping("source")
	bolt("all").AllGrouping("source")
	bolt("global").GlobalGrouping("source")
	bolt("fields").FieldsGrouping("source", "key")
	bolt("partial").PartialKeyGrouping("source", "key")
	bolt("direct").DirectGrouping("source").OnStream("addressed")
	bolt("custom").CustomGrouping("source", func(ids []int) topology.Grouper {
		return func(t *topology.Tuple) []int { return ids[:t.Int(0)%(tasks+1)] }
	})
	return nil
})

// spellings holds, for each key, two Go values that are equal as tuple values.
var spellings = map[string][2]any{
	"nil":     {nil, nil},
	"bool":    {true, true},
	"int":     {7, int64(7)},
	"narrow":  {uint8(200), int32(200)},
	"float":   {float32(1.5), 1.5},
	"string":  {"größe", "größe"},
	"bytes":   {[]byte{0, 255}, []byte{0, 255}},
	"time":    {time.Unix(1e9, 0).UTC(), time.Unix(1e9, 0).In(time.FixedZone("", 3600))},
	"list":    {[]string{"a", "b"}, []any{"a", "b"}},
	"nested":  {[][]int{{1}, {2, 3}}, []any{[]any{int8(1)}, []int64{2, 3}}},
	"map":     {map[string]int{"a": 1, "b": 2, "c": 3, "d": 4}, map[string]any{"d": 4, "c": 3, "b": 2, "a": int16(1)}},
	"objects": {topology.Object(map[int]int{1: 2, 3: 4, 5: 6}), topology.Object(map[int]int{5: 6, 3: 4, 1: 2})},
}

// keys groups by a field that two spouts fill, for ever, each with its own spellings. Each also tries one channel.
var keys = topology.Define("keys", func(b *topology.Builder, p params) error {
	streams := topology.Fields("number", "key", "pid", "value")
	b.Spout("source", sourceOf(streams, func(task *topology.Task, out *topology.SpoutCollector, turn int) {
		if turn == 0 {
			out.Emit(turn, "channel", os.Getpid(), make(chan int))
		}
		for key, values := range spellings {
			out.Emit(turn, key, os.Getpid(), values[task.Index()])
		}
		time.Sleep(pace)
	})).Parallelism(2)
	b.BasicBolt("sink", p.recorder()).Parallelism(7).FieldsGrouping("source", "value")
	return nil
})
