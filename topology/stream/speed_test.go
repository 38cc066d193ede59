package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
	"github.com/galestream/gale/worker"
)

type bid struct {
	Auction, Price int64
	At             time.Time
}

func bids(b *topology.Builder, n int) *stream.Stream[bid] {
	all := func(yield func(bid) bool) {
		for i := range int64(n) {
			if !yield(bid{Auction: i * 7919 % 1000, Price: i, At: time.UnixMilli(epoch.UnixMilli() + i/1000).UTC()}) {
				return
			}
		}
	}
	return stream.From(b, "bids", stream.Seq(all)).Timed(func(b bid) time.Time { return b.At }, 0, window.DropLate())
}

func byAuction(b *topology.Builder, n int) *stream.Keyed[int64, bid] {
	return stream.KeyBy(bids(b, n), func(b bid) int64 { return b.Auction })
}

// jobs each handle n records.
var jobs = map[string]func(b *topology.Builder, n int){
	"fused": func(b *topology.Builder, n int) {
		twice := stream.FlatMap(bids(b, n), func(b bid, emit func(bid)) error { emit(b); emit(b); return nil })
		stream.Map(twice.Filter(func(b bid) bool { return b.Price%2 == 0 }), func(b bid) int64 { return b.Price })
	},
	"folded": func(b *topology.Builder, n int) {
		stream.Count(byAuction(b, n), "count", window.Sliding(10*time.Second, 2*time.Second))
	},
	"shuffled": func(b *topology.Builder, n int) {
		stream.Aggregate(byAuction(b, n), "highest", stream.Running(), func(price *int64, b bid) { *price = max(*price, b.Price) }, nil)
	},
	"words": func(b *topology.Builder, n int) {
		var words []string
		for i := range 1000 {
			words = append(words, fmt.Sprint("word", i))
		}
		stream.Count(stream.KeyBy(bids(b, n), func(b bid) string { return words[b.Auction] }), "count", stream.Running())
	},
}

// runToEnd runs a job in local mode, outside galetest, which would record every operator's output.
func runToEnd(tb testing.TB, job func(b *topology.Builder, n int), n int) {
	tb.Helper()
	plan, err := (*program.Bound)(define(func(b *topology.Builder) { job(b, n) })).Plan()
	if err != nil {
		tb.Fatal(err)
	}
	local, err := worker.OpenLocal("test", plan, plan.Defaults, slog.New(slog.DiscardHandler), worker.LocalOptions{StateDir: tb.TempDir()})
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = local.Abort() }() // the job is over, or the test has failed
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	defer cancel()
	select {
	case <-local.Finished():
	case <-ctx.Done():
		tb.Fatal("the job has not ended")
	}
	if emitted := local.Stats()["bids"][0].Outputs[0]; emitted.Emitted != int64(n) {
		tb.Errorf("the source's figures are %+v, want %d records", emitted, n)
	}
}

func TestRecordsCostNoAllocations(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	const records = 600_000
	for _, name := range []string{"fused", "folded", "shuffled"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		runToEnd(t, jobs[name], records)
		runtime.ReadMemStats(&after)
		if each := float64(after.Mallocs-before.Mallocs) / records; each > 0.2 {
			t.Errorf("%s: %.2f allocations for each record, want only those of batches and checkpoints", name, each)
		}
	}
}

func BenchmarkJobs(b *testing.B) {
	for name, job := range jobs {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			runToEnd(b, job, b.N)
		})
	}
}

func TestBatchesAreUsedAgainAndNoRecordRefersToThem(t *testing.T) {
	type note struct {
		Key, Text string
		Bytes     []byte
	}
	const records, padding = 100_000, 400
	var wrong atomic.Int64
	job := func(b *topology.Builder, n int) {
		notes := stream.Map(bids(b, n), func(b bid) note {
			return note{Key: strconv.FormatInt(b.Auction, 10), Text: strconv.FormatInt(b.Auction, 16), Bytes: []byte{byte(b.Auction)}}
		})
		first := state.NewValue[note]("first")
		stream.Process(stream.KeyBy(notes, func(n note) string { return n.Key }), "keep", func(c *stream.Call[string, int], n note) error {
			if kept, isKept := first.Lookup(c.StateKey()); !isKept {
				first.Set(c.StateKey(), n)
			} else if kept.Key != c.Key() || kept.Text != n.Text || !bytes.Equal(kept.Bytes, n.Bytes) {
				wrong.Add(1)
			}
			return nil
		}, nil, first)
	}
	runToEnd(t, job, records)
	if wrong.Load() > 0 {
		t.Errorf("%d records differ from the first of their key", wrong.Load())
	}

	type wide struct{ Padding [padding]byte }
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	runToEnd(t, func(b *topology.Builder, n int) {
		all := stream.KeyBy(stream.Map(bids(b, n), func(bid) wide { return wide{} }), func(wide) bool { return true })
		stream.Aggregate(all, "count", stream.Running(), func(count *int64, _ wide) { *count++ }, nil)
	}, 5*records)
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / (5 * records); each > padding/2 {
		t.Errorf("a record of %d bytes allocates %d", padding, each)
	}
}
