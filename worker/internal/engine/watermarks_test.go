package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

// A dial is a watermark that a test sets, in seconds.
type dial struct {
	mu     sync.Mutex
	second int64
	idle   bool
}

func (d *dial) set(second int64, idle bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.second, d.idle = second, idle
}

func (d *dial) read() (time.Time, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Unix(d.second, 0), d.idle
}

type markedSpout struct {
	topology.Spout
	watermark func() (time.Time, bool)
}

func (s markedSpout) Watermark(context.Context) (time.Time, bool) { return s.watermark() }

func marked(s *source, watermark func() (time.Time, bool)) func() topology.Spout {
	return func() topology.Spout { return markedSpout{s.spout(), watermark} }
}

// A markListener acks tuples, and records watermarks and the tuples that were behind them.
type markListener struct {
	funcBolt
	marks, late *testenv.List[int64]
	latest      int64
}

func listenForMarks(marks, late *testenv.List[int64]) func() topology.Bolt {
	return func() topology.Bolt { return &markListener{marks: marks, late: late} }
}

func (l *markListener) Execute(_ context.Context, in *topology.Tuple) {
	if in.Int(0) < l.latest {
		l.late.Add(in.Int(0))
	}
	l.out.Ack(in)
}

func (l *markListener) Watermark(_ context.Context, watermark time.Time) {
	l.latest = watermark.Unix()
	l.marks.Add(l.latest)
}

func TestMarksNeverOvertakeTuples(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		numbers := &source{count: 3000, perCall: 70}
		var marks, late testenv.List[int64]
		uneven := func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) {
			time.Sleep(time.Duration(in.Int(0)*7%23) * time.Millisecond)
			relay(ctx, in, out)
		}
		r := simulate(t, func(b *topology.Builder) {
			b.Workers(workers)
			b.Spout("numbers", marked(numbers, func() (time.Time, bool) { return time.Unix(int64(numbers.emitted()), 0), false }))
			b.BasicBolt("concurrent", basic(uneven)).Concurrency(8).Parallelism(2).ShuffleGrouping("numbers")
			b.BasicBolt("slow", basic(uneven)).Parallelism(3).FieldsGrouping("concurrent", "n")
			b.Bolt("listener", listenForMarks(&marks, &late)).Set(onWorker, workers-1).ShuffleGrouping("slow")
		})
		r.await("the last mark has come", func() bool { return slices.Contains(marks.All(), 3000) })
		if late.Len() > 0 || marks.Len() < 10 {
			t.Errorf("got %d marks, and these tuples behind them: %v", marks.Len(), late.All())
		}
	})
}

func TestATaskFollowsItsSlowestBusySender(t *testing.T) {
	inOneAndTwoWorkers(t, func(t *testing.T, workers int) {
		var a, b dial
		var marks testenv.List[int64]
		simulate(t, func(builder *topology.Builder) {
			builder.Workers(workers)
			builder.Spout("a", marked(new(source), a.read))
			builder.Spout("b", marked(new(source), b.read))
			builder.Spout("untimed", new(source).spout)
			builder.Bolt("listener", listenForMarks(&marks, nil)).Set(onWorker, workers-1).ShuffleGrouping("a").ShuffleGrouping("b").ShuffleGrouping("untimed")
		})
		for _, step := range []struct {
			dial         *dial
			second, want int64
			idle         bool
		}{{&a, 20, 0, false}, {&b, 10, 10, false}, {&b, 10, 20, true}, {&b, 50, 20, true}, {&a, 30, 50, true}, {&a, 40, 50, false}} {
			step.dial.set(step.second, step.idle)
			time.Sleep(time.Second)
			if all := marks.All(); all[len(all)-1] != step.want {
				t.Fatalf("after %d, idle %v: got %v; want %d", step.second, step.idle, all, step.want)
			}
		}
	})
}

func TestANewWorkerIsToldTheStandingMark(t *testing.T) {
	var clock dial
	var marks testenv.List[int64]
	clock.set(30, false)
	r := run(t, func(b *topology.Builder) {
		b.Workers(2)
		b.Spout("numbers", marked(new(source), clock.read)).Set(onWorker, 0)
		b.Bolt("listener", listenForMarks(&marks, nil)).Set(onWorker, 1).ShuffleGrouping("numbers")
	})
	r.await("the mark has come", func() bool { return marks.Len() == 1 })
	_ = r.worker(1).stop()
	r.restart(1)
	r.await("the mark has come again", func() bool { return slices.Equal(marks.All(), []int64{30, 30}) })
}

