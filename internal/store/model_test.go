package store

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/internal/store/table"
	"github.com/galestream/gale/internal/testenv"
)

var seeds = flag.Int("seeds", 6, "how many seeds to compare with a plain map")

// randomKey has few enough choices that keys meet again. Some share a hash, some have subkeys, and some are in an index by time.
func randomKey(random *rand.Rand) Key {
	k := keyOf("a", random.IntN(400))
	switch random.IntN(8) {
	case 0, 1:
		k.Subkey = fmt.Appendf(nil, "sub%d", random.IntN(4))
	case 2:
		k.Hash = []uint64{0, 1 << 63, 1<<63 - 1, 1<<64 - 1}[random.IntN(4)]
	case 3:
		k = Key{State: "a", Subkey: fmt.Appendf(nil, "global%d", random.IntN(300))}
	case 4, 5:
		k.State, k.Order = "b", random.Uint64N(3)
	}
	return k
}

func (r *rig) randomEntry(random *rand.Rand) Entry {
	e := Entry{Key: randomKey(random), Value: fmt.Appendf(nil, "%*d", random.IntN(80), random.Uint32())}
	switch choice := random.IntN(200); {
	case choice < 50:
		e.Deleted = true
	case choice < 80:
		e.Expires = r.clock.Load() + 1 + random.Int64N(30)
	case choice < 85:
		e.Value = nil
	case choice == 85:
		e.Value = make([]byte, 5000) // more than a block
	}
	return e
}

func TestTheStoreAgreesWithAMap(t *testing.T) {
	for seed := range testenv.Seeds(uint64(*seeds)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			r := newRig(t)
			r.start(2)
			isOpen := false
			for range 8000 {
				k := randomKey(random)
				switch choice := random.IntN(2000); {
				case choice < 1400:
					must(t, r.write(r.randomEntry(random)))
				case choice < 1900:
					r.checkGet(k)
				case choice < 1940:
					r.expect(r.owner(k).ScanKey(k), r.live, k, func(e Entry) bool { return table.SameKey(&e.Key, &k) })
				case choice < 1946:
					r.expect(r.owner(k).Scan(k), r.live, k, func(e Entry) bool { return r.owner(e.Key) == r.owner(k) })
				case choice < 1970:
					r.clock.Add(1)
				case choice < 1992 && isOpen:
					must(t, r.commit())
					isOpen = false
				case choice < 1992:
					r.seal()
					isOpen = true
				case choice < 1997:
					r.awaitQuiet()
					r.sweep()
				default:
					if random.IntN(2) == 0 {
						r.loseLocalDisk()
					}
					r.start(1 + random.IntN(5))
					isOpen = false
					r.checkAll()
				}
			}
			r.checkAll()
			if refetches := r.disks.refetches.Load(); refetches > 0 {
				t.Errorf("%d files were deleted while in use", refetches)
			}
		})
	}
}

func TestRescalesWithDeletesBringNothingBackAndDoubleNothing(t *testing.T) {
	for _, merges := range []bool{false, true} {
		t.Run(fmt.Sprint("merges ", merges), func(t *testing.T) {
			random := rand.New(rand.NewPCG(7, 7))
			r := newRig(t)
			if !merges {
				r.limits.fileBytes, r.memory = 1<<40, 0 // so that no file seems sparse, and tables are cut again and again
			}
			for _, tasks := range []int{2, 7, 3, 200, 1} {
				r.start(tasks)
				r.checkAll()
				for range 2000 {
					must(t, r.write(r.randomEntry(random)))
				}
				r.checkpoint()
				if merges {
					r.settle()
				}
				for range 300 {
					r.checkGet(randomKey(random))
				}
			}
		})
	}
}

// cutAt makes the given step of I/O half happen, and the run end there.
func (r *rig) cutAt(cut int64) (isCut func() bool) {
	var steps atomic.Int64
	cancel := r.cancel
	r.disks.setHook(func(context.Context, string, string) error {
		if steps.Add(1) < cut {
			return nil
		}
		cancel()
		return errors.New("the power is cut")
	})
	return func() bool { return steps.Load() >= cut }
}

func TestACutAtAnyWriteLeavesTheLastCheckpointAndThenNoOtherFile(t *testing.T) {
	work := func(r *rig) error {
		for round := range 5 {
			for n := range 120 {
				e := Entry{Key: keyOf("a", (round*50+n)%200), Value: fmt.Appendf(nil, "%-100d", round), Deleted: n%7 == round}
				if err := r.write(e); err != nil {
					return err
				}
				if n == 100 {
					r.seal()
				}
			}
			if err := r.commit(); err != nil {
				return err
			}
		}
		return nil
	}
	for cut := int64(1); ; cut++ {
		r := newRig(t)
		r.start(1)
		isCut := r.cutAt(cut)
		err := work(r)
		r.stop()
		if !isCut() {
			must(t, err)
			if cut < 15 {
				t.Fatalf("there were only %d steps to cut", cut)
			}
			return
		}
		r.disks.setHook(nil)
		r.sweep()
		if cut%2 == 0 {
			r.loseLocalDisk()
		}
		r.start(2)
		r.checkAll()
		r.settle()
		r.stop()
		r.checkOnlyNamedFiles()
	}
}

func (r *rig) checkOnlyNamedFiles() {
	r.t.Helper()
	want := map[string]int64{}
	for _, f := range r.committed.Files {
		want[f.Name] = f.Size
	}
	for _, dir := range []string{r.disks.local, r.disks.copies} {
		if got := r.list(dir); !maps.Equal(got, want) {
			r.t.Fatalf("%s has %v, want %v", dir, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}
