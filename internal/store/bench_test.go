package store

import (
	"testing"

	"github.com/galestream/gale/internal/keyspace"
)

const benchKeys = 100_000

// benchEntries returns entries of eight bytes, as a count has.
func benchEntries(first int) []Entry {
	entries := make([]Entry, benchKeys)
	for i := range entries {
		entries[i] = Entry{Key: keyOf("a", first+i), Value: make([]byte, 8)}
	}
	return entries
}

// benchStack returns a worker that does nothing in the background, whose one stack has that many layers of different keys.
func benchStack(b *testing.B, layers int) (*Worker, *Task) {
	r := newRoomyRig(b)
	w := newWorker(b.Context(), Setup{Files: r.disks, Run: 1, Writer: 1, Memory: 1 << 30, Tasks: []TaskSetup{{ID: 1, Range: keyspace.RangeOf(0, 1)}}}, defaultLimits)
	b.Cleanup(w.Close)
	for layer := range layers {
		writeLayer(b, w, benchEntries(layer*benchKeys))
	}
	return w, w.Task(1)
}

func writeLayer(b *testing.B, w *Worker, entries []Entry) {
	must(b, w.Task(1).Write(entries))
	w.Task(1).Seal(1, 0, nil)
	must(b, w.flush(w.buffers(func(*layer) bool { return true })))
}

func benchGet(b *testing.B, first int, exists bool) {
	_, task := benchStack(b, 8)
	entries := benchEntries(first)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		_, found, err := task.Get(entries[i%benchKeys].Key)
		if err != nil || found != exists {
			b.Fatal(found, err)
		}
	}
}

func BenchmarkHitInTheOldestOfEightTables(b *testing.B) { benchGet(b, 0, true) }

func BenchmarkMissInEightTables(b *testing.B) { benchGet(b, 8*benchKeys, false) }

func reportPerEntry(b *testing.B, entries int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*entries), "ns/entry")
}

func BenchmarkWriteOnTheTask(b *testing.B) {
	w, task := benchStack(b, 0)
	entries := benchEntries(0)
	for b.Loop() {
		must(b, task.Write(entries))
		task.filling, w.stacks[0].filling = 0, nil
	}
	reportPerEntry(b, benchKeys)
}

func BenchmarkWriteSortAndFlush(b *testing.B) {
	w, _ := benchStack(b, 0)
	entries := benchEntries(0)
	for b.Loop() {
		writeLayer(b, w, entries)
	}
	reportPerEntry(b, benchKeys)
}

func BenchmarkMergeFourTables(b *testing.B) {
	w, _ := benchStack(b, 4)
	all := round{merges: []*merge{newMerge(w.stacks[0], w.stacks[0].snapshot(), true)}}
	for b.Loop() {
		written, err := w.writeRound(all)
		must(b, err)
		w.discard(written.files)
	}
	reportPerEntry(b, 4*benchKeys)
}
