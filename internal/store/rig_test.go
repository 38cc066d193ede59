package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, isSo func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !isSo(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A hook is called before a step of I/O, which fails with its error. The steps are "create", "write" and "keep".
type hook func(ctx context.Context, step, name string) error

// disks are a local folder, and another that has the copies.
type disks struct {
	local, copies string
	hook          atomic.Pointer[hook]
	refetches     atomic.Int64
}

func (d *disks) setHook(h hook) { d.hook.Store(&h) }

func (d *disks) step(ctx context.Context, step, name string) error {
	if h := d.hook.Load(); h != nil && *h != nil {
		return (*h)(ctx, step, name)
	}
	return nil
}

func (d *disks) Dir() string { return d.local }

func (d *disks) Keep(ctx context.Context, name string) (manifest.File, error) {
	data, err := os.ReadFile(filepath.Join(d.local, name))
	if err != nil {
		return manifest.File{}, err
	}
	if err := d.step(ctx, "keep", name); err != nil {
		_ = os.WriteFile(filepath.Join(d.copies, name), data[:len(data)/2], 0o600)
		return manifest.File{}, err
	}
	f := manifest.File{Name: name, Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
	return f, os.WriteFile(filepath.Join(d.copies, name), data, 0o600)
}

func (d *disks) Fetch(_ context.Context, f manifest.File) error {
	if info, err := os.Stat(filepath.Join(d.local, f.Name)); err == nil && info.Size() == f.Size {
		return nil
	}
	return d.download(f)
}

func (d *disks) Refetch(_ context.Context, f manifest.File) error {
	d.refetches.Add(1)
	return d.download(f)
}

func (d *disks) download(f manifest.File) error {
	data, err := os.ReadFile(filepath.Join(d.copies, f.Name))
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(d.local, "download")
	if err != nil {
		return err
	}
	defer temporary.Close()
	if _, err := temporary.Write(data); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), filepath.Join(d.local, f.Name))
}

// A hookedFile writes half of what a failed write was given.
type hookedFile struct {
	writable
	fail func() error
}

func (f hookedFile) Write(data []byte) (int, error) {
	if err := f.fail(); err != nil {
		n, _ := f.writable.Write(data[:len(data)/2])
		return n, err
	}
	return f.writable.Write(data)
}

// A model is what a state should hold: by a key's text, its entry.
type model map[string]Entry

func textOf(k Key) string {
	return fmt.Sprintf("%s/%d/%x/%s/%s", k.State, k.Order, k.Hash, k.Key, k.Subkey)
}

func keyOf(state string, n int) Key {
	key := fmt.Appendf(nil, "key%d", n)
	return Key{State: state, Hash: xxh3.Hash(key), Key: key}
}

// A rig plays the coordinator and the supervisors for one component, on up to two workers, and keeps a model beside them.
type rig struct {
	t      testing.TB
	disks  *disks
	limits limits
	memory int64
	states []graph.State
	clock  atomic.Int64
	asked  atomic.Int64 // calls of Changed

	ctx     context.Context
	cancel  context.CancelFunc
	run     int64
	workers []*Worker
	tasks   []*Task

	committed                  *manifest.Manifest
	pinned                     []*manifest.Manifest
	live, sealed, wasCommitted model
}

const component = "count"

func newRig(t testing.TB) *rig {
	r := &rig{
		t: t, disks: &disks{local: t.TempDir(), copies: t.TempDir()}, memory: 96 << 10, wasCommitted: model{},
		states: []graph.State{{Name: "a", Kind: graph.MapState}, {Name: "b", Kind: graph.ClockTimerState}},
	}
	r.clock.Store(1000)
	r.limits = limits{fileBytes: 32 << 10, openFiles: 6, retry: time.Millisecond, create: r.create}
	t.Cleanup(r.stop)
	return r
}

func (r *rig) create(path string) (writable, error) {
	name := filepath.Base(path)
	if err := r.disks.step(r.ctx, "create", name); err != nil {
		return nil, err
	}
	f, err := createFile(path)
	return hookedFile{f, func() error { return r.disks.step(r.ctx, "write", name) }}, err
}

