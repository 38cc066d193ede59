package gale_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// A probe is a spout that emits without end, and counts what happens to it.
type probe struct {
	topology.BaseSpout
	out                    *topology.SpoutCollector
	conf                   topology.Config
	emitted, acked, closed atomic.Int64
	active                 atomic.Bool
}

func (*probe) Outputs() []topology.Stream { return topology.Fields("n") }

func (p *probe) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	p.out, p.conf = out, task.Config()
	return nil
}

func (p *probe) NextTuple(context.Context) error {
	n := p.emitted.Add(1)
	p.out.EmitTracked(n, n)
	return nil
}

func (p *probe) Ack(context.Context, any)    { p.acked.Add(1) }
func (p *probe) Activate(context.Context)    { p.active.Store(true) }
func (p *probe) Deactivate(context.Context)  { p.active.Store(false) }
func (p *probe) Close(context.Context) error { p.closed.Add(1); return nil }

// feeding returns a topology in which a bolt subscribes to source. The probe is called "probe".
func (p *probe) feeding(source string) *topology.Topology {
	discard := func(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil }
	return topology.Define("probe", func(b *topology.Builder, _ struct{}) error {
		b.Spout("probe", func() topology.Spout { return p })
		b.BasicBolt("discard", topology.Func(discard)).ShuffleGrouping(source)
		return nil
	}).With(struct{}{})
}

func newLocalCluster(t *testing.T) *gale.LocalCluster {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("STORM_CONF_DIR", t.TempDir())
	local := gale.NewLocalCluster()
	t.Cleanup(func() { must(t, local.Close()) })
	return local
}

var must = testenv.Must

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v; want one with %q", err, part)
		}
	}
}

func TestALocalTopologyPausesResumesAndDrains(t *testing.T) {
	local, p := newLocalCluster(t), new(probe)
	must(t, local.Submit(t.Context(), "100% é", p.feeding("probe"), nil))
	wantError(t, local.Submit(t.Context(), "100% é", new(probe).feeding("probe"), nil), "already alive")
	testenv.Eventually(t, "an ack", func() bool { return p.acked.Load() > 0 })
	must(t, local.Deactivate("100% é"))
	testenv.Eventually(t, "the pause", func() bool { return !p.active.Load() })
	must(t, local.Activate("100% é"))
	testenv.Eventually(t, "the spout to resume", p.active.Load)

	must(t, local.Kill(t.Context(), "100% é"))
	if p.acked.Load() != p.emitted.Load() || p.closed.Load() != 1 {
		t.Errorf("%d of %d tuples were acked, and Close ran %d times", p.acked.Load(), p.emitted.Load(), p.closed.Load())
	}
	wantError(t, local.Kill(t.Context(), "100% é"), "not alive")
	if err := local.Activate("100% é"); !errors.Is(err, gale.ErrNotAlive) {
		t.Errorf("got %v", err)
	}
	must(t, local.Submit(t.Context(), "100% é", new(probe).feeding("probe"), nil))
}

func TestAnImpatientKillAndCloseBothCloseTheComponents(t *testing.T) {
	local, killed, left := newLocalCluster(t), new(probe), new(probe)
	must(t, local.Submit(t.Context(), "killed", killed.feeding("probe"), nil))
	must(t, local.Submit(t.Context(), "left", left.feeding("probe"), nil))
	testenv.Eventually(t, "both to run", func() bool { return killed.active.Load() && left.active.Load() })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, local.Kill(ended, "killed"))
	must(t, local.Close())
	if killed.closed.Load() != 1 || left.closed.Load() != 1 {
		t.Errorf("Close ran %d and %d times", killed.closed.Load(), left.closed.Load())
	}
	wantError(t, local.Submit(t.Context(), "late", left.feeding("probe"), nil), "closed")
}

func TestLocalModeRefusesWhatNimbusWould(t *testing.T) {
	local := newLocalCluster(t)
	conf := topology.Config{"topology.message.timeout.secs": time.Second}
	wantError(t, local.Submit(t.Context(), "a/b", new(probe).feeding("typo"), conf), `"a/b"`, `"typo"`, "topology.message.timeout.secs")
	wantError(t, local.Submit(t.Context(), "a", new(probe).feeding("probe"), topology.Config{"f": func() {}}), "JSON")
	wantError(t, local.Submit(t.Context(), "a", nil, nil), "nil")
}

func TestLocalConfigurationGoesThroughJSON(t *testing.T) {
	local, p := newLocalCluster(t), new(probe)
	must(t, local.Submit(t.Context(), "a", p.feeding("probe"), topology.Config{"point": struct{ X, hidden int }{1, 2}}))
	testenv.Eventually(t, "the spout to run", p.active.Load)
	if got := fmt.Sprint(p.conf["point"]); got != "map[X:1]" {
		t.Errorf("the task read %s", got)
	}
}
