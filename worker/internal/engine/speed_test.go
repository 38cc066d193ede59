package engine

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A loopSpout emits a number of tracked tuples, and closes done once all are acked.
type loopSpout struct {
	topology.BaseSpout
	fields       []string
	emit         func(out *topology.SpoutCollector, n int)
	count        int
	out          *topology.SpoutCollector
	emitted, end int
	done         chan struct{}
}

func (s *loopSpout) Outputs() []topology.Stream { return topology.Fields(s.fields...) }

func (s *loopSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *loopSpout) NextTuple(context.Context) error {
	if s.emitted < s.count {
		s.emit(s.out, s.emitted)
		s.emitted++
	}
	return nil
}

func (s *loopSpout) Ack(context.Context, any) {
	if s.end++; s.end == s.count {
		close(s.done)
	}
}

// pump runs s, as "source", until all its tuples are acked, and returns the allocations for each.
func pump(tb testing.TB, s *loopSpout, bolts func(*topology.Builder)) float64 {
	s.done = make(chan struct{})
	r := newRig(tb, func(b *topology.Builder) {
		b.Spout("source", func() topology.Spout { return s })
		bolts(b)
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.startAll()
	select {
	case <-s.done:
	case <-time.After(5 * time.Minute):
		tb.Fatalf("not all were acked; the spout has %+v", r.statsOf("source"))
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / float64(s.count)
}

// scalars sends every kind of scalar through each kind of collector, a named stream and a direct one.
func scalars(tb testing.TB, count, workers int) float64 {
	fields := []string{"int", "float", "string", "bytes", "bool", "time", "small"}
	payload, now := []byte("some bytes"), time.Now()
	spout := &loopSpout{count: count, fields: fields, emit: func(out *topology.SpoutCollector, n int) {
		out.Stream("default").EmitTracked(&payload, n, float64(n), string(payload[:n%10]), payload, n%2 == 0, now.Add(time.Duration(n)), uint16(n))
	}}
	return pump(tb, spout, func(b *topology.Builder) {
		b.Workers(workers)
		b.Bolt("a", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
			out.Emit(in, in.Int(0))
			out.EmitAnchored([]*topology.Tuple{in, in}, in.String(2))
			out.Ack(in)
		})).FieldsGrouping("source", "string", "time")
		b.BasicBolt("b", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
			out.Stream("direct").To(3).Emit(float64(in.SourceTask()))
		})).ShuffleGrouping("a").Emits(topology.Stream{ID: "direct", Fields: []string{"n"}, Direct: true})
		b.BasicBolt("c", basic(drop)).DirectGrouping("b").OnStream("direct")
	})
}

// One allocation in any emit, read or ack would add 1 to every try. Batches allocate too, and their number depends on
// how the machine schedules the tasks, so the best try counts.
func TestScalarTuplesDoNotAllocate(t *testing.T) {
	testenv.SkipVolumeIfShort(t)
	for workers := 1; workers <= 2; workers++ {
		fewest := math.Inf(1)
		for try := 0; try < 5 && fewest >= 1; try++ {
			fewest = min(fewest, scalars(t, 100_000, workers))
		}
		if fewest >= 1 {
			t.Errorf("with %d workers, each tree of five tuples allocates %.2f times", workers, fewest)
		}
	}
}

func BenchmarkScalars(b *testing.B) {
	b.ReportAllocs()
	b.ReportMetric(scalars(b, b.N, 1)/5, "allocs/tuple")
}

// zipfLines returns lines of ten words from a vocabulary of 10,000.
func zipfLines() []string {
	random := rand.New(rand.NewPCG(1, 1))
	letters := func() string {
		word := make([]byte, 3+random.IntN(7))
		for i := range word {
			word[i] = byte('a' + random.IntN(26))
		}
		return string(word)
	}
	vocabulary := make([]string, 10_000)
	for i := range vocabulary {
		vocabulary[i] = letters()
	}
	zipf, lines := rand.NewZipf(random, 1.001, 1, uint64(len(vocabulary)-1)), make([]string, 5000)
	for i := range lines {
		words := make([]string, 10)
		for j := range words {
			words[j] = vocabulary[zipf.Uint64()]
		}
		lines[i] = strings.Join(words, " ")
	}
	return lines
}

// benchmarkLines sends b.N lines through spout → first ×2 → second ×2, in one worker and in two.
func benchmarkLines(b *testing.B, lines []string, bolts func(*topology.Builder)) {
	budget.SizeHeap(nil)
	for workers, name := range []string{"OneWorker", "TwoWorkers"} {
		b.Run(name, func(b *testing.B) {
			pump(b, &loopSpout{count: b.N, fields: []string{"line"}, emit: func(out *topology.SpoutCollector, n int) {
				line := &lines[n%len(lines)]
				out.EmitTracked(line, *line)
			}}, func(builder *topology.Builder) { builder.Workers(workers + 1); bolts(builder) })
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "lines/s")
		})
	}
}

func BenchmarkWordCount(b *testing.B) {
	benchmarkLines(b, zipfLines(), func(builder *topology.Builder) {
		builder.BasicBolt("split", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
			for word := range strings.SplitSeq(in.String(0), " ") {
				out.Emit(word)
			}
		})).Parallelism(2).ShuffleGrouping("source")
		builder.BasicBolt("count", func() topology.BasicBolt {
			counts := map[string]*int{}
			return topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				cell := counts[in.String(0)]
				if cell == nil {
					cell = new(int)
					counts[in.String(0)] = cell
				}
				*cell++
				return nil
			})()
		}).Parallelism(2).FieldsGrouping("split", "n")
	})
}

// BenchmarkBareLoop is the word count's own work, on one core with no engine.
func BenchmarkBareLoop(b *testing.B) {
	lines, counts := zipfLines(), map[string]*int{}
	for n := 0; b.Loop(); n++ {
		for word := range strings.SplitSeq(lines[n%len(lines)], " ") {
			cell := counts[word]
			if cell == nil {
				cell = new(int)
				counts[word] = cell
			}
			*cell++
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "lines/s")
}

func BenchmarkRelay(b *testing.B) {
	benchmarkLines(b, []string{strings.Repeat("x", 100)}, func(builder *topology.Builder) {
		builder.BasicBolt("relay", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
			out.Emit(in.String(0))
		})).Parallelism(2).ShuffleGrouping("source")
		builder.BasicBolt("drop", basic(drop)).Parallelism(2).ShuffleGrouping("relay")
	})
}
