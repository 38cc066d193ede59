package topology_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/topology"
)

// A pair is a spout and a bolt, wired without a worker so that a test drives both.
type pair struct {
	spout, bolt *flow.Outbox
	inbox       *flow.Inbox
}

func newPair(tb testing.TB, fields ...string) *pair {
	streams := []graph.Stream{{ID: "default", Fields: fields}}
	layout := flow.NewLayout(&graph.Topology{Components: []graph.Component{
		{ID: "a", Spout: true, Parallelism: 1, Streams: streams},
		{ID: "b", Parallelism: 1, Inputs: []graph.Input{{Source: "a", Stream: "default", Grouping: graph.Shuffle}}},
	}}, nil, nil)
	b := &pair{inbox: flow.NewInbox(layout, 2, 1, nil)}
	wiring := flow.Wiring{Task: 1, Log: slog.Default(), Report: func(err error) { tb.Error(err) }}
	b.spout = flow.NewOutbox(layout, wiring)
	b.spout.Connect(2, b.inbox)
	wiring.Task, wiring.Tell = 2, b.spout.Hear
	b.bolt = flow.NewOutbox(layout, wiring)
	return b
}

func (b *pair) pass(values ...any) *topology.Tuple {
	(*topology.SpoutCollector)(b.spout.NewCollector()).Emit(values...)
	b.spout.Flush()
	batch, _ := b.inbox.Pop()
	return (*topology.Tuple)(&b.bolt.Receive(batch, 0, false).Tuples[0])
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
