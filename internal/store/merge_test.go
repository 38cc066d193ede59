package store

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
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

// BenchmarkBytesWritten has the proportions of 5 GB in a worker of 768 MB, which is written once and then twice again.
func BenchmarkBytesWritten(b *testing.B) {
	const keys, valueBytes = 10_000, 1000
	for b.Loop() {
		r := newRig(b)
		r.limits.fileBytes, r.limits.openFiles, r.memory = 128<<10, 256, 192<<10
		var written atomic.Int64
		r.disks.setHook(func(_ context.Context, step, name string) error {
			if step != "keep" {
				return nil
			}
			info, err := os.Stat(filepath.Join(r.disks.local, name))
			if err == nil {
				written.Add(info.Size())
			}
			return err
		})
		r.start(2)
		var depth, depths, peak int64
		for n := range 3 * keys {
			e, past := Entry{Key: keyOf("a", n%keys), Value: make([]byte, valueBytes)}, Unknown
			if n < keys {
				past = Absent
			}
			must(b, r.owner(e.Key).Put(&e, past))
			if n%200 == 0 {
				r.checkpoint()
				r.awaitQuiet()
				depth += int64(r.tasks[0].stacks["a"].depth())
				depths++
				peak = max(peak, r.committed.Bytes())
			}
		}
		b.ReportMetric(float64(written.Load())/(3*keys*valueBytes), "copied/put")
		b.ReportMetric(float64(peak)/(keys*valueBytes), "peak/live")
		b.ReportMetric(float64(depth)/float64(depths), "layers")
	}
}
