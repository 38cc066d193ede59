package keyed

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

// many is more cells than a barrier writes by itself.
var many = 20 * stepCells

func TestASliceThatIsChangedJustAfterABarrierIsStoredAsItWas(t *testing.T) {
	for name, change := range map[string]func(Key){
		"Edit": func(key Key) { (*theSlices.Edit(key))[0] = 2 },
		"Take": func(key Key) { theSlices.Take(key)[0] = 2 },
		"Get and Set": func(key Key) {
			s, _ := theSlices.Get(key)
			s[0] = 2
			theSlices.Set(key, s)
		},
	} {
		r := newRig(t, ample, theSlices)
		for k := range many {
			theSlices.Set(r.key(k), []int{1})
		}
		r.freeze()
		if !r.tasks[0].isFrozen.Load() {
			t.Fatal("the barrier wrote everything")
		}
		for k := range many {
			change(r.key(k))
		}
		r.commit()
		r.restart(1)
		for k := range many {
			if got, _ := theSlices.Get(r.key(k)); !slices.Equal(got, []int{1}) {
				t.Fatalf("%s: key %d has %v", name, k, got)
			}
		}
	}
}

func TestPointersLastForTheirCallWhileMemoryIsShort(t *testing.T) {
	r := newRig(t, 64<<10, theSlices)
	early := theSlices.Edit(r.key(-1))
	for k := range many {
		theSlices.Set(r.key(k), make([]int, 100))
	}
	if used := r.worker.account.Used(); used > 64<<10 {
		t.Errorf("one call has filled the cache with %d bytes", used)
	}
	*early = []int{7}
	r.checkpoint().restart(1)
	wantText(t, first(theSlices.Get(r.key(-1))), "[7]")
}

func heapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTheAccountIsNearTheHeapsOwnFigure(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	for name, fill := range map[string]func(Key){
		"counts": func(key Key) { *theCounts.Edit(key)++ },
		"slices": func(key Key) { *theSlices.Edit(key) = make([]int, 50) },
		"lists":  func(key Key) { theLists.Append(key, 1) },
		"timers": func(key Key) { theTimer.Set(key, time.Unix(1, 0)) },
	} {
		r := newRig(t, ample, theCounts, theSlices, theLists, theTimer)
		before := heapBytes()
		for k := range 30_000 {
			fill(r.key(k))
		}
		r.work()
		if used, counted := heapBytes()-before, r.worker.account.Used(); counted < used*4/5 || counted > used*3/2 {
			t.Errorf("%s: counted %d bytes of %d", name, counted, used)
		}
	}
}

func TestTasksTogetherKeepToAThirdOfTheMemory(t *testing.T) {
	const memory = 3 << 20
	r := newRig(t, memory, theCounts).restart(4)
	for k := range 30_000 {
		*theCounts.Edit(r.key(k))++
		if k%500 == 499 {
			r.work()
		}
	}
	if used := r.worker.account.Used(); used < memory/4 || used > memory/3+memory/30 {
		t.Errorf("they hold %d of %d bytes", used, memory)
	}
}

func TestFarMoreTimersThanFitInMemoryFireInOrder(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	const timers, memory = 60_000, 1 << 20
	r := newRig(t, memory, theTimer)
	before := heapBytes()
	for k := range timers {
		theTimer.Set(r.key(k), time.Unix(int64(k%7), 0))
	}
	if grown := heapBytes() - before; grown > 3*memory {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	fired, last := make([]bool, timers), time.Time{}
	for i := range timers {
		if i == timers/2 {
			r.checkpoint().restart(1)
		}
		f, ok, err := r.tasks[0].PopTimer(ByEventTime, time.Unix(7, 0))
		if !ok || err != nil || f.At.Before(last) || fired[numberOf(f.Key)] || r.worker.account.Used() > memory/2 {
			t.Fatalf("firing %d is %v, %v, %v, with %d bytes in use", i, f, ok, err, r.worker.account.Used())
		}
		fired[numberOf(f.Key)], last = true, f.At
	}
	if at, ok, _ := r.tasks[0].NextTimer(ByEventTime); ok {
		t.Errorf("a timer is left at %v", at)
	}
}

func TestTimersKeepToTheirClocksAndMayBeAtAnyTime(t *testing.T) {
	early, late := NewTimer("early", ByClock), NewTimer("late", ByClock)
	r := newRig(t, ample, late, early, theTimer)
	late.Set(r.key(1), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	early.Set(r.key(1), time.Time{})
	theTimer.Set(r.key(1), time.Unix(0, 0))
	r.checkpoint().restart(1)
	var fired []any
	for range 3 {
		if f, ok, _ := r.tasks[0].PopTimer(ByClock, latest); ok {
			fired = append(fired, f.Name, f.At.Year())
		}
	}
	wantText(t, fired, "[early 1 late 9999]")
}

func TestItemsExpireOneByOneAlsoOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recent := NewList[int]("recent", ExpireAfter(time.Minute))
		r := newRig(t, ample, recent)
		recent.Append(r.key(1), 1)
		time.Sleep(30 * time.Second)
		recent.Append(r.key(1), 2)
		time.Sleep(30 * time.Second)
		wantText(t, slices.Collect(recent.All(r.key(1))), "[2]")
		lasting := NewList[int]("recent")
		r.checkpoint().declare(lasting).restart(1)
		lasting.Append(r.key(1), 3)
		time.Sleep(time.Hour)
		wantText(t, lasting.Take(r.key(1)), "[3]")
	})
}

