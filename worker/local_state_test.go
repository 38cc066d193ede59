package worker

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

var (
	position = state.NewTable[int64]("position")
	sums     = state.NewValue[int64]("sums")
)

const sumKeys = 50

// A summing is a topology that adds up the numbers below a limit, by their remainders.
type summing struct {
	limit   int64
	tasks   int
	ends    bool
	keeps   *state.Value[int64]
	execute func(n int64)

	executed atomic.Int64
	mu       sync.Mutex
	// final has the sums as the tasks last cleaned up.
	final map[int64]int64
}

type numberSpout struct {
	topology.BaseSpout
	*summing
	out *topology.SpoutCollector
}

func (*numberSpout) Outputs() []topology.Stream { return topology.Fields("key", "n") }

func (s *numberSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *numberSpout) NextTuple(ctx context.Context) error {
	n := position.Get(ctx, "next")
	if n < s.limit {
		s.out.Emit(n%sumKeys, n)
		position.Set(ctx, "next", n+1)
	} else if s.ends {
		return topology.ErrEnd
	}
	return nil
}

type sumBolt struct {
	topology.BaseBasicBolt
	*summing
}

func (b sumBolt) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	*b.keeps.Edit(state.KeyOf(in)) += in.Int(1)
	b.executed.Add(1)
	if b.execute != nil {
		b.execute(in.Int(1))
	}
	return nil
}

func (b sumBolt) Cleanup(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, sum := range b.keeps.All(ctx) {
		b.final[key.Value(0).(int64)] = sum
	}
	return nil
}

func (s *summing) open(t *testing.T, parameter string, options LocalOptions) (*Local, error) {
	t.Helper()
	type parameters struct{ Word string }
	s.final = map[int64]int64{}
	if s.keeps == nil {
		s.keeps = sums
	}
	definition := topology.Define("sum", func(b *topology.Builder, _ parameters) error {
		b.Spout("numbers", func() topology.Spout { return &numberSpout{summing: s} }).Keeps(position)
		b.BasicBolt("sum", func() topology.BasicBolt { return sumBolt{summing: s} }).
			Parallelism(max(s.tasks, 1)).FieldsGrouping("numbers", "key").Keeps(s.keeps)
		return nil
	})
	plan, err := (*program.Bound)(definition.With(parameters{parameter})).Plan()
	testenv.Must(t, err)
	local, err := OpenLocal("sum", plan, plan.Defaults, testenv.Logger(t), options)
	if err == nil {
		t.Cleanup(func() { _ = local.Abort() })
	}
	return local, err
}

func (s *summing) start(t *testing.T, options LocalOptions) *Local {
	t.Helper()
	local, err := s.open(t, "", options)
	testenv.Must(t, err)
	return local
}

func (s *summing) awaitExecuted(t *testing.T, count int64) {
	t.Helper()
	testenv.Eventually(t, "the tuples to be executed", func() bool { return s.executed.Load() >= count })
}

func (s *summing) checkSums(t *testing.T) {
	t.Helper()
	want := map[int64]int64{}
	for n := range s.limit {
		want[n%sumKeys] += n
	}
	if !maps.Equal(s.final, want) {
		t.Errorf("the sums are %v, want %v", s.final, want)
	}
}

func TestLocalModeIsExactThroughPanicsAndStopsWhenTheSpoutsHaveEnded(t *testing.T) {
	var panicked sync.Map
	s := &summing{limit: 5000, tasks: 3, ends: true, execute: func(n int64) {
		if _, again := panicked.LoadOrStore(n, true); !again && n%2000 == 1999 {
			panic("once")
		}
	}}
	local := s.start(t, LocalOptions{})
	testenv.Must(t, local.Run(t.Context(), 0))
	s.checkSums(t)
	if s.executed.Load() <= s.limit {
		t.Error("nothing was executed twice, so there was no rollback")
	}
	if _, err := os.Stat(local.StateDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the temporary folder is left: %v", err)
	}
}

func TestARollbackReturnsToTheLastCheckpointAndNoFurther(t *testing.T) {
	s := &summing{limit: 500, tasks: 2}
	local := s.start(t, LocalOptions{})
	s.awaitExecuted(t, s.limit)
	testenv.Must(t, local.Checkpoint(t.Context()))
	testenv.Must(t, local.RollBack(t.Context()))
	testenv.Must(t, local.Checkpoint(t.Context()))
	status := local.Stats()["numbers"][0].Checkpoints
	testenv.Must(t, local.Close())
	s.checkSums(t)
	if s.executed.Load() != s.limit || status.Rollbacks != 1 || status.Run != 2 || status.Last < 2 || status.Bytes == 0 {
		t.Errorf("%d tuples were executed, and the status is %+v", s.executed.Load(), status)
	}
}

func TestAFolderKeepsTheStateAcrossStopsAndRescales(t *testing.T) {
	options := LocalOptions{StateDir: filepath.Join(t.TempDir(), "new")}
	const more = 300
	for i, tasks := range []int{2, 7, 3} {
		s := &summing{limit: int64(i+1) * more, tasks: tasks}
		local := s.start(t, options)
		s.awaitExecuted(t, more)
		testenv.Must(t, local.Close())
		s.checkSums(t)
		if s.executed.Load() != more {
			t.Errorf("start %d executed %d tuples, want only the %d new ones", i, s.executed.Load(), more)
		}
	}
}

func TestAFolderIsNotResumedByMistake(t *testing.T) {
	dir := t.TempDir()
	first := &summing{limit: 100, ends: true}
	testenv.Must(t, first.start(t, LocalOptions{StateDir: dir}).Run(t.Context(), 0))
	refused := func(s *summing, parameter, want string) {
		t.Helper()
		if _, err := s.open(t, parameter, LocalOptions{StateDir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(new(summing), "other", "--resume")
	refused(&summing{keeps: state.NewValue[int64]("renamed")}, "", "--drop-state")

	resumed := &summing{limit: 200, ends: true}
	local, err := resumed.open(t, "other", LocalOptions{StateDir: dir, Resume: true})
	testenv.Must(t, err)
	refused(new(summing), "", "another topology")
	testenv.Must(t, local.Run(t.Context(), 0))
	resumed.checkSums(t)

	testenv.Must(t, os.RemoveAll(filepath.Join(dir, "files")))
	refused(new(summing), "other", "backup")
}

func TestTheStoredSampleOfAnOriginStillMatchesItsTopology(t *testing.T) {
	options := LocalOptions{StateDir: t.TempDir()}
	testenv.Must(t, (&summing{limit: 1, ends: true}).start(t, options).Run(t.Context(), 0))
	sample, err := os.ReadFile(filepath.Join("testdata", vault.OriginFile))
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(options.StateDir, vault.OriginFile), sample, 0o600))
	testenv.Must(t, new(summing).start(t, options).Abort())

	regrouped := strings.Replace(string(sample), `"sum":1`, `"sum":2`, 1)
	testenv.Must(t, os.WriteFile(filepath.Join(options.StateDir, vault.OriginFile), []byte(regrouped), 0o600))
	options.Resume = true
	if _, err := new(summing).open(t, "", options); err == nil || !strings.Contains(err.Error(), "keys of 2 fields") {
		t.Errorf("keys of another shape gave %v", err)
	}
}
