package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// A rig is a checkpointed topology in local mode, in a synctest bubble.
type rig struct {
	*Local
	t      *testing.T
	errors testenv.List[string]
	log    logLines
}

type logLines struct{ testenv.List[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

func startRig(t *testing.T, build func(b *topology.Builder)) *rig {
	t.Helper()
	return startRigIn(t, "", build)
}

// startRigIn keeps the state in a folder, unless that is "".
func startRigIn(t *testing.T, dir string, build func(b *topology.Builder)) *rig {
	t.Helper()
	definition := topology.Define("test", func(b *topology.Builder, _ struct{}) error { build(b); return nil })
	plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
	testenv.Must(t, err)
	testenv.Must(t, graph.Validate(plan.Graph, plan.Defaults))
	r := &rig{t: t}
	plan.Probe.Reported = func(_, text string) { r.errors.Add(text) }
	r.Local, err = OpenLocal("test", plan, plan.Defaults, slog.New(slog.NewTextHandler(&r.log, nil)), LocalOptions{StateDir: dir})
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, r.Abort()) })
	return r
}

func (r *rig) awaitEnd() {
	r.t.Helper()
	select {
	case <-r.Finished():
	case <-time.After(time.Hour):
		r.t.Fatalf("not finished after an hour: %+v\n%.2000s", r.checkpoints(), r.errors.All())
	}
}

func (r *rig) checkpoints() stats.Checkpoints {
	for _, tasks := range r.Stats() {
		for _, task := range tasks {
			if task.Checkpoints != nil {
				return *task.Checkpoints
			}
		}
	}
	return stats.Checkpoints{}
}

func (r *rig) expectRollbacks(least, most int64) {
	r.t.Helper()
	if c := r.checkpoints(); c.Rollbacks < least || c.Rollbacks > most {
		r.t.Errorf("%d rollbacks, and not from %d to %d; the last: %s", c.Rollbacks, least, most, c.LastCause)
	}
}

func (r *rig) expectWarning(component, part string) {
	r.t.Helper()
	if warnings := r.Stats()[component][0].Warnings; !strings.Contains(strings.Join(warnings, "\n"), part) {
		r.t.Errorf("%s does not warn that %q: %q", component, part, warnings)
	}
}

func (r *rig) expectError(part string) {
	r.t.Helper()
	if all := strings.Join(r.errors.All(), "\n"); !strings.Contains(all, part) {
		r.t.Errorf("no error says %q: %.1000s", part, all)
	}
}

const keyCount = 7

// A tape is the numbers from 0 to count-1, each with the key n%keyCount. Its watermark is n seconds after 1970.
type tape struct {
	count int64
	// pause comes before each tuple.
	pause time.Duration
	// isEndless keeps the spout from ending.
	isEndless bool
	acked     testenv.List[int64]
}

func (p *tape) end() error {
	if p.isEndless {
		return nil
	}
	return topology.ErrEnd
}

var tapePosition = state.NewTable[int64]("position")

func (p *tape) addPositioned(b *topology.Builder, id string) {
	b.Spout(id, func() topology.Spout { return &positionedSpout{tape: p} }).Keeps(tapePosition)
}

type positionedSpout struct {
	topology.BaseSpout
	tape *tape
	out  *topology.SpoutCollector
	next int64
}

func (*positionedSpout) Outputs() []topology.Stream { return topology.Fields("key", "n") }

func (s *positionedSpout) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out, s.next = out, tapePosition.Get(ctx, "next")
	return nil
}

func (s *positionedSpout) NextTuple(ctx context.Context) error {
	if s.next == s.tape.count {
		return s.tape.end()
	}
	if s.tape.pause > 0 && wait.For(ctx, s.tape.pause) != nil {
		return ctx.Err()
	}
	s.out.Emit(s.next%keyCount, s.next)
	s.next++
	return nil
}

func (s *positionedSpout) Watermark(context.Context) (time.Time, bool) {
	return time.Unix(s.next, 0), false
}

func (s *positionedSpout) BeforeCheckpoint(ctx context.Context, _ int64) error {
	tapePosition.Set(ctx, "next", s.next)
	return nil
}

func (*positionedSpout) AfterCommit(context.Context, int64) {}

func (p *tape) addOrdinary(b *topology.Builder, id string) *topology.SpoutDeclarer {
	return b.Spout(id, func() topology.Spout { return &ordinarySpout{tape: p} })
}

// An ordinarySpout replays what fails.
type ordinarySpout struct {
	topology.BaseSpout
	tape   *tape
	out    *topology.SpoutCollector
	next   int64
	failed []int64
}

