package nimbus_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// never is a timeout, in seconds, that no test outlasts.
const never = 3600

func TestWithTooFewSlotsItRunsSaysSoAndSpreadsOut(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus()
	d.submit("t", 3)
	check := func(workers int, status string) {
		t.Helper()
		if got := d.summary("t"); got.Workers != workers || !strings.Contains(got.SchedulerStatus, status) {
			t.Errorf("want %d workers and %q; got %+v", workers, status, got)
		}
	}
	check(0, "no supervisor")
	crew := new(crew)
	crew.busy.Store(true)
	c.employ(crew, "a", 1)
	c.awaitGeneration("t", 1)
	check(1, "1 of 3 workers")
	c.employ(crew, "b", 1, 2)
	c.awaitStage(zkstate.Draining)
	must(t, d.SetActive(t.Context(), "t", false)) // the user did not ask for this rebalance, so it is not in the way
	check(1, "")
	crew.busy.Store(false)
	if got := c.awaitGeneration("t", 2).Topology.Status; got != zkstate.Inactive {
		t.Errorf("the status is %s", got)
	}
	check(3, "")

	d.submit("next", 1)
	must(t, d.Kill(t.Context(), "t", new(time.Duration(0))))
	if got := c.awaitGeneration("next", 1).Assignment.Workers; len(got) != 1 {
		t.Errorf("the waiting topology got %+v", got)
	}
}

func TestStatusChanges(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus()
	s := d.submission("t", 1)
	s.Inactive = true
	for _, step := range []struct {
		do   func() error
		want string
	}{
		{func() error { return d.Submit(t.Context(), s) }, "INACTIVE"},
		{func() error { return d.SetActive(t.Context(), "t", true) }, "ACTIVE"},
		{func() error { return d.SetActive(t.Context(), "t", true) }, "ACTIVE"},
		{func() error { return d.SetActive(t.Context(), "t", false) }, "INACTIVE"},
		{func() error { return d.Kill(t.Context(), "t", new(time.Hour)) }, "KILLED"},
	} {
		must(t, step.do())
		if got := d.summary("t").Status; got != step.want {
			t.Fatalf("the status is %s, want %s", got, step.want)
		}
	}
	if err := d.SetActive(t.Context(), "t", true); err == nil || !strings.Contains(err.Error(), "t is KILLED") {
		t.Errorf("activating a killed topology gave %v", err)
	}
	if err := d.Submit(t.Context(), s); !errors.Is(err, thriftapi.ErrAlreadyAlive) {
		t.Errorf("taking a killed topology's name gave %v", err)
	}
	must(t, d.Kill(t.Context(), "t", new(time.Duration(0))))
	_, infoErr := d.TopologyInfoByName(t.Context(), "t")
	for _, err := range []error{d.Kill(t.Context(), "t", nil), d.SetActive(t.Context(), "t", true), infoErr} {
		if !errors.Is(err, thriftapi.ErrNotAlive) {
			t.Errorf("a call about a removed topology gave %v", err)
		}
	}
}

func TestAKillWithoutAWaitEndsWhenDrainedOrAtTheTimeout(t *testing.T) {
	c := newCluster(t)
	c.supervisor("a", 1, 2, 3, 4, 5)
	d := c.nimbus()
	start := func(name string, workers int, timeoutSecs float64) zkstate.TopologyState {
		s := d.submission(name, workers)
		s.Config[config.MessageTimeout.Name] = timeoutSecs
		must(t, d.Submit(t.Context(), s))
		return c.topology(name)
	}
	idle, busy := stats.Task{Idle: true}, stats.Task{}
	draining, stuck, patient := start("draining", 2, never), start("stuck", 1, 0.5), start("patient", 1, never)
	start("never up", 1, never)
	c.keepBeating(draining.ID, draining.Assignment.Workers[0], idle)
	finish := c.keepBeating(draining.ID, draining.Assignment.Workers[1], busy)
	c.keepBeating(stuck.ID, stuck.Assignment.Workers[0], busy)
	c.keepBeating(patient.ID, patient.Assignment.Workers[0], idle)

	must(t, d.Kill(t.Context(), "patient", new(time.Hour)))
	for _, name := range []string{"draining", "stuck", "never up"} {
		must(t, d.Kill(t.Context(), name, nil))
	}
	c.awaitRemoval("stuck")
	c.awaitRemoval("never up")
	c.topology("draining") // has outwaited both
	finish()
	c.keepBeating(draining.ID, draining.Assignment.Workers[1], idle)
	c.awaitRemoval("draining")
	c.topology("patient") // an explicit wait is not cut short
}

func TestAKillSurvivesARestartAndWaitsItsTime(t *testing.T) {
	const wait = 2 * time.Second
	c := newCluster(t)
	d := c.nimbus()
	d.submit("t", 1)
	d.submit("other", 1)
	killed := time.Now()
	must(t, d.Kill(t.Context(), "t", new(wait)))
	d.stop()
	d = c.nimbus(d.conf)
	c.awaitRemoval("t")
	if waited := time.Since(killed); waited < wait {
		t.Errorf("removed after %v", waited)
	}
	testenv.Eventually(t, "only the other's files and znodes to be left", func() bool {
		return len(d.files("stormdist")) == 1 && len(c.topologyZnodes()) == 4
	})
}

func TestOnlyASilentWorkerIsReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		conf             config.Config
		beatsOnce, leave bool
	}{
		"it stops beating":    {conf: config.Config{config.TaskTimeout.Name: 3}, beatsOnce: true},
		"it never starts":     {conf: config.Config{config.TaskLaunchTimeout.Name: 3}},
		"its machine is lost": {conf: config.Config{config.ZooKeeperSessionTimeout.Name: 3000}, beatsOnce: true, leave: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			leaveA, leaveB := c.supervisor("a", 1), c.supervisor("b", 1)
			c.supervisor("spare", 1)
			d := c.nimbus(config.Config{
				config.TaskTimeout.Name: never, config.TaskLaunchTimeout.Name: never, config.TaskHeartbeatInterval.Name: 0.02,
			}, test.conf)
			d.submitThroughOutages("t", 2)
			before := c.topology("t")
			healthy, silent := before.Assignment.Workers[0], before.Assignment.Workers[1]
			c.keepBeating(before.ID, healthy, stats.Task{})
			if test.beatsOnce {
				must(t, c.beat(t.Context(), before.ID, silent, stats.Task{}))
			}
			if test.leave {
				leaveA() // its worker beats on, and so stays
				leaveB()
			}
			after := c.awaitGeneration("t", 2).Assignment.Workers
			if !reflect.DeepEqual(after[0], healthy) || after[1].Host != "spare" || !reflect.DeepEqual(after[1].Executors, silent.Executors) {
				t.Errorf("%+v became %+v", before.Assignment.Workers, after)
			}
		})
	}
}

func TestTimeWithoutZooKeeperCountsAgainstNoWorker(t *testing.T) {
	const timeout = 2 * time.Second
	c := newCluster(t)
	c.supervisor("a", 1, 2)
	proxy := testenv.StartProxy(t, zktest.Address(c.conf))
	d := c.nimbus(zktest.Config(proxy.Port), config.Config{config.TaskTimeout.Name: timeout.Seconds()})
	d.submit("t", 1)
	state := c.topology("t")
	beaten := time.Now()
	must(t, c.beat(t.Context(), state.ID, state.Assignment.Workers[0], stats.Task{}))
	d.summary("t")
	must(t, d.SetActive(t.Context(), "t", false)) // makes a pass, in which nimbus sees the heartbeat
	proxy.Freeze()
	// The time until the freeze does count, and on a busy machine may be all of the timeout.
	left := timeout - time.Since(beaten)
	// Nimbus waits longer than the task timeout before it says this.
	if _, err := d.Topologies(t.Context()); err == nil || !strings.Contains(err.Error(), "no connection to ZooKeeper") {
		t.Errorf("without ZooKeeper, a call gave %v", err)
	}
	thawed := time.Now()
	proxy.Restore()
	c.awaitGeneration("t", 2)
	if waited := time.Since(thawed); waited < left/4 {
		t.Errorf("the worker was replaced %v after the thaw", waited)
	}
}

func TestTopologyInfoHasEachTasksFiguresAndEachComponentsErrors(t *testing.T) {
	c := newCluster(t)
	c.supervisor("a", 1, 2)
	d := c.nimbus()
	d.submit("t", 2)
	state := c.topology("t")
	figures := stats.Task{Outputs: []stats.Output{{Stream: "default", Emitted: 42}}}
	must(t, c.beat(t.Context(), state.ID, state.Assignment.Workers[0], figures))
	for _, text := range []string{"older", "newer"} {
		must(t, c.state.ReportError(t.Context(), state.ID, "count", stats.ErrorReport{Text: text, Host: "a", Port: 2, Time: time.Now()}))
	}
	info, err := d.TopologyInfoByName(t.Context(), "t")
	must(t, err)
	for i, want := range []struct {
		component string
		port      int
		stats     map[int]stats.Task
	}{
		{"count", 1, map[int]stats.Task{1: figures, 2: figures}},
		{"count", 2, map[int]stats.Task{}},
		{"lines", 1, map[int]stats.Task{5: figures}},
	} {
		got := info.Executors[i]
		if got.Component != want.component || got.Spout != (i == 2) || got.Port != want.port || !reflect.DeepEqual(got.Stats, want.stats) {
			t.Errorf("executor %d is %+v", i, got)
		}
	}
	if got := info.Errors["count"]; len(info.Errors) != 2 || len(got) != 2 || got[0].Text != "newer" || got[0].Host != "a" {
		t.Errorf("the errors are %+v", info.Errors)
	}
}

func TestAJobHasFinishedOnlyWhileItsCoordinatorSaysSo(t *testing.T) {
	c := newCluster(t)
	c.supervisor("a", 1)
	d := c.nimbus()
	d.submit("t", 1)
	state := c.topology("t")
	await := func(finished bool) (stop func()) {
		stop = c.keepBeating(state.ID, state.Assignment.Workers[0], stats.Task{Started: true, Checkpoints: &stats.Checkpoints{Finished: finished}})
		testenv.Eventually(t, "the list and the description to agree with the heartbeat", func() bool {
			info, err := d.TopologyInfoByName(t.Context(), "t")
			must(t, err)
			return info.Finished == finished && d.summary("t").Finished == finished && info.Status == "ACTIVE"
		})
		return stop
	}
	await(true)()
	await(false)()
	defer await(true)()
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Wait: new(time.Hour)}))
	if d.summary("t").Finished {
		t.Error("a job that is about to start again is said to have finished")
	}
}
