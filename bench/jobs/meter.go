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
	if _, err := fmt.Sscan(string(control), &asked.number, &asked.rate); err != nil {
		return err
	}
	figures := m.figures(&asked)
	if figures == m.reported {
		return nil
	}
	m.reported = figures
	stem := filepath.Join(m.dir, fmt.Sprint(os.Getpid()))
	if err := os.WriteFile(stem+".draft", fmt.Appendln(nil, time.Now().UnixMilli(), figures), 0o600); err != nil {
		return err
	}
	return os.Rename(stem+".draft", stem+".meter")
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
	var p50, p99, p999 int64
	if m.latency.TotalCount() > 0 {
		p50, p99, p999 = m.latency.ValueAtPercentile(50), m.latency.ValueAtPercentile(99), m.latency.ValueAtPercentile(99.9)
	}
	return fmt.Sprint(asked.number, m.firstMillis.Load(), m.emitted.load(), m.acked.load(), m.failed.load(), seen, p50, p99, p999)
}
