package flow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// A fanIn is spout tasks with watermarks that feed one bolt task, in one worker. The bolt is task 1.
type fanIn struct {
	bolt   *Task
	spouts map[int]*Collector
}

func newFanIn(spouts int) fanIn {
	layout := NewLayout(&graph.Topology{Components: []graph.Component{
		{ID: "bolt", Parallelism: 1, Inputs: []graph.Input{{Source: "spout", Stream: graph.DefaultStream, Grouping: graph.Shuffle}}},
		{
			ID: "spout", Parallelism: spouts, Spout: true, Config: config.Config{config.Watermarks.Name: true},
			Streams: []graph.Stream{{ID: graph.DefaultStream, Fields: []string{"word"}}},
		},
	}}, nil, nil)
	x := NewExchange(layout, []graph.Range{{First: 1, Last: 1 + spouts}}, nil)
	f := fanIn{bolt: x.AddTask(Wiring{ID: 1}), spouts: map[int]*Collector{}}
	for id := 2; id <= 1+spouts; id++ {
		f.spouts[id] = x.AddTask(Wiring{ID: id}).NewCollector()
	}
	return f
}

func (f fanIn) emit(from int, word string) { f.spouts[from].Emit(nil, []any{word}) }

func (f fanIn) announce(from int, e Event) { f.spouts[from].task.Output.Announce(e) }

func watermarkAt(micros int64) Event {
	return Event{Kind: KindWatermark, Watermark: Watermark{Micros: micros}}
}

// takeAll executes all that the bolt can be given, and describes it.
func (f fanIn) takeAll() (taken []string) {
	for {
		for _, spout := range f.spouts {
			spout.task.Flush()
		}
		e, ok := f.bolt.Input.Next()
		if !ok {
			return taken
		}
		switch e.Kind {
		case KindData:
			tuples := f.bolt.Input.Open(e, 1)
			for i := range tuples {
				taken = append(taken, fmt.Sprint(tuples[i].Value(0).Any()))
			}
			f.bolt.Input.Executed(tuples, 1, 1)
		case KindWatermark:
			taken = append(taken, fmt.Sprint("watermark ", e.Watermark.Micros))
		case KindBarrier:
			taken = append(taken, fmt.Sprint("barrier ", e.Checkpoint))
		case KindEnd:
			taken = append(taken, "end")
		}
	}
}

func TestEventsKeepTheirPlaceAmongTuplesThatAwaitCredit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFanIn(1)
		f.emit(2, "sent")
		f.announce(2, watermarkAt(1))
		f.announce(2, watermarkAt(2))
		f.emit(2, "waits") // the first tuple took all the credit
		f.announce(2, watermarkAt(3))
		f.announce(2, watermarkAt(4))
		f.announce(2, Event{Kind: KindBarrier, Checkpoint: 1})
		f.announce(2, Event{Kind: KindBarrier, Checkpoint: 2})
		f.announce(2, watermarkAt(5))
		f.emit(2, "last")
		f.announce(2, Event{Kind: KindEnd})
		want := []string{"sent", "watermark 2", "waits", "watermark 4", "barrier 1", "barrier 2", "watermark 5", "last", "end"}
		if got := f.takeAll(); !slices.Equal(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}

func TestAPausedSenderHoldsUpNoOtherAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFanIn(2)
		f.bolt.Input.Pause(2)
		for _, word := range []string{"a", "b", "c"} {
			f.emit(2, "paused "+word)
			f.emit(3, word)
		}
		if got := f.takeAll(); !slices.Equal(got, []string{"a", "b", "c"}) || f.bolt.Stats().Queued != 1 {
			t.Errorf("during the pause, got %q with %d queued", got, f.bolt.Stats().Queued)
		}
		f.announce(3, Event{Kind: KindEnd})
		f.bolt.Input.Resume(2)
		if got := f.takeAll(); !slices.Equal(got, []string{"paused a", "end", "paused b", "paused c"}) {
			t.Errorf("after the pause, got %q", got)
		}
	})
}

func TestATasksWatermarkEqualsADirectComputation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for senders := 1; senders <= 9; senders++ {
		f := newFanIn(senders)
		latest := make([]Watermark, senders)
		for range 300 {
			i := random.IntN(senders)
			latest[i] = Watermark{Micros: 1 + random.Int64N(50), Idle: random.IntN(4) > 0}
			var busy, all []int64
			for _, w := range latest {
				all = append(all, w.Micros)
				if !w.Idle {
					busy = append(busy, w.Micros)
				}
			}
			want := Watermark{Micros: slices.Max(all), Idle: true}
			if len(busy) > 0 {
				want = Watermark{Micros: slices.Min(busy)}
			}
			f.bolt.Input.Send(Event{Kind: KindWatermark, From: 2 + i, To: 1, Watermark: latest[i]})
			if got, _ := f.bolt.Input.Next(); got.Watermark != want {
				t.Fatalf("the senders have %v; got %v, want %v", latest, got.Watermark, want)
			}
		}
	}
}
