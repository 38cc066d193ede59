package topology_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/topology"
)

// A pair is a spout and a bolt, wired without a worker so that a test drives both.
type pair struct{ spout, bolt *flow.Task }

func newPair(tb testing.TB, fields ...string) *pair {
	streams := []graph.Stream{{ID: "default", Fields: fields}}
	layout := flow.NewLayout(&graph.Topology{Components: []graph.Component{
		{ID: "a", Spout: true, Parallelism: 1, Streams: streams},
		{ID: "b", Parallelism: 1, Inputs: []graph.Input{{Source: "a", Stream: "default", Grouping: graph.Shuffle}}},
	}}, nil, nil)
	exchange := flow.NewExchange(layout, []graph.Range{{First: 1, Last: 2}}, nil)
	refused := func(refusal flow.Refusal) { tb.Error(refusal.Err) }
	return &pair{exchange.AddTask(flow.Wiring{ID: 1, Refused: refused}), exchange.AddTask(flow.Wiring{ID: 2})}
}

func (b *pair) pass(values ...any) *topology.Tuple {
	(*topology.SpoutCollector)(b.spout.NewCollector()).Emit(values...)
	b.spout.Flush()
	batch, _ := b.bolt.Input.Next()
	return (*topology.Tuple)(&b.bolt.Input.Open(batch, 0)[0])
}

func TestATupleIsReadByIndexOrByName(t *testing.T) {
	type click struct{ User string }
	now := time.Now()
	in := newPair(t, "s", "b", "i", "f", "yes", "at", "click").pass("s", []byte("b"), 7, 1.5, true, now, topology.Object(click{"u"}))
	clicked, err := topology.Get[click](in, "click")
	if err != nil {
		t.Error(err)
	}
	got := []any{
		in.String(0), in.Bytes(1), in.Int(2), in.Float(2), in.Float(in.Index("f")), in.Bool(4), in.Time(5), clicked, in.Value(2),
		in.Values()[:2], in.Fields()[6], in.Index("none"), in.Source(), in.SourceTask(), in.Stream(), in.IsTick(),
	}
	want := []any{
		"s", []byte("b"), int64(7), 7.0, 1.5, true, now, click{"u"}, int64(7),
		[]any{"s", []byte("b")}, "click", -1, "a", 1, "default", false,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAWrongReadNamesTheField(t *testing.T) {
	in := newPair(t, "word").pass("w")
	for field, want := range map[string]string{"word": "holds a string, which is no int", "wrod": `its fields are ["word"]`} {
		if _, err := topology.Get[int](in, field); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	object := newPair(t, "order").pass(topology.Object(struct{ Shop, Item string }{}))
	if _, err := topology.Get[struct{ Shop string }](object, "order"); err == nil || !strings.Contains(err.Error(), `["Item" "Shop"]`) {
		t.Errorf("got %v", err)
	}
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "has no value 1") {
			t.Errorf("the panic was %q", message)
		}
	}()
	in.String(1)
}

func TestReadingAKeyDoesNotAllocate(t *testing.T) {
	in := newPair(t, "word", "count", "time").pass("wind", 1<<40, time.Unix(5, 0).UTC())
	key := make([]byte, 0, 100)
	allocations := testing.AllocsPerRun(100, func() {
		for i := range in.Len() {
			key = in.AppendKey(key[:0], i)
		}
	})
	if allocations > 0 {
		t.Errorf("it allocates %v times", allocations)
	}
}
