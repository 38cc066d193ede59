package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/worker/internal/engine"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/zkstate"
)

// A fickleStorage is a folder whose commits a test can disturb.
type fickleStorage struct {
	folder *vault.Local
	commit func(write func() error) error
}

func (s fickleStorage) Claim(context.Context) (Claim, error) {
	record, err := s.folder.Claim()
	return Claim{Run: record.Run, StateID: record.ID, Committed: record.Committed}, err
}

func (s fickleStorage) Commit(_ context.Context, c manifest.Checkpoint, m *manifest.Manifest) error {
	return s.commit(func() error {
		if err := s.folder.Commit(c); err != nil {
			return err
		}
		return s.folder.Sweep(m, nil)
	})
}

func (s fickleStorage) Files(string) (store.Files, error) { return s.folder, nil }

type noRemote struct{}

func (noRemote) Reply(*track.Reply)                {}
func (noRemote) Pressure(flow.CyclePressure, bool) {}
func (noRemote) Reached() <-chan struct{}          { return nil }

// A job has an ordinary spout, which emits as many tuples as the test allows, and counts what becomes of them.
type job struct {
	*Runner
	stop func() error

	allowed, executed, acked, failed atomic.Int64
	// counted is the count in state, as of the latest tuple.
	counted atomic.Int64
}

type allowedSpout struct {
	topology.BaseSpout
	job     *job
	out     *topology.SpoutCollector
	emitted int64
}

func (*allowedSpout) Outputs() []topology.Stream         { return topology.Fields("n") }
func (s *allowedSpout) Ack(context.Context, any)         { s.job.acked.Add(1) }
func (s *allowedSpout) Fail(context.Context, any, error) { s.job.failed.Add(1) }

func (s *allowedSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *allowedSpout) NextTuple(context.Context) error {
	if s.emitted < s.job.allowed.Load() {
		s.emitted++
		s.out.EmitTracked(s.emitted, s.emitted)
	}
	return nil
}

// startJob starts one that takes a checkpoint only when it is asked to.
func startJob(t *testing.T, commit func(write func() error) error) *job {
	return startJobOn(t, newStorage(t, commit), plainCount, itself)
}

var plainCount = state.NewValue[int64]("count")

func itself(n *int64) *int64 { return n }

func newStorage(t *testing.T, commit func(write func() error) error) fickleStorage {
	folder, err := vault.Folder(t.TempDir())
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, folder.Close()) })
	return fickleStorage{folder, commit}
}

// storageWithCount returns one in which a job has committed a count of 10, in run 1.
func storageWithCount(t *testing.T) fickleStorage {
	storage := newStorage(t, func(write func() error) error { return write() })
	j := startJobOn(t, storage, plainCount, itself)
	j.flow(t, 10)
	testenv.Must(t, j.Checkpoint(t.Context()))
	testenv.Must(t, j.stop())
	return storage
}

// startJobOn starts one that keeps its count in a T.
func startJobOn[T any](t *testing.T, storage Storage, count *state.Value[T], field func(*T) *int64) *job {
	j := new(job)
	definition := topology.Define("job", func(b *topology.Builder, _ struct{}) error {
		b.Checkpoints(time.Hour)
		b.Spout("numbers", func() topology.Spout { return &allowedSpout{job: j} })
		b.BasicBolt("sink", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
			n := field(count.Edit(state.KeyOf(in)))
			*n++
			j.counted.Store(*n)
			j.executed.Add(1)
			return nil
		})).GlobalGrouping("numbers").Keeps(count)
		return nil
	})
	plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
	testenv.Must(t, err)
	conf, log := plan.Defaults, testenv.Logger(t)
	self := zkstate.Worker{Executors: plan.Graph.Executors(conf)}
	e := engine.New(engine.Setup{
		Plan: plan, Graph: plan.Graph, Config: conf, Node: conf, Executors: self.Executors, Grace: config.ShutdownGrace.Get(conf),
		Log: log, Publish: func(string, string) {}, Remote: noRemote{},
	})
	e.Start()
	e.SetActive(true)
	links := mesh.NewRuns(mesh.Setup{Self: self, Log: log})
	j.Runner = Start(Setup{Engine: e, Plan: plan, Graph: plan.Graph, Config: conf, Storage: storage, Self: self, Mesh: links, Log: log})
	j.stop = sync.OnceValue(j.Stop)
	t.Cleanup(func() { testenv.Must(t, j.stop()) })
	j.Follow([]zkstate.Worker{self}, false)
	return j
}

func (j *job) flow(t *testing.T, total int64) {
	t.Helper()
	j.allowed.Store(total)
	testenv.Eventually(t, "the tuples to flow", func() bool { return j.executed.Load() == total })
}