func (r *rig) stop() {
	for _, w := range r.workers {
		w.Close()
	}
	if r.cancel != nil {
		r.cancel()
	}
	r.workers = nil
}

// start begins a run from the committed checkpoint, after crashing the one before.
func (r *rig) start(tasks int) {
	r.t.Helper()
	r.stop()
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.run++
	r.live, r.tasks = maps.Clone(r.wasCommitted), make([]*Task, tasks)
	for writer := 1; writer <= min(tasks, 2); writer++ {
		s := Setup{
			Files: r.disks, Run: r.run, Writer: writer, Restored: r.committed, Memory: r.memory,
			Now: func() time.Time { return time.UnixMilli(r.clock.Load()) }, Changed: func() { r.asked.Add(1) },
		}
		for id := writer; id <= tasks; id += 2 {
			s.Tasks = append(s.Tasks, TaskSetup{ID: id, Component: component, Range: keyspace.RangeOf(id-1, tasks), States: r.states})
		}
		w, err := open(r.ctx, s, r.limits)
		must(r.t, err)
		r.workers = append(r.workers, w)
		for _, task := range s.Tasks {
			r.tasks[task.ID-1] = w.Task(task.ID)
		}
	}
}

func (r *rig) owner(k Key) *Task { return r.tasks[keyspace.Owner(k.Hash, len(r.tasks))] }

func (r *rig) write(e Entry) error {
	if e.Deleted {
		delete(r.live, textOf(e.Key))
	} else {
		r.live[textOf(e.Key)] = e
	}
	return r.owner(e.Key).Write([]Entry{e})
}

// fill gives the keys from first up to end a value of 100 bytes.
func (r *rig) fill(first, end int, value string) {
	r.t.Helper()
	for n := first; n < end; n++ {
		must(r.t, r.write(Entry{Key: keyOf("a", n), Value: fmt.Appendf(nil, "%-100s", value)}))
	}
}

func (r *rig) next() int64 {
	if r.committed == nil {
		return 1
	}
	return r.committed.Number + 1
}

func (r *rig) seal() {
	for _, task := range r.tasks {
		task.Seal(r.next(), 0, nil)
	}
	r.sealed = maps.Clone(r.live)
}

// commit collects what has been sealed, passing all through its stored form, and sweeps.
func (r *rig) commit() error {
	parts := make([]manifest.Part, len(r.workers))
	for i, w := range r.workers {
		part, err := w.Collect(r.ctx, r.next())
		if err != nil {
			return err
		}
		sent, err := json.Marshal(part)
		must(r.t, err)
		must(r.t, json.Unmarshal(sent, &parts[i]))
	}
	header := manifest.Header{Run: r.run, Number: r.next(), States: map[string][]graph.State{component: r.states}}
	m, err := manifest.Combine(r.committed, header, parts)
	must(r.t, err)
	stored, err := m.Encode()
	must(r.t, err)
	r.committed, err = manifest.Decode(stored)
	must(r.t, err)
	r.wasCommitted = r.sealed
	for _, w := range r.workers {
		w.Committed(m.Number)
	}
	r.sweep()
	return nil
}

func (r *rig) checkpoint() {
	r.t.Helper()
	r.seal()
	must(r.t, r.commit())
}

func (r *rig) sweep() {
	for _, dir := range []string{r.disks.local, r.disks.copies} {
		for name := range r.list(dir) {
			if manifest.IsGarbage(name, r.committed, r.pinned) {
				_ = os.Remove(filepath.Join(dir, name)) // the worker may have been quicker
			}
		}
	}
}

// list returns the sizes of a folder's files, by name.
func (r *rig) list(dir string) map[string]int64 {
	entries, err := os.ReadDir(dir)
	must(r.t, err)
	sizes := map[string]int64{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes
}

// loseLocalDisk stops the run, and leaves only the copies.
func (r *rig) loseLocalDisk() {
	r.stop()
	for name := range r.list(r.disks.local) {
		must(r.t, os.Remove(filepath.Join(r.disks.local, name)))
	}
}

// isQuiet reports whether w neither writes nor merges, and has no reason to.
func isQuiet(w *Worker) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.files {
		if f.pieces == 0 {
			return false
		}
	}
	for _, s := range w.stacks {
		if slices.ContainsFunc(s.snapshot(), func(l *layer) bool { return l.merging }) {
			return false
		}
	}
	return len(w.dueFlushes()) == 0 && len(w.planRound().merges) == 0
}

