package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

// newRoomyRig has the real limits, under which a small test writes only at checkpoints.
func newRoomyRig(t testing.TB) *rig {
	r := newRig(t)
	r.memory, r.limits.fileBytes, r.limits.openFiles = 0, defaultLimits.fileBytes, defaultLimits.openFiles
	return r
}

func TestAWorkerWritesOneFileForACheckpointAndNoneIfNothingChanged(t *testing.T) {
	r := newRoomyRig(t)
	r.start(6)
	r.fill(0, 100, "x")
	r.checkpoint()
	r.checkpoint()
	if files, tables := len(r.list(r.disks.local)), len(r.committed.Components[component].Tables["a"]); files != 2 || tables != 6 {
		t.Errorf("two workers with six tasks wrote %d files with %d tables", files, tables)
	}
}

func TestOpenReadsNoFile(t *testing.T) {
	r := newRoomyRig(t)
	r.start(1)
	r.fill(0, 100, "x")
	r.checkpoint()
	r.start(1)
	if w := r.workers[0]; len(w.handles.opened) > 0 || w.cache.Bytes() > 0 {
		t.Error("Open has read a file")
	}
	r.checkAll()
}

func TestNoUncommittedWriteSurvivesEvenIfItWasWrittenAndMerged(t *testing.T) {
	r := newRig(t)
	r.start(1)
	r.fill(0, 300, "committed")
	r.seal()
	for round := range 8 {
		r.fill(0, 400, fmt.Sprint("too late ", round))
	}
	must(t, r.write(Entry{Key: keyOf("a", 0), Deleted: true}))
	r.awaitQuiet()
	if len(r.list(r.disks.copies)) == 0 {
		t.Fatal("nothing was merged before the checkpoint was collected")
	}
	must(t, r.commit())
	r.checkAll()
	r.start(1)
	r.checkAll()
}

func TestAMergeThatIsStillBeingCopiedNeitherDelaysNorJoinsACheckpoint(t *testing.T) {
	for _, isKilled := range []bool{false, true} {
		t.Run(fmt.Sprint("killed ", isKilled), func(t *testing.T) {
			r := newRoomyRig(t)
			r.start(1)
			merged := manifest.FileName(1, 1, tier+1)
			copying, release := make(chan struct{}), make(chan struct{})
			r.disks.setHook(func(ctx context.Context, step, name string) error {
				if step != "keep" || name != merged {
					return nil
				}
				close(copying)
				select {
				case <-release:
				case <-ctx.Done():
				}
				return ctx.Err()
			})
			for round := range tier + 2 {
				if round == tier {
					<-copying
				}
				r.fill(round*10, round*10+30, fmt.Sprint(round))
				r.checkpoint()
			}
			if _, named := r.committed.File(merged); named {
				t.Fatal("a file was named before it was copied")
			}
			if _, exists := r.list(r.disks.local)[merged]; !exists {
				t.Fatal("the sweep took the output of a merge that was under way")
			}
			if isKilled {
				r.start(1)
			} else {
				close(release)
				eventually(t, "a checkpoint is asked for", func() bool { return r.asked.Load() > 0 })
			}
			r.settle()
			if _, named := r.committed.File(merged); named == isKilled {
				t.Errorf("the merged file is named: %t", named)
			}
			r.checkAll()
			r.checkOnlyNamedFiles()
		})
	}
}

func TestASavepointStaysWholeWhileItsRestoreRunsOn(t *testing.T) {
	r := newRig(t)
	r.start(2)
	r.fill(0, 500, "saved")
	r.checkpoint()
	savepoint, saved := r.committed, r.wasCommitted
	r.pinned = append(r.pinned, savepoint)
	r.start(3)
	for round := range 3 {
		r.fill(0, 600, fmt.Sprint(round))
		r.settle()
	}
	r.checkStored(savepoint, saved)
	r.checkStored(r.committed, r.live)
	r.committed, r.wasCommitted = savepoint, saved
	r.start(2)
	r.checkAll()
}

