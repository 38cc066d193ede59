package query_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
	"github.com/galestream/gale/topology/query"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

// A fedSpout only declares its fields. The test takes its place.
type fedSpout struct {
	topology.Spout
	fields []string
}

func (s fedSpout) Outputs() []topology.Stream { return topology.Fields(s.fields...) }

// keeping is a topology whose bolt "keep" is grouped by all the fields that it is fed.
func keeping(fields []string, edit func(key state.Key), states ...topology.State) *topology.Topology {
	return topology.Define("keeping", func(b *topology.Builder, _ struct{}) error {
		b.Checkpoints(time.Hour)
		b.Spout("in", func() topology.Spout { return fedSpout{fields: fields} })
		execute := func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
			edit(state.KeyOf(in))
			return nil
		}
		b.BasicBolt("keep", topology.Func(execute)).Parallelism(3).FieldsGrouping("in", fields...).Keeps(states...)
		return nil
	}).With(struct{}{})
}

func counting[K any](fields []string, options ...state.Option) galetest.Setup {
	counts := state.NewValue[int64]("counts", append(options, query.By[K]())...)
	return galetest.Topology(keeping(fields, func(key state.Key) { *counts.Edit(key)++ }, counts)).Feed("in")
}

var oneField = []string{"key"}

func expectCount(t *testing.T, run *galetest.Run, key any, want int64) {
	t.Helper()
	if got, found := galetest.Query[int64](run, "keep:counts", key); got != want || found != (want > 0) {
		t.Errorf("the count of %v is %d (found: %v), not %d", key, got, found, want)
	}
}

func expectAnswer(t *testing.T, run *galetest.Run, state, args, want string) {
	t.Helper()
	got, err := run.Call("test:keep:"+state, args)
	if !strings.Contains(fmt.Sprint(got, err), want) {
		t.Errorf("the query %q gave %s, %v: want %s", args, got, err, want)
	}
}

func TestAQuerySeesJustWhatIsCommittedThroughCrashesAndRescales(t *testing.T) {
	const words = 40
	counts := state.NewValue[int64]("counts", query.By[string]())
	countToFour := func(key state.Key) {
		*counts.Edit(key)++
		if counts.Get(key) == 4 {
			counts.Delete(key)
		}
	}
	galetest.Topology(keeping(oneField, countToFour, counts)).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		random := rand.New(rand.NewPCG(1, 2))
		var sent, committed [words]int64
		for step := range 30 {
			for range 20 {
				word := random.IntN(words)
				run.Emit("in", fmt.Sprint("w", word))
				sent[word]++
			}
			switch step % 5 {
			case 1:
				run.CrashTask()
			case 2:
				run.Checkpoint()
				committed = sent
			case 3:
				run.CrashWorker()
			case 4:
				run.Rescale("keep", 1+random.IntN(9))
				committed = sent
			}
			for word, count := range committed {
				expectCount(t, run, fmt.Sprint("w", word), count%4)
			}
		}
	})
}

func TestATextKeyIsTakenAsItStands(t *testing.T) {
	words := []string{"42", "null", `"quoted"`, "quoted", "", " ", "風", "\xff"}
	counting[string](oneField).Test(t, func(t *testing.T, run *galetest.Run) {
		for i, word := range words {
			for range i + 1 {
				run.Emit("in", word)
			}
		}
		expectAnswer(t, run, "counts", "42", `{"found":false,"checkpoint":0}`)
		run.Checkpoint()
		for i, word := range words {
			expectCount(t, run, word, int64(i+1))
		}
		expectAnswer(t, run, "counts", "null", `{"found":true,"value":2,"checkpoint":1}`)
	})
}

func TestKeysOfSeveralFieldsAndOtherTypes(t *testing.T) {
	type visit struct {
		user int
		Day  time.Time
	}
	day := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
	counting[visit]([]string{"user", "day"}).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 7, day)
		run.Checkpoint()
		expectCount(t, run, visit{7, day.In(time.FixedZone("east", 3600))}, 1)
		expectCount(t, run, visit{8, day}, 0)
		expectAnswer(t, run, "counts", `{"day":"2024-03-01T00:00:00Z","user":7}`, `"value":1`)
		for _, wrong := range []string{``, `7`, `{"user":7}`, `{"user":7,"USER":7}`, `{"user":7,"night":0}`, `{"user":null,"day":null}`, `{"user":"7","day":0}`} {
			expectAnswer(t, run, "counts", wrong, "is not a key of keep:counts")
		}
	})
	counting[time.Time](oneField).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", day)
		run.Checkpoint()
		expectCount(t, run, day, 1)
		expectAnswer(t, run, "counts", "2024-03-01T01:00:00+01:00", `"value":1`)
	})
	counting[float64](oneField).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", 2.0)
		run.Checkpoint()
		expectAnswer(t, run, "counts", "2", `"value":1`)
	})
}

