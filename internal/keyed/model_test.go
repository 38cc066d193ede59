package keyed

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

const lifetime = time.Minute

var (
	theCounts = NewValue[int]("counts", ExpireAfter(lifetime))
	theSlices = NewValue[[]int]("slices")
	theLists  = NewList[int]("lists")
	theMaps   = NewMap[int, []int]("maps")
	theTimer  = NewTimer("timer", ByEventTime)
)

type count struct {
	n       int
	expires time.Time
}

// A model is the same state in plain maps. Its slices are never changed in place, so a shallow copy is a snapshot.
type model struct {
	counts        map[int]count
	slices, lists map[int][]int
	maps          map[[2]int][]int
	timers        map[int]int64
}

func (m model) clone() model {
	return model{maps.Clone(m.counts), maps.Clone(m.slices), maps.Clone(m.lists), maps.Clone(m.maps), maps.Clone(m.timers)}
}

func newModel() model {
	return model{map[int]count{}, map[int][]int{}, map[int][]int{}, map[[2]int][]int{}, map[int]int64{}}
}

// A trial does the same seeded things to a rig and to a model.
type trial struct {
	*rig
	random                *rand.Rand
	keys                  int
	now, frozen, restored model
	isOpen, mayRestart    bool
}

const subkeys = 5

var seeds = flag.Int("seeds", 9, "how many seeds to compare with a plain model")

func TestStateMatchesAPlainModel(t *testing.T) {
	// Small steps leave cells frozen for long enough to meet every operation.
	defer func(usual int) { stepCells = usual }(stepCells)
	stepCells = 2
	for seed := range testenv.Seeds(uint64(*seeds)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				memory := []int64{4 << 10, 200 << 10, ample}[seed%3]
				tr := &trial{
					rig:    newRig(t, memory, theCounts, theSlices, theLists, theMaps, theTimer),
					random: rand.New(rand.NewPCG(seed, 1)), keys: []int{8, 100, 1500}[seed/3%3], now: newModel(), restored: newModel(),
				}
				tr.isChecked = seed%2 == 0
				for round := range 30 {
					// A cache holds its whole state only until the first restart.
					tr.mayRestart = round >= 15 || seed%4 < 2
					for range tr.random.IntN(1500) {
						tr.operate()
					}
					tr.disturb()
				}
				tr.compareAll()
			})
		})
	}
}