func TestAScanGoesOnWhenItsFilesAreMergedAndSwept(t *testing.T) {
	r := newRig(t)
	r.start(1)
	r.fill(0, 1000, "x")
	r.settle()
	from := Key{State: "a"}
	disturbed := func(yield func(Entry, error) bool) {
		seen := 0
		for e, err := range r.tasks[0].Scan(from) {
			if seen%400 == 10 {
				r.fill(0, 1000, "x")
				r.settle()
			}
			seen++
			yield(e, err)
		}
	}
	r.expect(disturbed, maps.Clone(r.live), from, func(Entry) bool { return true })
}

func TestADroppedStateDoesNotReturnWhenItIsDeclaredAgain(t *testing.T) {
	r := newRig(t)
	declared := r.states
	r.start(2)
	r.fill(0, 100, "x")
	retry := Entry{Key: keyOf("undeclared", 1), Value: []byte("tuple")}
	must(t, r.write(retry))
	r.checkpoint()
	r.states = declared[1:]
	r.start(2)
	r.checkpoint()
	r.states, r.wasCommitted = declared, model{textOf(retry.Key): retry}
	r.start(2)
	r.checkAll()
	r.checkGet(retry.Key)
}

func TestAWriteOutsideTheTasksRangeIsRefused(t *testing.T) {
	r := newRig(t)
	r.start(2)
	if err := r.tasks[1].Write([]Entry{{Key: Key{State: "a"}}}); err == nil {
		t.Error("the second of two tasks wrote under hash 0")
	}
}

func TestANameThatJSONWouldChangeIsRefused(t *testing.T) {
	r := newRig(t)
	r.start(1)
	r.tasks[0].Seal(1, 0, manifest.ValueChanges{"offsets": {"\xff": {1}}})
	if err := r.commit(); err == nil || !strings.Contains(err.Error(), "UTF-8") {
		t.Errorf("got %v", err)
	}
}

func (r *rig) checkDiskUse(when string) {
	r.t.Helper()
	var live, used int64
	for _, e := range r.live {
		if !r.hasExpired(e) {
			live += int64(len(table.Append(nil, &e)))
		}
	}
	for name, size := range r.list(r.disks.local) {
		used += size
		if size > r.limits.fileBytes {
			r.t.Errorf("%s has %d bytes, and the limit is %d", name, size, r.limits.fileBytes)
		}
	}
	if slack := r.limits.fileBytes * int64(len(r.workers)); used > 3*live+slack {
		r.t.Fatalf("%s, %d bytes of files hold %d of state", when, used, live)
	}
}

func TestDiskUseStaysUnderThreeTimesTheLiveState(t *testing.T) {
	const keys = 3000
	random := rand.New(rand.NewPCG(1, 1))
	r := newRig(t)
	r.start(4)
	r.fill(0, keys, "first")
	for range 30 {
		first := random.IntN(keys - 500)
		r.fill(first, first+500, "again")
		r.checkpoint()
		r.awaitQuiet() // so the merges' inputs and outputs are both there
		r.checkDiskUse("during overwrites")
	}
	r.start(9)
	r.settle()
	r.checkDiskUse("after a rescale")

	for n := 100; n < keys; n++ {
		must(t, r.write(Entry{Key: keyOf("a", n), Deleted: true}))
	}
	r.settle()
	r.checkDiskUse("after deletes")

	for n := 50; n < keys; n++ {
		must(t, r.write(Entry{Key: keyOf("a", n), Value: make([]byte, 100), Expires: r.clock.Load() + 1 + int64(n)}))
	}
	r.settle()
	r.clock.Add(keys + 1)
	r.settle()
	r.checkDiskUse("after expiry")
	r.checkAll()
}

