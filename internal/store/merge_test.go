package store

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
)

func TestTheRadixSortAgreesWithComparing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, fewSlots + 1, 20_000} {
		var b buffer
		for range size {
			e := Entry{Key: randomKey(random)}
			if random.IntN(2) == 0 {
				e.Order, e.Hash = random.Uint64()>>random.IntN(65), random.Uint64()>>random.IntN(65)
			}
			b.add(&e)
		}
		if !slices.Equal(b.sort(b.slots), slices.SortedFunc(slices.Values(b.slots), b.compare)) {
			t.Errorf("%d slots are out of order", size)
		}
	}
}

func TestALongMergeFreesItsInputAsItGoesAndMayBeCutShort(t *testing.T) {
	const keys = 3000
	r := newRig(t)
	r.memory = 0 // so that each checkpoint is one layer
	r.start(1)
	r.fill(0, keys, "old")
	r.checkpoint()
	oldFiles := r.committed.Files
	r.fill(0, keys/2, "new")
	for n := keys / 2; n < keys; n += 3 {
		must(t, r.write(Entry{Key: keyOf("a", n), Deleted: true}))
	}

	// The merge of the two layers is held up once a step has been done.
	w := r.workers[0]
	var isHeld atomic.Bool
	r.disks.setHook(func(ctx context.Context, step, _ string) error {
		w.mu.Lock()
		hasFreed := w.files[oldFiles[0].Name] == nil
		w.mu.Unlock()
		if step == "create" && hasFreed {
			isHeld.Store(true)
			<-ctx.Done()
		}
		return ctx.Err()
	})
	r.checkpoint()
	eventually(t, "the merge has freed a file", isHeld.Load)
	r.checkAll()
	r.checkpoint()
	_, hasFirst := r.committed.File(oldFiles[0].Name)
	_, hasLast := r.committed.File(oldFiles[len(oldFiles)-1].Name)
	if hasFirst || !hasLast {
		t.Errorf("of the old files, the first is named: %t, and the last: %t", hasFirst, hasLast)
	}
	r.cancel()
	r.disks.setHook(nil)
	r.loseLocalDisk()
	r.start(3)
	r.checkAll()
	r.settle()
	r.checkAll()
	r.checkDiskUse("after the cut")
}

func TestAStateThatOnlyGrowsIsNotMergedWhole(t *testing.T) {
	for past, isMerged := range map[Past]bool{Absent: false, Unknown: true} {
		r := newRig(t)
		r.memory = 0
		r.start(1)
		for n := range 1500 {
			must(t, r.tasks[0].Put(&Entry{Key: keyOf("a", n), Value: make([]byte, 100)}, past))
			if n%500 == 499 {
				r.settle()
			}
		}
		if layers := len(r.tasks[0].stacks["a"].snapshot()); layers < 3 != isMerged {
			t.Errorf("with the past %d there are %d layers", past, layers)
		}
	}
}

func TestALittleDeletedDataLeavesTheDiskOnceTheStateIsIdle(t *testing.T) {
	r := newRoomyRig(t)
	r.start(1)
	for _, isDeleted := range []bool{false, true} {
		for n := range 10 {
			must(t, r.write(Entry{Key: keyOf("a", n), Value: make([]byte, 64<<10), Deleted: isDeleted}))
		}
		r.settle()
	}
	r.clock.Add(idleAfter.Milliseconds())
	r.settle()
	if len(r.committed.Files) > 0 {
		t.Errorf("%d bytes are left", r.committed.Bytes())
	}
}