func (j *job) status() *stats.Checkpoints { return j.Stats()[1].Checkpoints }

func TestTheNextClaimSettlesACommitInDoubt(t *testing.T) {
	for name, isWritten := range map[string]bool{"its reply was lost": true, "it never arrived": false} {
		t.Run(name, func(t *testing.T) {
			var commits atomic.Int64
			j := startJob(t, func(write func() error) error {
				switch {
				case commits.Add(1) > 1:
					return write()
				case isWritten:
					return errors.Join(write(), ErrFenced)
				}
				return ErrFenced
			})
			j.flow(t, 10)
			testenv.Must(t, j.Checkpoint(t.Context()))
			testenv.Eventually(t, "every outcome", func() bool { return j.acked.Load()+j.failed.Load() == 10 })
			want, count := &j.failed, int64(1)
			if isWritten {
				want, count = &j.acked, 11
			}
			if want.Load() != 10 || j.status().Rollbacks != 1 {
				t.Errorf("%d acked, %d failed, and the status is %+v", j.acked.Load(), j.failed.Load(), j.status())
			}
			j.flow(t, 11)
			if got := j.counted.Load(); got != count {
				t.Errorf("the next tuple made the count %d, want %d", got, count)
			}
		})
	}
}

// Within one run, a second attempt would write files under the names that the first had used.
func TestAnUpgradeThatFailsIsTriedAgainInANewRun(t *testing.T) {
	storage := storageWithCount(t)
	type total struct{ N int64 }
	var attempts atomic.Int64
	upgrade := state.Upgrade(func(n int64) total {
		if attempts.Add(1) < 3 {
			panic("not yet")
		}
		return total{n}
	})
	j := startJobOn(t, storage, state.NewValue[total]("count", upgrade), func(v *total) *int64 { return &v.N })
	j.flow(t, 1)
	if status := j.status(); j.counted.Load() != 11 || status.Run != 4 || !strings.Contains(status.LastCause, "not yet") {
		t.Errorf("the count is %d, and the status is %+v", j.counted.Load(), status)
	}
}

// A tricklingStorage has files of tables that never arrive, though the test can say that some bytes have.
type tricklingStorage struct {
	Storage
	files *tricklingFiles
}

func (s tricklingStorage) Files(string) (store.Files, error) { return s.files, nil }

type tricklingFiles struct {
	store.Files
	fetched atomic.Int64
}

func (f *tricklingFiles) Fetched() int64 { return f.fetched.Load() }

func (f *tricklingFiles) Fetch(ctx context.Context, file manifest.File) error {
	if _, _, isManifest := manifest.ParseName(file.Name); !isManifest {
		<-ctx.Done()
	}
	return ctx.Err()
}

func TestADownloadIsProgressOnlyWhileBytesArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		storage := storageWithCount(t)
		files := &tricklingFiles{Files: storage.folder}
		j := startJobOn(t, tricklingStorage{storage, files}, plainCount, itself)
		time.Sleep(time.Minute)
		if status := j.status(); !status.Restoring || status.StillMillis < 59_000 {
			t.Errorf("after a minute without a byte, the status is %+v", status)
		}
		files.fetched.Add(1)
		time.Sleep(time.Second)
		if status := j.status(); !status.Restoring || status.StillMillis > 1000 {
			t.Errorf("a second after a byte, the status is %+v", status)
		}
	})
}

func TestTuplesFlowOnWhileCommitsWaitForTheStore(t *testing.T) {
	var hasRoom atomic.Bool
	j := startJob(t, func(write func() error) error {
		if !hasRoom.Load() {
			return errors.New("no space left on device")
		}
		return write()
	})
	j.flow(t, 10)
	committed := make(chan error)
	go func() { committed <- j.Checkpoint(t.Context()) }()
	testenv.Eventually(t, "the problem to be reported", func() bool {
		return slices.ContainsFunc(j.status().Problems, func(problem string) bool { return strings.Contains(problem, "no space") })
	})
	j.flow(t, 30)
	if status := j.status(); j.acked.Load() != 0 || status.Open != 1 || status.Last != 0 || len(status.WaitingFor) == 0 {
		t.Errorf("%d are acked, and the status is %+v", j.acked.Load(), status)
	}

	hasRoom.Store(true)
	testenv.Must(t, <-committed)
	testenv.Eventually(t, "the acks", func() bool { return j.acked.Load() >= 10 })
	if status := j.status(); j.acked.Load() != 10 || status.Last != 1 || status.Rollbacks != 0 || status.Problems != nil {
		t.Errorf("%d are acked, and the status is %+v", j.acked.Load(), status)
	}
}
