package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/graph"
)

func of[T any]() json.RawMessage { return must(For[T]()).Schema() }

func valueOf(schema json.RawMessage, upgrades ...json.RawMessage) graph.State {
	return graph.State{Name: "s", Kind: graph.ValueState, Schema: schema, Upgrades: upgrades}
}

func mapOf[K comparable, V any](upgrades ...json.RawMessage) graph.State {
	return graph.State{Name: "s", Kind: graph.MapState, Schema: must(ForKey[K]()).MapSchema(of[V]()), Upgrades: upgrades}
}

type (
	one struct {
		A  int
		In []struct{ X string }
	}
	reordered struct {
		In []struct{ X string }
		A  int64
	}
	wider struct {
		A, B int
		In   []struct{ X, Y string }
	}
	changed struct {
		A  string
		In []struct{ Z string }
	}
)

func TestWhichChangesAreAllowed(t *testing.T) {
	timer := graph.State{Name: "s", Kind: graph.ClockTimerState}
	for name, c := range map[string]struct {
		stored, declared graph.State
		upgrade          int
		problem          string
	}{
		"a timer":              {timer, timer, NoUpgrade, ""},
		"names and order":      {valueOf(of[one]()), valueOf(of[reordered]()), NoUpgrade, ""},
		"added fields":         {valueOf(of[one]()), valueOf(of[wider]()), NoUpgrade, ""},
		"a recursive type":     {valueOf(of[tree]()), valueOf(of[tree]()), NoUpgrade, ""},
		"filling added fields": {valueOf(of[one]()), valueOf(of[wider](), of[int](), of[one]()), 1, ""},
		"an upgrade once done": {valueOf(of[wider]()), valueOf(of[wider](), of[one]()), NoUpgrade, ""},
		"an upgrade from more": {valueOf(of[one]()), valueOf(of[changed](), of[wider]()), 0, ""},
		"a map's upgrade":      {mapOf[string, int](), mapOf[string, one](mapOf[string, int]().Schema), 0, ""},
		"changed fields": {valueOf(of[one]()), valueOf(of[changed](), of[int]()), NoUpgrade,
			`state "s": field A was int64 and is now string, field In[].X is gone`},
		"a narrower integer": {valueOf(of[int]()), valueOf(of[int32]()), NoUpgrade, "the value was int64 and is now int32"},
		"an array's length":  {valueOf(of[[2]int]()), valueOf(of[[3]int]()), NoUpgrade, "[2]int64 and is now [3]int64"},
		"another kind":       {valueOf(of[int]()), timer, NoUpgrade, "was a value and is now a clock-timer"},
		"a map's keys":       {mapOf[struct{ A int }, int](), mapOf[struct{ A, B int }, int](), NoUpgrade, "keys cannot change"},
		"damage":             {valueOf([]byte(`{"kind":"slice"}`)), valueOf(of[[]int]()), NoUpgrade, "incomplete"},
	} {
		upgrade, _ := ChooseUpgrade(c.stored, c.declared)
		err := Check([]graph.State{c.stored}, []graph.State{c.declared})
		if upgrade != c.upgrade || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s: got upgrade %d and %v", name, upgrade, err)
		}
	}
}

func TestEveryOwnerlessStateIsNamed(t *testing.T) {
	err := Check([]graph.State{{Name: "a"}, {Name: "b"}, {Name: "c"}}, []graph.State{{Name: "b"}, {Name: "new"}})
	_, isOwnerless := errors.AsType[*OwnerlessError](err)
	if lines := strings.Split(fmt.Sprint(err), "\n"); !isOwnerless || len(lines) != 2 || !strings.Contains(lines[0], `"a"`) || !strings.Contains(lines[1], `"c"`) {
		t.Errorf("got %v", err)
	}
}

func TestAddedFieldsAreReadAsZero(t *testing.T) {
	data := must(must(For[one]()).Append(nil, &one{A: 1, In: []struct{ X string }{{"x"}}}))
	got := wider{B: 9}
	if err := must(For[wider]()).Decode(data, &got); err != nil || fmt.Sprint(got) != "{1 0 [{x }]}" {
		t.Errorf("got %v, %v", got, err)
	}
}