func TestAnIdleTasksTableDoesNotPinALargeFile(t *testing.T) {
	r := newRoomyRig(t)
	r.limits.fileBytes = 1 << 20
	r.start(3) // the first and the last share a worker
	must(t, r.write(Entry{Key: Key{State: "a"}, Value: []byte("idle")}))
	busy := Key{State: "a", Hash: 1<<64 - 1}
	must(t, r.write(Entry{Key: busy, Value: make([]byte, 900<<10)}))
	r.checkpoint()
	if len(r.committed.Files) != 1 {
		t.Fatalf("the tasks do not share a file: %v", r.committed.Files)
	}
	must(t, r.write(Entry{Key: busy, Deleted: true}))
	r.settle()
	if size := r.committed.Bytes(); size > 1000 {
		t.Errorf("one small entry keeps %d bytes", size)
	}
	r.checkAll()
}

func TestOpenFilesAndTheCacheAreBounded(t *testing.T) {
	r := newRig(t)
	r.memory, r.limits.openFiles = 12<<10, 2
	r.start(1)
	r.fill(0, 3000, "x")
	r.settle()
	for n := range 3000 {
		r.checkGet(keyOf("a", n))
	}
	w := r.workers[0]
	if files, open := len(r.committed.Files), len(w.handles.opened); files < 10 || open > 2 {
		t.Errorf("%d of %d files are open", open, files)
	}
	if cached := w.cache.Bytes(); cached == 0 || cached > r.memory/3 {
		t.Errorf("the cache has %d bytes", cached)
	}
}

func TestAFullDiskHoldsUpCheckpointsAndWritersUntilThereIsRoom(t *testing.T) {
	for _, failing := range []string{"create", "write", "keep"} {
		t.Run(failing, func(t *testing.T) {
			r := newRig(t)
			r.start(1)
			w := r.workers[0]
			r.disks.setHook(func(_ context.Context, step, _ string) error {
				if step == failing {
					return syscall.ENOSPC
				}
				return nil
			})
			r.fill(0, 10, "x")
			r.seal()
			collected := make(chan error, 1)
			go func() {
				_, err := w.Collect(r.ctx, 1)
				collected <- err
			}()
			eventually(t, "the problem is named", func() bool { return strings.Contains(w.Problem(), syscall.ENOSPC.Error()) })

			written := make(chan error, 1)
			go func() {
				var err error
				for n := 0; n < 15000 && err == nil; n++ {
					err = r.write(Entry{Key: keyOf("a", n), Value: make([]byte, 100)})
				}
				written <- err
			}()
			eventually(t, "the writer must wait", func() bool {
				w.mu.Lock()
				defer w.mu.Unlock()
				return r.tasks[0].mustWait()
			})
			if len(collected) > 0 || len(written) > 0 {
				t.Fatal("a checkpoint or all the writes got past a full disk")
			}
			r.disks.setHook(nil)
			must(t, <-collected)
			must(t, <-written)
			eventually(t, "the problem is over", func() bool { return w.Problem() == "" })
			r.checkAll()
		})
	}
}

func TestAFileWhoseSyncHasFailedJoinsNoCheckpoint(t *testing.T) {
	r := newRig(t)
	r.start(1)
	var hasFailed atomic.Bool
	r.disks.setHook(func(_ context.Context, step, _ string) error {
		if step == "keep" && !hasFailed.Swap(true) {
			return manifest.ErrUnsynced
		}
		return nil
	})
	r.fill(0, 10, "x")
	r.seal()
	if err := r.commit(); !errors.Is(err, manifest.ErrUnsynced) {
		t.Errorf("got %v, want %v", err, manifest.ErrUnsynced)
	}
}

