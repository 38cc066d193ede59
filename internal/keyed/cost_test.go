package keyed

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

func TestAnIndexAgreesWithAMapWhenTagsCollide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	x, want := newIndex(), map[ref]uint32{}
	for range 5000 {
		r := ref(1 + random.IntN(40))
		if tag, exists := want[r]; exists {
			x.remove(x.placeOf(tag, r))
			delete(want, r)
		} else {
			want[r] = random.Uint32N(16) - 8 // so that runs go round the end
			x.add(want[r], r)
		}
		got := map[ref]uint32{}
		for tag := range maps.Values(want) {
			for place, r := x.seek(tag, tag); r != 0; place, r = x.seek(tag, place+1) {
				got[r] = tag
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("got %v; want %v", got, want)
		}
	}
}

func TestNewKeysAndTheirCheckpointSeldomAllocate(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	const keys = 20_000
	panes := NewMap[int64, int64]("panes")
	r := newRig(t, ample, theCounts, panes, theTimer)
	var fresh []Key
	for k := range 2 * keys {
		fresh = append(fresh, r.key(k))
	}
	allocations := testing.AllocsPerRun(1, func() {
		for _, key := range fresh[:keys] {
			*theCounts.Edit(key)++
			*panes.Edit(key, 1)++
			theTimer.Set(key, time.Unix(1, 0))
		}
		fresh = fresh[keys:]
		r.checkpoint()
	})
	if allocations > keys/4 {
		t.Errorf("got %v allocations for %d keys", allocations, keys)
	}
}

func TestAStateThatIsWhollyInMemoryReadsNoFile(t *testing.T) {
	r := newRig(t, ample, theMaps, theTimer)
	for k := range 100 {
		theMaps.Set(r.key(k), 1, []int{k})
		theTimer.Set(r.key(k), time.Unix(int64(k), 0))
	}
	r.checkpoint()
	r.check(os.RemoveAll(string(r.files)))
	wantText(t, maps.Collect(theMaps.All(r.key(7))), "map[1:[7]]")
	wantText(t, second(theMaps.Get(r.key(7), 2)), "false")
	firing, _, err := r.tasks[0].PopTimer(ByEventTime, latest)
	wantText(t, []any{numberOf(firing.Key), err}, "[0 <nil>]")
}

func TestACheckpointThatRewritesAllOfTheLastOneTakesItsPlace(t *testing.T) {
	r := newRig(t, ample, theCounts)
	for _, round := range []struct{ first, end, tables int }{{0, 9, 1}, {0, 9, 1}, {1, 12, 2}, {1, 12, 2}, {0, 0, 2}, {2, 12, 3}} {
		for k := round.first; k < round.end; k++ {
			*theCounts.Edit(r.key(k))++
		}
		if got := len(r.checkpoint().committed.Components[component].Tables["counts"]); got != round.tables {
			t.Fatalf("%+v left %d tables", round, got)
		}
	}
	r.restart(1)
	var counts []int
	for k := range 12 {
		counts = append(counts, first(theCounts.Get(r.key(k))))
	}
	wantText(t, counts, "[2 4 5 5 5 5 5 5 5 3 3 3]")
}

func TestCellsThatAreMovedTogetherKeepTheirGroupsAndTimers(t *testing.T) {
	const keys, keptEvery = 4000, 10
	r := newRig(t, ample, theLists, theTimer)
	for k := range keys {
		theLists.Append(r.key(k), k)
		theLists.Append(r.key(k), -k)
		theTimer.Set(r.key(k), time.Unix(int64(k/keptEvery), 0)) // so that a kept timer has others linked to it
	}
	r.checkpoint() // so that a deleted cell stays until the next one
	for k := range keys {
		if k%keptEvery != 0 {
			theLists.Clear(r.key(k))
			theTimer.Cancel(r.key(k))
		}
	}
	r.checkpoint()
	theLists.Append(r.key(0), 1)
	before := heapBytes()
	r.checkpoint()
	if freed := before - heapBytes(); freed < 200*keys {
		t.Errorf("only %d bytes were freed", freed)
	}
	wantText(t, theLists.Take(r.key(0)), "[0 0 1]")
	theTimer.Cancel(r.key(0))
	for k := keptEvery; k < keys; k += keptEvery {
		firing, _, err := r.tasks[0].PopTimer(ByEventTime, latest)
		r.check(err)
		if items := theLists.Take(r.key(k)); numberOf(firing.Key) != k || !slices.Equal(items, []int{k, -k}) {
			t.Fatalf("key %d has %v, and key %d has fired", k, items, numberOf(firing.Key))
		}
	}
}