func TestALoopOverAListDoesNotSeeWhatItAppends(t *testing.T) {
	r := newRig(t, 4<<10, theLists)
	for n := range many {
		theLists.Append(r.key(1), n)
	}
	for n := range theLists.All(r.key(1)) {
		theLists.Append(r.key(1), many+n)
	}
	if got := theLists.Take(r.key(1)); len(got) != 2*many || !slices.IsSorted(got) {
		t.Errorf("got %d items, and whether they are in order is %v", len(got), slices.IsSorted(got))
	}
}

func TestRetriesKeepTheirOrderAndFollowARescale(t *testing.T) {
	r := newRig(t, ample)
	retry := func(hash uint64, data string) Retry { return Retry{hash << 62, int64(hash) + 30, []byte(data)} }
	restored := func() (all []string) {
		for _, task := range r.tasks {
			watermark, retries, err := task.Restored()
			r.check(err)
			wantText(t, watermark, "42")
			all = append(all, "|")
			for _, retry := range retries {
				all = append(all, string(retry.Data))
			}
		}
		return all
	}
	r.tasks[0].Freeze(1, 0, []Retry{retry(1, "done")})
	r.commit()
	r.tasks[0].Freeze(2, 42, []Retry{retry(3, "a"), retry(0, "b"), retry(2, "c"), retry(3, "d")})
	r.commit()
	r.restart(2)
	wantText(t, restored(), "[| b | a c d]")
	r.restart(2)
	r.tasks[0].Freeze(3, 0, nil)
	r.tasks[1].Freeze(3, 0, []Retry{retry(0, "keyless")})
	r.commit()
	r.restart(2)
	wantText(t, restored(), "[| | keyless]")
}

func TestATableJoinsItsTasksChanges(t *testing.T) {
	offsets := NewTable[int]("offsets")
	r := newRig(t, ample, offsets).restart(2)
	offsets.Set(r.tasks[0], "both", 1)
	offsets.Set(r.tasks[1], "both", 2)
	offsets.Set(r.tasks[1], "own", 3)
	offsets.Set(r.tasks[1], "gone", 4)
	r.checkpoint()
	offsets.Delete(r.tasks[0], "gone")
	r.freeze()
	offsets.Set(r.tasks[0], "late", 5)
	r.commit()
	for _, task := range r.restart(3).tasks {
		wantText(t, maps.Collect(offsets.All(task)), "map[both:1 own:3]")
	}
	wantPanic(t, "the limit is 1048576", func() { offsets.Set(r.tasks[0], strings.Repeat("x", 1<<20), 1) })
	wantPanic(t, "not UTF-8", func() { offsets.Set(r.tasks[0], "\xff", 1) })
}

func TestAnUpgradeRewritesEveryKindOnce(t *testing.T) {
	type money struct{ cents int }
	v1, l1, m1, t1 := NewValue[int]("v"), NewList[int]("l"), NewMap[string, int]("m"), NewTable[int]("t")
	r := newRig(t, 64<<10, v1, l1, m1, t1)
	for k := range many {
		v1.Set(r.key(k), k)
	}
	l1.Append(r.key(1), 1)
	l1.Append(r.key(1), 2)
	m1.Set(r.key(1), "a", 3)
	t1.Set(r.tasks[0], "kept", 4)
	t1.Set(r.tasks[0], "moved", 5)

	up := Upgrade(func(whole int) money { return money{100 * whole} })
	v2, l2, m2, t2 := NewValue[money]("v", up), NewList[money]("l", up), NewMap[string, money]("m", up), NewTable[money]("t", up)
	r.checkpoint().declare(v2, l2, m2, t2).restart(2).restart(3)
	if !r.tasks[0].IsDirty() {
		t.Error("an upgrade asks for no checkpoint")
	}
	t2.Set(r.tasks[1], "moved", money{1})
	r.checkpoint().restart(1)
	for k := range many {
		if got, _ := v2.Get(r.key(k)); got.cents != 100*k {
			t.Fatalf("key %d has %v", k, got)
		}
	}
	wantText(t, []any{l2.Take(r.key(1)), m2.Take(r.key(1), "a"), maps.Collect(t2.All(r.tasks[0]))}, "[[{100} {200}] {300} map[kept:{400} moved:{1}]]")

	wantError(t, r.declare(v1).tryRestart(1), `state "v": the value was struct and is now int64`)
	wantError(t, r.declare(NewValue[int]("v", Upgrade(func(money) int { panic("no") }))).tryRestart(1), "panicked: no")
}

