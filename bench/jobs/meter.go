package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/topology"
)

var started = time.Now()

func now() time.Duration { return time.Since(started) }

// A count has one writer, which like the peers' pays for no atomic instruction: the meter may read a stale number, but
// never a torn one. It is padded, to keep two off one cache line.
type count struct {
	n int64
	_ [120]byte
}

func (c *count) add()        { c.n++ }
func (c *count) load() int64 { return atomic.LoadInt64(&c.n) }

// A phase is what the runner asks for. A rate of 0 is unlimited, and -1 emits nothing.
type phase struct {
	number, rate int64
	start        time.Duration
	// Event number from is due at fromTime, in every process.
	from     int64
	fromTime time.Duration
}

// dueTime is for a phase that has a rate.
func (p *phase) dueTime(event int64) time.Duration {
	return p.fromTime + time.Duration(float64(event-p.from)*float64(time.Second)/float64(p.rate))
}

// A progress is how far one task of a source of events has got.
type progress struct {
	next    count
	settled atomic.Int64
}

// A meter is one process's side of the files that bench/meter.go describes.
type meter struct {
	emitted, acked, failed count
	firstMillis            atomic.Int64
	phase                  atomic.Pointer[phase]

	dir        string
	reported   string
	stop       context.CancelFunc
	exchanging sync.WaitGroup

	mu      sync.Mutex
	sinks   []*count
	sources []*progress
	results *workload.Digest
	latency *hdrhistogram.Histogram
}

type sharedMeter = *topology.Shared[*meter]

func shareMeter(dir string) sharedMeter {
	return topology.Share(func(ctx context.Context) (*meter, error) {
		m := &meter{dir: dir, latency: hdrhistogram.New(1, time.Minute.Microseconds(), 3)}
		m.phase.Store(new(phase))
		if err := m.exchange(); err != nil {
			return nil, err
		}
		ctx, m.stop = context.WithCancel(ctx) // ctx itself ends only once the meter has been closed
		m.exchanging.Go(func() { m.run(ctx) })
		return m, nil
	}, func(m *meter) error {
		m.stop()
		m.exchanging.Wait()
		return nil
	})
}

func (m *meter) run(ctx context.Context) {
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if err := m.exchange(); err != nil {
			slog.Error("the meter failed", "error", err)
		}
	}
}

func (m *meter) newSink() *count {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sinks = append(m.sinks, new(count))
	return m.sinks[len(m.sinks)-1]
}

// newSource also names the digest that the process's results go to.
func (m *meter) newSource(results *workload.Digest) *progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.results = results
	m.sources = append(m.sources, new(progress))
	return m.sources[len(m.sources)-1]
}

// arrived measures from when a tuple was due, so that a stalled spout cannot hide its stall.
func (m *meter) arrived(due time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if due >= m.phase.Load().start {
		_ = m.latency.RecordValue(min(now()-due, time.Minute).Microseconds()) // it is within the histogram's range
	}
}

func (m *meter) exchange() error {
	control, err := os.ReadFile(filepath.Join(m.dir, "control"))
	if err != nil {
		return err
	}
	asked := phase{start: now()}
	var fromNanos int64
	if _, err := fmt.Sscan(string(control), &asked.number, &asked.rate, &asked.from, &fromNanos); err != nil {
		return err
	}
	asked.fromTime = time.Unix(0, fromNanos).Sub(started)
	stem := filepath.Join(m.dir, fmt.Sprint(os.Getpid()))
	if asked.number != m.phase.Load().number && asked.rate < 0 {
		if err := os.WriteFile(stem+".digest", m.digest(), 0o600); err != nil {
			return err
		}
	}
	figures := m.figures(&asked)
	if figures == m.reported {
		return nil
	}
	m.reported = figures
	if err := os.WriteFile(stem+".draft", fmt.Appendln(nil, time.Now().UnixMilli(), figures), 0o600); err != nil {
		return err
	}
	return os.Rename(stem+".draft", stem+".meter")
}

func (m *meter) digest() (lines []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.results == nil {
		return nil
	}
	for stretch, sum := range m.results.Sums() {
		lines = fmt.Appendln(lines, stretch, sum.Rows, sum.Hash)
	}
	return lines
}

func (m *meter) figures(asked *phase) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if asked.number != m.phase.Load().number {
		m.phase.Store(asked)
		m.latency.Reset()
	}
	var seen int64
	for _, sink := range m.sinks {
		seen += sink.load()
	}
	figures := []any{asked.number, m.firstMillis.Load(), m.emitted.load(), m.acked.load(), m.failed.load(), seen}
	for _, percentile := range []float64{50, 99, 99.9, 99.99} {
		var micros int64
		if m.latency.TotalCount() > 0 {
			micros = m.latency.ValueAtPercentile(percentile)
		}
		figures = append(figures, micros)
	}
	for _, source := range m.sources {
		figures = append(figures, source.next.load(), source.settled.Load())
	}
	return fmt.Sprint(figures...)
}