func TestATaskMayUseTheMemoryThatOthersDoNotUntilTheyNeedIt(t *testing.T) {
	const memory = 3 << 20
	r := newRig(t, memory, theCounts).restart(4)
	fill := func(task *Task) {
		for k := range 60_000 {
			if key := r.key(k); key.Task == task {
				*theCounts.Edit(key)++
				r.check(second(task.Work(0)))
			}
		}
		r.checkpoint()
	}
	fill(r.tasks[0])
	if held := r.tasks[0].held.Load(); held < memory/4 {
		t.Errorf("the only busy task holds %d of %d bytes", held, memory)
	}
	fill(r.tasks[1])
	if held, all := r.tasks[1].held.Load(), r.worker.account.Used(); held < memory/14 || all > memory/3+memory/30 {
		t.Errorf("the next holds %d, and all hold %d of %d bytes", held, all, memory)
	}
	for k := range 60_000 {
		if key := r.key(k); key.Task == r.tasks[0] && first(theCounts.Get(key)) != 1 {
			t.Fatalf("key %d has lost its count", k)
		}
	}
}

func TestAskingForWhatAWholeCacheLacksTakesNoMemory(t *testing.T) {
	r := newRig(t, ample, theCounts, theMaps, theTimer)
	key := r.key(1)
	theCounts.Get(key)
	theCounts.Take(key)
	theMaps.Delete(key, 1)
	theTimer.When(key)
	theTimer.Cancel(key)
	r.work()
	wantText(t, r.worker.account.Used(), "0")
}

func TestTasksTakeRoomFromOneAnotherWhileTheyRun(t *testing.T) {
	const keys = 6000
	r := newRig(t, 600<<10, theLists, theCounts).restart(3)
	for round := range 3 {
		var running sync.WaitGroup
		for _, task := range r.tasks[round%2:] {
			running.Go(func() {
				for k := range keys {
					if key := r.key(k); key.Task == task {
						count := theCounts.Edit(key)
						theLists.Append(key, round)
						*count++
						_, _ = task.Work(0) // the checkpoint reports a failure
					}
				}
			})
		}
		running.Wait()
		r.checkpoint()
	}
	for k := range keys {
		key, want := r.key(k), []int{0, 1, 2}
		if key.Task == r.tasks[0] {
			want = []int{0, 2}
		}
		if count, items := first(theCounts.Get(key)), theLists.Take(key); count != len(want) || !slices.Equal(items, want) {
			t.Fatalf("key %d has %d and %v", k, count, items)
		}
	}
}

func TestIDsOfAnyLengthAreKeptWhole(t *testing.T) {
	names := NewMap[string, int]("names")
	r := newRig(t, ample, names)
	want := map[string]int{}
	for length := range 2 * fewItems {
		name := strings.Repeat("x", length)
		want[name] = length
		names.Set(r.key(1), name, length)
	}
	for _, then := range []func() *rig{r.checkpoint, func() *rig { return r.restart(1) }, r.checkpoint} {
		if got := maps.Collect(names.All(r.key(1))); !maps.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
		then()
	}
}

func TestKeysThatComeAndGoBetweenCheckpointsUseTheSameFewCells(t *testing.T) {
	r := newRig(t, ample, theCounts, theLists, theTimer)
	task := r.tasks[0]
	for k := range 20_000 {
		key := r.key(k)
		*theCounts.Edit(key)++
		theLists.Append(key, k)
		theTimer.Set(key, time.Unix(int64(k), 0))
		theCounts.Delete(key)
		theLists.Clear(key)
		_, _, err := task.PopTimer(ByEventTime, latest)
		r.check(err)
	}
	for _, c := range task.states {
		if c.cells.last > 2 || len(c.dirty) > 2 {
			t.Errorf("%s has had %d cells, and lists %d as dirty", c.Name(), c.cells.last, len(c.dirty))
		}
	}
}