func TestAChangeWithoutAnEditIsNoticedInTests(t *testing.T) {
	rules := NewTable[[]int]("rules")
	for name, misuse := range map[string]func(r *rig, key Key){
		"Get": func(_ *rig, key Key) { first(theSlices.Get(key))[0]++ },
		"All": func(_ *rig, key Key) {
			for _, s := range theSlices.All(key.Task) {
				s[0]++
			}
		},
		"a table": func(_ *rig, key Key) { first(rules.Get(key.Task, "a"))[0]++ },
		"after Set": func(_ *rig, key Key) {
			s := []int{1}
			theSlices.Set(key, s)
			s[0]++
		},
		"an old pointer": func(r *rig, key Key) {
			p := theSlices.Edit(key)
			r.work()
			*p = nil
		},
	} {
		r := newRig(t, ample, theSlices, rules)
		theSlices.Set(r.key(1), []int{1})
		rules.Set(r.tasks[0], "a", []int{1})
		r.isChecked = true
		misuse(r.checkpoint().restart(1), r.key(1))
		r.freeze()
		if err := r.tasks[0].Finish(); !errors.Is(err, errChanged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// A gate's marshalling waits until it is opened.
type gate struct{ id int }

var reached, opened chan struct{}

func (g *gate) UnmarshalBinary([]byte) error { return nil }
func (g *gate) MarshalBinary() ([]byte, error) {
	if g.id < 0 {
		return nil, errors.New("shut")
	}
	close(reached)
	<-opened
	return nil, nil
}

func TestAValueThatCannotBeEncodedFailsTheTaskForGood(t *testing.T) {
	gates := NewValue[gate]("gates")
	r := newRig(t, ample, gates)
	gates.Set(r.key(1), gate{-1})
	r.freeze()
	wantError(t, second(r.tasks[0].Work(0)), `state "gates" of "bolt": cannot store a keyed.gate: shut`)
	wantError(t, r.tasks[0].Finish(), "shut")
	wantPanic(t, "shut", func() { gates.Get(r.key(2)) })
}

func TestMisusePanics(t *testing.T) {
	gates := NewMap[gate, int]("gates")
	r := newRig(t, ample, theCounts, gates)
	key := r.key(1)
	wantPanic(t, `"bolt" does not keep this state "slices"`, func() { theSlices.Get(key) })
	wantPanic(t, "zero Key", func() { theCounts.Get(Key{}) })

	reached, opened = make(chan struct{}), make(chan struct{})
	var other sync.WaitGroup
	other.Go(func() { gates.Get(key, gate{1}) })
	<-reached
	wantPanic(t, "two goroutines", func() { theCounts.Get(key) })
	close(opened)
	other.Wait()

	r.restart(1)
	wantPanic(t, "after its task had stopped", func() { theCounts.Edit(key) })
}

func TestAnotherGoroutineMayFinish(t *testing.T) {
	r := newRig(t, ample, theCounts)
	for k := range many {
		theCounts.Set(r.key(k), 1)
	}
	r.freeze()
	var other sync.WaitGroup
	other.Go(func() { _ = r.tasks[0].Finish() })
	for k := range many {
		*theCounts.Edit(r.key(k))++
	}
	other.Wait()
	r.commit()
	sum := 0
	for _, n := range theCounts.All(r.restart(1).tasks[0]) {
		sum += n
	}
	if sum != many {
		t.Errorf("the checkpoint adds up to %d; want %d", sum, many)
	}
}

func TestOnlyEditsCount(t *testing.T) {
	r := newRig(t, ample, theCounts, theTimer)
	task, key := r.tasks[0], r.key(1)
	theCounts.Get(key)
	theCounts.Take(key)
	theTimer.Cancel(key)
	wantText(t, []any{task.Edits(), task.IsDirty()}, "[0 false]")
	theCounts.Edit(key)
	theCounts.Edit(key)
	wantText(t, []any{task.Edits(), task.IsDirty()}, "[2 true]")
	r.freeze()
	wantText(t, task.IsDirty(), "false")
}

func TestAHotEditAllocatesNothing(t *testing.T) {
	r := newRig(t, ample, theCounts, theMaps, theTimer)
	key := r.key(1)
	edit := func() {
		*theCounts.Edit(key)++
		theMaps.Edit(key, 1)
		theTimer.Set(key, time.Now())
		r.work()
	}
	if allocations := testing.AllocsPerRun(100, edit); allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func BenchmarkEdit(b *testing.B) {
	for name, size := range map[string]int{"10k keys": 10_000, "1M keys": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			counts := NewValue[int64]("counts")
			r := newRig(b, ample, counts)
			keys := make([]Key, size)
			for k := range keys {
				keys[k] = r.key(k)
				*counts.Edit(keys[k])++
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				*counts.Edit(keys[i*7919%size])++
				if i%512 == 0 {
					r.work()
				}
			}
		})
	}
}

func BenchmarkAMillionTimersIn32MB(b *testing.B) {
	for b.Loop() {
		r := newRig(b, 32<<20, theTimer)
		for k := range 1_000_000 {
			theTimer.Set(r.key(k), time.Unix(int64(k%1000), 0))
		}
		for range 1_000_000 {
			if _, ok, err := r.tasks[0].PopTimer(ByEventTime, latest); !ok {
				b.Fatal("a timer is missing:", err)
			}
		}
	}
}