func TestAKeyOfTheWrongTypeIsAnErrorAndNotAMiss(t *testing.T) {
	counting[string](oneField).Test(t, func(t *testing.T, run *galetest.Run) {
		for n := range 50 {
			run.Emit("in", n)
		}
		run.Checkpoint()
		expectAnswer(t, run, "counts", "7", "give query.By the type that the tuples have")
	})
}

func TestAnExpiredValueIsNotFound(t *testing.T) {
	counting[string](oneField, state.ExpireAfter(time.Minute)).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", "wind")
		run.Checkpoint()
		expectCount(t, run, "wind", 1)
		run.Advance(2 * time.Minute)
		expectCount(t, run, "wind", 0)
	})
}

func TestListsAndMapsComeWholeWithTheirUnexportedFields(t *testing.T) {
	type item struct {
		Name  string `json:"renamed"`
		cents int
	}
	items := state.NewList[item]("items", query.By[string]())
	stock := state.NewMap[int, string]("stock", query.By[string]())
	large := state.NewList[string]("large", query.By[string]())
	private := state.NewValue[int]("private")
	calls := 0
	edit := func(key state.Key) {
		calls++
		items.Append(key, item{"kite", calls})
		stock.Set(key, -calls, "left")
		large.Append(key, strings.Repeat("x", 600<<10))
	}
	galetest.Topology(keeping(oneField, edit, items, stock, large, private)).Feed("in").Test(t, func(t *testing.T, run *galetest.Run) {
		for range 2 {
			run.Emit("in", "ada")
			run.Checkpoint()
		}
		gotItems, _ := galetest.Query[[]item](run, "keep:items", "ada")
		gotStock, _ := galetest.Query[map[int]string](run, "keep:stock", "ada")
		want := []any{[]item{{"kite", 1}, {"kite", 2}}, map[int]string{-1: "left", -2: "left"}}
		if diff := cmp.Diff(want, []any{gotItems, gotStock}, cmp.AllowUnexported(item{})); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
		expectAnswer(t, run, "items", "ada", `[{"Name":"kite","cents":1},{"Name":"kite","cents":2}]`)
		expectAnswer(t, run, "stock", "ada", `{"-2":"left","-1":"left"}`)
		expectAnswer(t, run, "items", "bob", `"found":false`)
		expectAnswer(t, run, "large", "ada", "all that a query returns")

		call := func(_ context.Context, function, args string) (string, error) { return run.Call(function, args) }
		if _, found, err := query.Get[string](t.Context(), call, "test:keep:items", "ada"); found || !strings.Contains(fmt.Sprint(err), "another type") {
			t.Errorf("reading a list as a string gave %v", err)
		}
		_, _, err := query.Get[int](t.Context(), call, "test:keep:private", "ada")
		if !errors.Is(err, drpc.ErrNotServed) || !strings.Contains(err.Error(), `"test:keep:private"`) {
			t.Errorf("a state that is not queryable gave %v", err)
		}
	})
}

func TestAfterAnUpgradeAQueryGetsTheNewTypeAtOnce(t *testing.T) {
	counting[string](oneField).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("in", "wind")
		texts := state.NewValue[string]("counts", query.By[string](), state.Upgrade(func(n int64) string { return fmt.Sprint(n, " time") }))
		if err := run.Replace(keeping(oneField, func(state.Key) {}, texts)); err != nil {
			t.Fatal(err)
		}
		expectAnswer(t, run, "counts", "wind", `"value":"1 time"`)
	})
}

func TestALocalClusterAnswersForEachOfItsTopologiesApart(t *testing.T) {
	job := topology.Define("count", func(b *topology.Builder, p struct{ Words []string }) error {
		words := stream.KeyBy(stream.From(b, "words", stream.Slice(p.Words)), func(word string) string { return word })
		query.Stream(stream.Count(words, "count", stream.Running()).Parallelism(2))
		return nil
	})
	local := gale.NewLocalCluster()
	defer local.Close()
	counts := map[string]int{"few": 2, "many": 5}
	for name, count := range counts {
		testenv.Must(t, local.Submit(t.Context(), name, job.With(struct{ Words []string }{slices.Repeat([]string{"wind"}, count)}), nil))
	}
	for name, want := range counts {
		testenv.Eventually(t, "the count of "+name, func() bool {
			got, _, err := query.Get[int](t.Context(), local.Call, name+":count", "wind")
			testenv.Must(t, err)
			return got == want
		})
	}
}

func TestStateThatCannotAnswerQueriesIsRefused(t *testing.T) {
	for want, refused := range map[string]*topology.Topology{
		"cannot be queried":           keeping(oneField, nil, state.NewTable[int]("s", query.By[string]())),
		"needs a struct of that many": keeping([]string{"a", "b"}, nil, state.NewValue[int]("s", query.By[string]())),
		"an interface":                keeping(oneField, nil, state.NewValue[int]("s", query.By[any]())),
		"no tuple can have the key":   keeping(oneField, nil, state.NewValue[int]("s", query.By[func()]())),
	} {
		if _, err := (*program.Bound)(refused).Plan(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
}