func (tr *trial) same(what string, got, want any) {
	tr.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		tr.t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func (tr *trial) count(k int) int {
	if c := tr.now.counts[k]; c.expires.After(time.Now()) {
		return c.n
	}
	return 0
}

// changed changes a slice in place, and then adds to it.
func changed(s []int, n int) []int {
	if len(s) > 0 {
		s[0] = n
	}
	return append(s, n)
}

func (tr *trial) operate() {
	k, sub, n := tr.random.IntN(tr.keys), tr.random.IntN(subkeys)-2, 1+tr.random.IntN(1000)
	key, pair, m := tr.key(k), [2]int{k, sub}, tr.now
	switch tr.random.IntN(26) {
	case 0, 1:
		*theCounts.Edit(key) += n
		m.counts[k] = count{tr.count(k) + n, time.Now().Add(lifetime)}
	case 2:
		tr.same("a count", first(theCounts.Get(key)), tr.count(k))
	case 3:
		tr.same("a taken count", theCounts.Take(key), tr.count(k))
		delete(m.counts, k)
	case 4, 5:
		s := theSlices.Edit(key)
		*s, m.slices[k] = changed(*s, n), changed(slices.Clone(m.slices[k]), n)
	case 6:
		theSlices.Set(key, changed(first(theSlices.Get(key)), n))
		m.slices[k] = changed(slices.Clone(m.slices[k]), n)
	case 7:
		theSlices.Delete(key)
		delete(m.slices, k)
	case 8, 9, 10:
		theLists.Append(key, n)
		m.lists[k] = append(slices.Clone(m.lists[k]), n)
	case 11:
		tr.same("a list", slices.Collect(theLists.All(key)), m.lists[k])
	case 12:
		tr.same("a taken list", theLists.Take(key), m.lists[k])
		delete(m.lists, k)
	case 13, 14, 15:
		s := theMaps.Edit(key, sub)
		*s, m.maps[pair] = changed(*s, n), changed(slices.Clone(m.maps[pair]), n)
	case 16:
		tr.same("a taken pair", theMaps.Take(key, sub), m.maps[pair])
		delete(m.maps, pair)
	case 17:
		for sub, s := range theMaps.All(key) {
			tr.same("a pair", s, m.maps[[2]int{k, sub}])
			theMaps.Set(key, sub, changed(s, n))
			m.maps[[2]int{k, sub}] = slices.Clone(first(theMaps.Get(key, sub)))
			theMaps.Delete(key, sub+1)
			delete(m.maps, [2]int{k, sub + 1})
		}
	case 18:
		theMaps.Clear(key)
		for sub := range subkeys {
			delete(m.maps, [2]int{k, sub - 2})
		}
	case 19, 20, 21:
		theTimer.Set(key, time.Unix(int64(n%50-25), 0))
		m.timers[k] = int64(n%50 - 25)
	case 22:
		theTimer.Cancel(key)
		delete(m.timers, k)
	case 23:
		tr.pop(key.Task, int64(n%50-25))
	case 24:
		if n%8 == 0 {
			tr.work()
		}
	case 25:
		time.Sleep(time.Duration(n) * time.Millisecond)
	}
}

func (tr *trial) pop(task *Task, upTo int64) {
	var due []int64
	for k, at := range tr.now.timers {
		if len(tr.tasks) == 1 || tr.key(k).Task == task {
			due = append(due, at)
		}
	}
	next, ok, err := task.NextTimer(ByEventTime)
	tr.check(err)
	tr.same("whether there is a timer", ok, len(due) > 0)
	firing, isDue, err := task.PopTimer(ByEventTime, time.Unix(upTo, 0))
	tr.check(err)
	tr.same("whether it is due", isDue, ok && slices.Min(due) <= upTo)
	if ok {
		tr.same("the next timer", next.Unix(), slices.Min(due))
	}
	if isDue {
		at, isSet := tr.now.timers[numberOf(firing.Key)]
		tr.same("the firing", []any{isSet, firing.At.Unix(), firing.At.Unix()}, []any{true, at, next.Unix()})
		delete(tr.now.timers, numberOf(firing.Key))
	}
}

func (tr *trial) disturb() {
	switch choice := tr.random.IntN(6); {
	case choice == 0 && tr.mayRestart:
		tr.restart(1 + tr.random.IntN(4))
		tr.now, tr.isOpen = tr.restored.clone(), false
		tr.compareAll()
	case choice == 1:
		tr.compareAll()
	case tr.isOpen:
		tr.commit()
		tr.restored, tr.isOpen = tr.frozen, false
	default:
		tr.freeze()
		tr.frozen, tr.isOpen = tr.now.clone(), true
	}
}

// compareAll walks every state.
func (tr *trial) compareAll() {
	got, counts, wantCounts, walked := newModel(), map[int]int{}, map[int]int{}, 0
	for _, task := range tr.tasks {
		for key, n := range theCounts.All(task) {
			counts[numberOf(key.Bytes())] += n
		}
		for key, s := range theSlices.All(task) {
			got.slices[numberOf(key.Bytes())] = append(got.slices[numberOf(key.Bytes())], s...)
		}
		for key := range theLists.Keys(task) {
			got.lists[numberOf(key.Bytes())] = slices.AppendSeq(got.lists[numberOf(key.Bytes())], theLists.All(key))
		}
		for key := range theMaps.Keys(task) {
			for sub, s := range theMaps.All(key) {
				got.maps[[2]int{numberOf(key.Bytes()), sub}] = s
				walked++
			}
		}
		for key := range theTimer.Keys(task) {
			got.timers[numberOf(key.Bytes())] += first(theTimer.When(key)).Unix()
		}
	}
	for k := range tr.now.counts {
		if n := tr.count(k); n != 0 {
			wantCounts[k] = n
		}
	}
	tr.same("the counts", counts, wantCounts)
	tr.same("the slices", got.slices, tr.now.slices)
	tr.same("the lists", got.lists, tr.now.lists)
	tr.same("the maps", got.maps, tr.now.maps)
	tr.same("the number of pairs", walked, len(tr.now.maps))
	tr.same("the timers", got.timers, tr.now.timers)
}
