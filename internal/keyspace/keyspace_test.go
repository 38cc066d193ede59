package keyspace

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestRangesCoverEveryHashOnceAndAgreeWithOwner(t *testing.T) {
	for _, tasks := range []int{1, 2, 3, 7, 200, 65535} {
		var next uint64
		for place := range tasks {
			r := RangeOf(place, tasks)
			if r.First != next || Owner(r.First, tasks) != place || Owner(r.Last, tasks) != place {
				t.Fatalf("task %d of %d has %+v, which should start at %d", place, tasks, r, next)
			}
			next = r.Last + 1
		}
		if last := RangeOf(tasks-1, tasks).Last; last != math.MaxUint64 {
			t.Errorf("the ranges of %d tasks end at %d", tasks, last)
		}
	}
}

func TestAKeysTwoOwnersDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		hash, tasks := random.Uint64(), 1+random.IntN(9)
		second := SecondOwner(hash, tasks)
		if second >= tasks || (second == Owner(hash, tasks)) != (tasks == 1) {
			t.Fatalf("hash %d has the owners %d and %d among %d tasks", hash, Owner(hash, tasks), second, tasks)
		}
	}
}
