package flow

import (
	"testing"
	"time"

	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/value"
)

// FuzzTuples reads whatever passes for a batch, in each way that a bolt and the engine can.
func FuzzTuples(f *testing.F) {
	layout := NewLayout(&graph.Topology{Components: []graph.Component{
		{ID: "bolt", Parallelism: 1, Inputs: []graph.Input{{Source: "spout", Stream: graph.DefaultStream, Grouping: graph.Shuffle}}},
		{ID: "spout", Parallelism: 1, Spout: true, Streams: []graph.Stream{{ID: graph.DefaultStream, Fields: []string{"field"}}}},
	}}, nil, nil)
	batchOf := func(data []byte) Event { return Event{From: 2, To: 1, Tuples: 1, Data: data} }
	var deepest any
	for range 100 {
		deepest = []any{deepest}
	}
	for _, v := range []any{
		nil, true, -7, uint64(1 << 63), 0.5, "word", []byte{1}, time.Unix(1, 2), map[string]any{"key": []int{1}}, deepest, value.EncodeObject(struct{ A int }{1}),
	} {
		encoded, err := value.Append(nil, v)
		sound := append(make(record, headSize(1)), encoded...)
		sound.putHeader(1, 0)
		sound.putMembership(0, track.Ack{Root: 1, Edges: 2})
		if err != nil || layout.check(batchOf(sound)) != nil {
			f.Fatalf("%v is refused: %v", v, err)
		}
		f.Add([]byte(sound))
		f.Add([]byte(untrackedRecord(0, encoded[:len(encoded)-1])))
		f.Add([]byte(untrackedRecord(0, []byte{encoded[0] & 15, 0, 0, 0})))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if layout.check(batchOf(data)) != nil {
			return
		}
		r := record(data)
		for i := range r.trees() {
			r.membership(i)
		}
		if all := r.values().All(); len(all) != 1 {
			t.Fatalf("a stream of one field has the values %v", all)
		}
		value.Hash(0, r.values())
		value.AppendKey(nil, r.values())
		for _, target := range []any{new(any), new(int8), new([]string), new(map[string][]int), new(struct{ A int })} {
			_ = value.Decode(r.values(), target) // it may refuse, but not panic
		}
	})
}
