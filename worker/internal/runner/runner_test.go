package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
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
	"github.com/galestream/gale/worker/internal/engine"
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

func (s fickleStorage) Commit(_ context.Context, c vault.Checkpoint, _ *manifest.Manifest) error {
	return s.commit(func() error { return s.folder.Commit(c) })
}

func (s fickleStorage) Files(string) (store.Files, error) { return s.folder, nil }

type noRemote struct{}

func (noRemote) Reply(*track.Reply)                {}
func (noRemote) Pressure(flow.CyclePressure, bool) {}
func (noRemote) Reached() <-chan struct{}          { return nil }

// A job has an ordinary spout, which emits as many tuples as the test allows, and counts what becomes of them.
type job struct {
	*Runner
	allowed, executed, acked, failed atomic.Int64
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
	j := new(job)
	definition := topology.Define("job", func(b *topology.Builder, _ struct{}) error {
		b.Checkpoints(time.Hour)
		b.Spout("numbers", func() topology.Spout { return &allowedSpout{job: j} })
		b.BasicBolt("sink", topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
			j.executed.Add(1)
			return nil
		})).ShuffleGrouping("numbers")
		return nil
	})
	plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
	testenv.Must(t, err)
	folder, err := vault.Folder(t.TempDir())
	testenv.Must(t, err)
	conf, log := plan.Defaults, testenv.Logger(t)
	self := zkstate.Worker{Executors: plan.Graph.Executors(conf)}
	e := engine.New(engine.Setup{
		Plan: plan, Graph: plan.Graph, Config: conf, Node: conf, Executors: self.Executors, Grace: config.ShutdownGrace.Get(conf),
		Log: log, Publish: func(string, string) {}, Remote: noRemote{},
	})
	e.Start()
	e.SetActive(true)
	j.Runner = Start(Setup{Engine: e, Plan: plan, Graph: plan.Graph, Config: conf, Storage: fickleStorage{folder, commit}, Self: self, Log: log})
	t.Cleanup(func() { testenv.Must(t, errors.Join(j.Stop(), folder.Close())) })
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
			want := &j.failed
			if isWritten {
				want = &j.acked
			}
			if want.Load() != 10 || j.status().Rollbacks != 1 {
				t.Errorf("%d acked, %d failed, and the status is %+v", j.acked.Load(), j.failed.Load(), j.status())
			}
		})
	}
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
