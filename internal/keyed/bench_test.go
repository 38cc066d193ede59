package keyed

import (
	"syscall"
	"testing"
	"time"
)

// processorTime includes the collector and the store's goroutines, and leaves out other processes.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// benchRounds reports the processor time for a record, in rounds that each use that many keys in turn, and then call end.
func benchRounds(b *testing.B, r *rig, keys int, record func(key Key, round int), end func(round int)) {
	all := make([]Key, keys)
	for k := range all {
		all[k] = r.key(k)
	}
	round := 0
	play := func() {
		for k, key := range all {
			record(key, round)
			if k%512 == 0 {
				r.work()
			}
		}
		end(round)
		round++
	}
	play()
	b.ReportAllocs()
	began := processorTime(b)
	for b.Loop() {
		play()
	}
	b.ReportMetric(float64(processorTime(b)-began)/float64(b.N*keys), "cpu-ns/record")
}

type tally struct {
	Count int64
	Data  []byte
}

const workerMemory = 768 << 20

func BenchmarkEditsOfHalfAMillionKeys(b *testing.B) {
	tallies := NewValue[tally]("tallies")
	count := func(key Key, _ int) { tallies.Edit(key).Count++ }
	b.Run("alone", func(b *testing.B) {
		benchRounds(b, newRig(b, workerMemory, tallies), 500_000, count, func(int) {})
	})
	b.Run("with checkpoints", func(b *testing.B) {
		r := newRig(b, workerMemory, tallies)
		benchRounds(b, r, 500_000, count, func(int) { r.checkpoint() })
	})
	b.Run("with checkpoints that need merges", func(b *testing.B) {
		r := newRig(b, workerMemory, tallies)
		benchRounds(b, r, 500_000, count, func(round int) {
			count(r.key(-1-round), round)
			r.checkpoint()
		})
	})
}

// BenchmarkWindows has windows of two rounds, with a checkpoint after each round.
func BenchmarkWindows(b *testing.B) {
	panes := NewMap[int64, int64]("panes")
	r := newRig(b, workerMemory, panes, theTimer)
	add := func(key Key, round int) {
		*panes.Edit(key, int64(round/2))++
		theTimer.Set(key, time.Unix(int64(round|1), 0))
	}
	benchRounds(b, r, 100_000, add, func(round int) {
		for {
			f, isDue, err := r.tasks[0].PopTimer(ByEventTime, time.Unix(int64(round), 0))
			if !isDue {
				r.check(err)
				break
			}
			key := NewKey(r.tasks[0], f.Hash, f.Key)
			for pane := range panes.All(key) {
				panes.Delete(key, pane)
			}
		}
		r.checkpoint()
	})
}

func BenchmarkChunksThatAreSoonDeleted(b *testing.B) {
	chunks := NewMap[int, []byte]("chunks")
	r := newRig(b, workerMemory, chunks)
	replace := func(key Key, round int) {
		chunks.Set(key, round, make([]byte, 64<<10))
		chunks.Delete(key, round-1)
	}
	benchRounds(b, r, 200, replace, func(int) { r.checkpoint() })
}

func BenchmarkStateOfFiveTimesTheCache(b *testing.B) {
	tallies := NewValue[tally]("tallies")
	r := newRig(b, 96<<20, tallies)
	rewrite := func(key Key, _ int) { tallies.Edit(key).Data = make([]byte, 1000) }
	benchRounds(b, r, 160_000, rewrite, func(int) { r.checkpoint() })
}