func (r *rig) awaitQuiet() {
	r.t.Helper()
	for _, w := range r.workers {
		w.wake() // as watchTime would
		eventually(r.t, "the merges end", func() bool { return isQuiet(w) })
	}
}

// settle takes checkpoints until one has the same files as the one before.
func (r *rig) settle() {
	r.t.Helper()
	r.checkpoint()
	for range 50 {
		before := r.committed.Files
		r.awaitQuiet()
		r.checkpoint()
		if slices.EqualFunc(before, r.committed.Files, func(a, b manifest.File) bool { return a.Name == b.Name }) {
			return
		}
	}
	r.t.Fatal("an idle store goes on merging")
}

func describe(e Entry) string { return fmt.Sprintf("%s=%q,%d", textOf(e.Key), e.Value, e.Expires) }

func (r *rig) hasExpired(e Entry) bool { return e.Expires != 0 && e.Expires <= r.clock.Load() }

// expect compares a scan with the entries of a model from a key on that isWanted accepts.
func (r *rig) expect(scan iter.Seq2[Entry, error], m model, from Key, isWanted func(Entry) bool) {
	r.t.Helper()
	var want []Entry
	for _, e := range m {
		if e.State == from.State && isWanted(e) && table.Compare(&e.Key, &from) >= 0 && !r.hasExpired(e) {
			want = append(want, e)
		}
	}
	slices.SortFunc(want, func(a, b Entry) int { return table.Compare(&a.Key, &b.Key) })
	for got, err := range scan {
		must(r.t, err)
		if len(want) == 0 {
			r.t.Fatalf("a scan has %s too", describe(got))
		}
		if describe(got) != describe(want[0]) {
			r.t.Fatalf("a scan has %s, want %s", describe(got), describe(want[0]))
		}
		want = want[1:]
	}
	if len(want) > 0 {
		r.t.Fatalf("a scan lacks %d entries from %s on", len(want), describe(want[0]))
	}
}

func (r *rig) checkGet(k Key) {
	r.t.Helper()
	got, found, err := r.owner(k).Get(k)
	must(r.t, err)
	want, exists := r.live[textOf(k)]
	exists = exists && !r.hasExpired(want)
	if found != exists || found && describe(got) != describe(want) {
		r.t.Fatalf("Get(%s) = %s, %t; want %s, %t", textOf(k), describe(got), found, describe(want), exists)
	}
}

// checkAll compares every task's whole state with the model.
func (r *rig) checkAll() {
	r.t.Helper()
	shares := map[*Task]model{}
	for _, task := range r.tasks {
		shares[task] = model{}
	}
	for text, e := range r.live {
		shares[r.owner(e.Key)][text] = e
	}
	for task, share := range shares {
		for _, state := range r.states {
			from := Key{State: state.Name}
			r.expect(task.Scan(from), share, from, func(Entry) bool { return true })
		}
	}
}

// reader reads a checkpoint from the copies.
func (r *rig) reader(m *manifest.Manifest) *Reader { return readerOf(r.t, m, r.disks.copies) }

func readerOf(t testing.TB, m *manifest.Manifest, dir string) *Reader {
	return NewReader(m, component, func(f manifest.File) (io.ReaderAt, error) {
		opened, err := os.Open(filepath.Join(dir, f.Name))
		if err == nil {
			t.Cleanup(func() { _ = opened.Close() })
		}
		return opened, err
	})
}

// checkStored compares a checkpoint's state "a", in which nothing may expire, with a model.
func (r *rig) checkStored(m *manifest.Manifest, want model) {
	r.t.Helper()
	from := Key{State: "a"}
	r.expect(r.reader(m).Scan(from), want, from, func(Entry) bool { return true })
}