func TestMarksWaitForAChildProcess(t *testing.T) {
	numbers := &source{count: 2000}
	var marks, late testenv.List[int64]
	r := run(t, func(b *topology.Builder) {
		b.Spout("numbers", marked(numbers, func() (time.Time, bool) { return time.Unix(int64(numbers.emitted()), 0), false }))
		b.Bolt("child", shell.Bolt(childCommand("relay"))).ShuffleGrouping("numbers")
		b.Bolt("listener", listenForMarks(&marks, &late)).ShuffleGrouping("child")
	})
	r.await("all has come", func() bool { return slices.Contains(marks.All(), 2000) && numbers.allAcked() })
	if late.Len() > 0 {
		t.Errorf("these tuples came behind their marks: %v", late.All())
	}
}

func TestASlowWatermarkLeavesTimeForNextTuple(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 100}
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", marked(numbers, func() (time.Time, bool) {
				time.Sleep(60 * time.Millisecond)
				return time.Unix(1, 0), false
			}))
			b.BasicBolt("sink", basic(func(context.Context, *topology.Tuple, *topology.BasicCollector) { time.Sleep(5 * time.Millisecond) })).ShuffleGrouping("numbers")
		})
		time.Sleep(time.Minute)
		if !numbers.eachAckedOnce() {
			t.Errorf("after a minute, %d of 100 were emitted", numbers.emitted())
		}
	})
}

// Watermark panics once, and the bolt goes on crashing more often than once a second.
func TestAWatermarkIsRetriedThoughTheBoltKeepsCrashing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d dial
		var marks testenv.List[int64]
		var crashed atomic.Int64
		numbers := &source{count: 1, replay: true}
		d.set(10, false)
		simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", marked(numbers, d.read))
			b.Bolt("x", func() topology.Bolt { return &tickCrasher{crashed: &crashed} }).ShuffleGrouping("numbers").TickEvery(500 * time.Millisecond)
			b.Bolt("listener", listenForMarks(&marks, nil)).ShuffleGrouping("x")
		})
		time.Sleep(time.Minute)
		if marks.Len() == 0 {
			t.Errorf("no watermark in a minute")
		}
	})
}

// A tickCrasher panics on every tick, and on the first watermark that any of its instances gets.
type tickCrasher struct {
	funcBolt
	crashed *atomic.Int64
}

func (c *tickCrasher) Execute(_ context.Context, in *topology.Tuple) {
	if in.IsTick() {
		panic("tick")
	}
	c.out.Ack(in)
}

func (c *tickCrasher) Watermark(context.Context, time.Time) {
	if c.crashed.Add(1) == 1 {
		panic("once")
	}
}

func TestAWatermarkSoonFollowsTheTuplesThatHaveMovedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 20}
		var marks, late testenv.List[int64]
		start := time.Now()
		r := simulate(t, func(b *topology.Builder) {
			b.Spout("numbers", marked(numbers, func() (time.Time, bool) { return time.Unix(-1, 0), false }))
			b.Bolt("listener", func() topology.Bolt { return &markListener{marks: &marks, late: &late, latest: -2} }).ShuffleGrouping("numbers")
		})
		time.Sleep(watermarkInterval/5 - time.Since(start))
		synctest.Wait()
		if marks.Len() == 0 {
			t.Errorf("no watermark after %v", time.Since(start))
		}
		r.await("all are acked", numbers.allAcked)
	})
}

func TestOnlyASpoutThatIsAlwaysSlowIsAskedForFewerWatermarks(t *testing.T) {
	const quick, slow = time.Microsecond, 5 * time.Millisecond
	pauseAfter := func(answers ...time.Duration) time.Duration {
		var usual time.Duration
		for _, took := range answers {
			usual = nextUsualAnswer(usual, took)
		}
		return watermarkPause(2, usual)
	}
	always := slices.Repeat([]time.Duration{slow}, 10)
	if pause := pauseAfter(quick, slow, slow); pause != time.Millisecond {
		t.Errorf("two slow answers made the pause %v", pause)
	}
	if pause := pauseAfter(always...); pause != 20*slow {
		t.Errorf("a spout that is always slow is asked again after %v", pause)
	}
	if pause := pauseAfter(append(always, quick)...); pause != time.Millisecond {
		t.Errorf("a spout that is quick again is asked after %v", pause)
	}
}