func TestAWriterWaitsForTheMergeThatFreesTheDisk(t *testing.T) {
	const keys = 3000
	r := newRig(t)
	r.start(1)
	r.fill(0, keys, "x")
	r.settle()
	w, before := r.workers[0], r.committed.Bytes()
	isPaced := func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.pace.rounds > 0
	}
	r.disks.setHook(func(_ context.Context, step, _ string) error {
		if step == "keep" && isPaced() {
			return errors.New("the other host is slow")
		}
		return nil
	})
	written := make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < 3*keys && err == nil; n++ {
			err = r.write(Entry{Key: keyOf("a", n%keys), Value: make([]byte, 100)})
			for n%100 == 0 && !isPaced() && !isQuiet(w) { // so that the merge begins on time, however busy the machine is
				time.Sleep(100 * time.Microsecond)
			}
		}
		written <- err
	}()
	eventually(t, "the writer must wait", func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.isOutrun() && len(w.problems) > 0
	})
	var used int64
	for _, size := range r.list(r.disks.local) {
		used += size
	}
	if len(written) > 0 || used > 3*before+4*r.limits.fileBytes {
		t.Errorf("the files have grown from %d to %d bytes", before, used)
	}
	r.disks.setHook(nil)
	must(t, <-written)
	r.checkAll()
}

func TestTheEndOfTheRunFreesAWriterThatWaits(t *testing.T) {
	r := newRig(t)
	r.start(1)
	var attempts atomic.Int64
	r.disks.setHook(func(context.Context, string, string) error {
		if attempts.Add(1) == 5 {
			r.cancel()
		}
		return syscall.ENOSPC
	})
	for n := range 1000 {
		err := r.write(Entry{Key: keyOf("a", n), Value: make([]byte, 100)})
		if errors.Is(err, context.Canceled) {
			return
		}
		must(t, err)
	}
	t.Error("more was written than fits in memory")
}

var damages = map[string]func(path string) error{
	"changed": func(path string) error {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		data[20]++
		return os.WriteFile(path, data, 0o600)
	},
	"cut":     func(path string) error { return os.Truncate(path, 100) },
	"deleted": os.Remove,
}

func TestADamagedFileIsFetchedAgainOnce(t *testing.T) {
	for name, damage := range damages {
		for _, copyToo := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", its copy too ", copyToo), func(t *testing.T) {
				r := newRoomyRig(t)
				r.start(1)
				r.fill(0, 200, "x")
				r.checkpoint()
				file := r.committed.Files[0].Name
				must(t, damage(filepath.Join(r.disks.local, file)))
				if copyToo {
					must(t, damage(filepath.Join(r.disks.copies, file)))
					r.expectScanToName(r.tasks[0].Scan, file)
					r.expectScanToName(r.tasks[0].Scan, file)
					r.expectScanToName(r.reader(r.committed).Scan, file)
				} else {
					r.checkAll()
				}
				if refetches := r.disks.refetches.Load(); refetches != 1 {
					t.Errorf("it was fetched %d times", refetches)
				}
			})
		}
	}
}

func TestDamageThatAMergeFindsFailsTheNextCheckpoint(t *testing.T) {
	r := newRoomyRig(t)
	r.start(1)
	r.fill(0, 20, "x")
	r.checkpoint()
	file := r.committed.Files[0].Name
	must(t, damages["changed"](filepath.Join(r.disks.local, file)))
	must(t, damages["changed"](filepath.Join(r.disks.copies, file)))
	var err error
	for round := 1; round < tier && err == nil; round++ {
		r.fill(0, 20, "y")
		r.seal()
		err = r.commit()
	}
	eventually(t, "a checkpoint is asked for", func() bool { return r.asked.Load() > 0 })
	r.seal()
	if err := r.commit(); !errors.Is(err, table.ErrDamaged) || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
}

func (r *rig) expectScanToName(scan func(Key) iter.Seq2[Entry, error], file string) {
	r.t.Helper()
	for e, err := range scan(Key{State: "a"}) {
		if err == nil || !strings.Contains(err.Error(), file) {
			r.t.Fatalf("got %s, %v; want an error that names %s", describe(e), err, file)
		}
		return
	}
	r.t.Fatal("a damaged file seems empty")
}
