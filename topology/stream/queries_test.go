package stream_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/query"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// A shelf is a key whose fields are neither exported nor in order of name.
type shelf struct {
	name string
	day  time.Time
}

func shelfOf(e event) shelf { return shelf{e.Key, epoch} }

func TestOperatorsAnswerQueriesWithTheirResultsAcrossARescale(t *testing.T) {
	ids := state.NewList[string]("ids", query.By[shelf]())
	byAmount := func(a, b event) int { return cmp.Or(cmp.Compare(b.amount, a.amount), cmp.Compare(a.ID, b.ID)) }
	job := define(func(b *topology.Builder) {
		events := stream.KeyBy(fed[event](b, "in"), shelfOf)
		query.Stream(stream.Sum(events, "sum", stream.Running(), amountOf).Parallelism(3))
		query.Stream(stream.Reduce(events, "latest", stream.Running(), func(_, later event) event { return later }))
		query.Stream(stream.TopN(events, "top", stream.Running(), 1, byAmount))
		stream.Process(events, "note", func(c *stream.Call[shelf, int], e event) error {
			ids.Append(c.StateKey(), e.ID)
			return nil
		}, nil, ids).Parallelism(2)
	})
	galetest.Topology(job).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		events := seededEvents(rand.New(rand.NewPCG(3, 4)), "e", 100)
		galetest.Send(run, "in", events...)
		run.Rescale("sum", 5)
		byShelf := map[shelf][]event{}
		for _, e := range events {
			byShelf[shelfOf(e)] = append(byShelf[shelfOf(e)], e)
		}
		for key, own := range byShelf {
			var wantSum int64
			var wantIDs []string
			for _, e := range own {
				wantSum, wantIDs = wantSum+e.amount, append(wantIDs, e.ID)
			}
			sum, _ := galetest.Query[int64](run, "sum", key)
			latest, _ := galetest.Query[event](run, "latest", key)
			top, _ := galetest.Query[[]event](run, "top", key)
			gotIDs, _ := galetest.Query[[]string](run, "note:ids", key)
			got, want := fmt.Sprint(sum, latest, top, gotIDs), fmt.Sprint(wantSum, own[len(own)-1], []event{slices.MinFunc(own, byAmount)}, wantIDs)
			if got != want {
				t.Errorf("%v has %s, not %s", key, got, want)
			}
		}
		if _, found := galetest.Query[int64](run, "sum", shelf{"none", epoch}); found {
			t.Error("a key without records was found")
		}
	})
}

func TestALookupAnswersQueriesWithItsTablesRows(t *testing.T) {
	job := define(func(b *topology.Builder) {
		names := stream.NewTable(b, "names", func() stream.TableSource[int, string] { return unreadTable{} })
		ids := stream.KeyBy(fed[int](b, "in"), func(id int) int { return id })
		query.Stream(stream.Lookup(ids, "name", names, func(_ int, name string, _ bool) string { return name }).Parallelism(2))
	})
	galetest.Topology(job).Feed("in", "names").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "names", stream.Change[int, string]{Key: 7, Value: "ada"})
		run.Checkpoint()
		if answer, err := run.Call("test:name", "7"); !strings.Contains(answer, `"value":"ada"`) {
			t.Errorf("got %s, %v", answer, err)
		}
	})
}

// An unreadTable is replaced by the test.
type unreadTable struct {
	stream.TableSource[int, string]
}

func TestOperatorsThatCannotAnswerQueriesAreRefused(t *testing.T) {
	_, err := (*program.Bound)(define(func(b *topology.Builder) {
		events := stream.KeyBy(fed[event](b, "in"), keyOf)
		query.Stream(stream.Count(events, "minutes", window.Tumbling(time.Minute)))
		byNumber := state.NewValue[int]("n", query.By[int]())
		stream.Process(events, "note", func(*stream.Call[string, int], event) error { return nil }, nil, byNumber)
	})).Plan()
	for _, want := range []string{`"minutes" cannot be queried`, `its state "n" is queried by int`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s is missing from: %v", want, err)
		}
	}
}
