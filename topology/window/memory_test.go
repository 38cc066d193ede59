package window_test

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/window"
)

const (
	strayKeys   = 2000
	strayPeriod = 401
)

// A straySpout emits one key over and over, and now and then a stray one. At last it emits each stray key a second time.
type straySpout struct {
	topology.BaseSpout
	out           *topology.SpoutCollector
	emitted       int
	limit         atomic.Int64
	acked, failed atomic.Int64
}

func (*straySpout) Outputs() []topology.Stream { return topology.Fields("key", "padding") }

func (s *straySpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

var padding = strings.Repeat("x", 20)

func (s *straySpout) NextTuple(context.Context) error {
	if int64(s.emitted) == s.limit.Load() {
		return nil
	}
	key := -1
	if again := s.emitted - strayKeys*strayPeriod; again >= 0 {
		key = again
	} else if s.emitted%strayPeriod == 0 {
		key = s.emitted / strayPeriod
	}
	s.out.EmitTracked(nil, key, padding)
	s.emitted++
	return nil
}

func (s *straySpout) Ack(context.Context, any)         { s.acked.Add(1) }
func (s *straySpout) Fail(context.Context, any, error) { s.failed.Add(1) }

func liveBytes() int64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

func TestTuplesThatAreHeldOneFromEachBatchStayWithinTheMemory(t *testing.T) {
	const workerMB = 16
	spout := new(straySpout)
	spout.limit.Store(strayKeys * strayPeriod)
	var pairs atomic.Int64
	before := liveBytes()
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	testenv.Must(t, cluster.Submit(t.Context(), "strays", define(func(b *topology.Builder) {
		b.Spout("in", func() topology.Spout { return spout })
		b.Bolt("pairs", window.Collect(window.TumblingCount(2).By("key"),
			func(_ context.Context, _ window.Window, tuples []*topology.Tuple, _ *window.Collector) error {
				if tuples[0].Int(0) >= 0 && tuples[0].Int(0) == tuples[1].Int(0) {
					pairs.Add(1)
				}
				return nil
			})).FieldsGrouping("in", "key")
	}), topology.Config{"topology.worker.max.heap.size.mb": workerMB, "topology.message.timeout.secs": 3600}))

	ended := func() int64 { return spout.acked.Load() + spout.failed.Load() }
	testenv.Eventually(t, "all but the strays to end", func() bool { return ended() >= strayKeys*(strayPeriod-1) })
	if held := liveBytes() - before; held > workerMB<<20/2 {
		t.Errorf("%d small tuples keep %d MiB alive", strayKeys, held>>20)
	}
	total := spout.limit.Add(strayKeys)
	testenv.Eventually(t, "the strays to end", func() bool { return ended() == total })
	if pairs.Load() != strayKeys || spout.failed.Load() > 0 {
		t.Errorf("%d of %d strays were paired, and %d tuples failed", pairs.Load(), strayKeys, spout.failed.Load())
	}
}
