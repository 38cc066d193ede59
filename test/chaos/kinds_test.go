package main

import (
	"slices"
	"testing"
)

func namesOf(faults []fault) (names []string) {
	for _, f := range faults {
		names = append(names, f.kind.name)
	}
	return names
}

func TestPlanFollowsItsSeed(t *testing.T) {
	first := plan(1, 200, allKinds, nil)
	if len(first) != 200 || !slices.Equal(first, plan(1, 200, allKinds, nil)) || slices.Equal(first, plan(2, 200, allKinds, nil)) {
		t.Errorf("seed 1 gave %v; want 200 faults, the same again, and others from seed 2", namesOf(first))
	}
}

func TestPlanHasOneOfEachKindByDefault(t *testing.T) {
	for _, wanted := range [][]string{nil, {"cut-link", "replace"}} {
		got := namesOf(plan(7, 0, allKinds, wanted))
		if wanted == nil {
			wanted = namesOfKinds(allKinds)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(wanted))) {
			t.Errorf("got %v; want %v", got, wanted)
		}
	}
}