func (*ordinarySpout) Outputs() []topology.Stream { return topology.Fields("key", "n") }

func (s *ordinarySpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *ordinarySpout) NextTuple(ctx context.Context) error {
	n := s.next
	switch {
	case len(s.failed) > 0:
		n, s.failed = s.failed[0], s.failed[1:]
	case n == s.tape.count:
		return s.tape.end()
	default:
		s.next++
	}
	if s.tape.pause > 0 {
		_ = wait.For(ctx, s.tape.pause)
	}
	s.out.EmitTracked(n, n%keyCount, n)
	return nil
}

func (s *ordinarySpout) Ack(_ context.Context, id any) { s.tape.acked.Add(id.(int64)) }

func (s *ordinarySpout) Fail(_ context.Context, id any, cause error) {
	if errors.Is(cause, topology.ErrWorkerLost) {
		s.failed = append(s.failed, id.(int64))
	}
}

// A tally says which numbers a key has had: each adds 1 to count, and its square to squares.
type tally struct{ count, squares int64 }

func (t *tally) add(n int64) { t.count, t.squares = t.count+1, t.squares+n*n }

var (
	tallies = state.NewValue[tally]("tallies")
	atEnd   = state.NewTimer("at-end", state.EventTime)
)

// A counter tallies numbers in state, and shows each key's tally at the end of time.
type counter struct {
	// before and after, unless nil, can fail a number before the state is edited, or after.
	before, after func(n int64) error
	// showsAlways is for a topology that never ends.
	showsAlways bool

	mu    sync.Mutex
	final map[int64]tally
}

func (c *counter) add(b *topology.Builder, sources ...string) *topology.BoltDeclarer {
	d := b.BasicBolt("count", topology.Func(c.execute)).Keeps(tallies, atEnd)
	for _, source := range sources {
		d.FieldsGrouping(source, "key")
	}
	return d
}

func (c *counter) execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	key := state.KeyOf(in)
	if atEnd.Rang(in) {
		c.show(key)
		return nil
	}
	n := in.Int(1)
	if c.before != nil {
		if err := c.before(n); err != nil {
			return err
		}
	}
	tallies.Edit(key).add(n)
	atEnd.Set(key, time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	if c.showsAlways {
		c.show(key)
	}
	if c.after != nil {
		return c.after(n)
	}
	return nil
}

func (c *counter) show(key state.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.final == nil {
		c.final = map[int64]tally{}
	}
	c.final[key.Value(0).(int64)] = tallies.Get(key)
}

// expect compares the tallies with a direct computation over the tapes, without the given numbers.
func (c *counter) expect(t *testing.T, without map[int64]bool, tapes ...*tape) {
	t.Helper()
	want := map[int64]tally{}
	for _, p := range tapes {
		for n := range p.count {
			if sum := want[n%keyCount]; !without[n] {
				sum.add(n)
				want[n%keyCount] = sum
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !maps.Equal(c.final, want) {
		t.Errorf("the tallies are\n%v, and should be\n%v", c.final, want)
	}
}

// relayAfter passes each number on, unless check fails it.
func relayAfter(check func(n int64) error) func() topology.BasicBolt {
	return topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if err := check(in.Int(1)); err != nil {
			return err
		}
		out.Emit(in.Int(0), in.Int(1))
		return nil
	}, "key", "n")
}

// A plainBolt is one whose Execute is a function, which has a list of tuples to keep between calls.
type plainBolt struct {
	topology.BaseBolt
	execute func(b *plainBolt, in *topology.Tuple)
	out     *topology.Collector
	held    []*topology.Tuple
}

func plain(execute func(b *plainBolt, in *topology.Tuple)) func() topology.Bolt {
	return func() topology.Bolt { return &plainBolt{execute: execute} }
}

func (*plainBolt) Outputs() []topology.Stream { return topology.Fields("key", "n") }

func (b *plainBolt) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	b.out = out
	return nil
}

func (b *plainBolt) Execute(_ context.Context, in *topology.Tuple) { b.execute(b, in) }

func (b *plainBolt) relay(in *topology.Tuple) {
	b.out.Emit(in, in.Int(0), in.Int(1))
	b.out.Ack(in)
}

func (b *plainBolt) relayHeld() {
	for _, in := range b.held {
		b.relay(in)
	}
	b.held = nil
}

func relayOnTicks(b *plainBolt, in *topology.Tuple) {
	if in.IsTick() {
		b.relayHeld()
	} else {
		b.held = append(b.held, in)
	}
}
