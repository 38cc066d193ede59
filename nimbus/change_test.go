package nimbus_test

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// hasty shortens the time for which a change puts up with failures.
var hasty = config.Config{config.ShutdownGrace.Name: 0.01}

// replacement is for "t", and has another graph than [daemon.submission]: "sum" has tasks 2 to 7.
func (d *daemon) replacement() thriftapi.Submission {
	s := d.submission("t", 2)
	s.Replace, s.Topology.Components[1].ID, s.Topology.Components[1].Config = true, "sum", config.Config{config.Tasks.Name: 6}
	return s
}

// awaitFolders waits until stormdist has just what t runs from.
func (d *daemon) awaitFolders(t zkstate.TopologyState) {
	d.t.Helper()
	testenv.Eventually(d.t, "only the running files to be left", func() bool {
		folders := d.files("stormdist")
		return len(folders) == 1 && folders[0].Name() == t.Dists()[0].ID
	})
}

func wantError(t *testing.T, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("want an error with %q, got %v", mention, err)
		}
	}
}

func TestARebalanceDrainsResizesAndReturnsToItsStatus(t *testing.T) {
	c, crew := newCluster(t), new(crew)
	c.employ(crew, "a", 1, 2, 3)
	d := c.nimbus()
	d.submit("t", 1)
	for i, active := range []bool{true, false} {
		must(t, d.SetActive(t.Context(), "t", active))
		before := c.topology("t")
		crew.busy.Store(true)
		must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Workers: 3, Executors: map[string]int{"count": 9, "__acker": 2}}))
		wantError(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{}), "t is REBALANCING")
		wantError(t, d.SetActive(t.Context(), "t", true), "t is REBALANCING")
		wantError(t, d.Submit(t.Context(), d.replacement()), "t is REBALANCING")
		if got := c.topology("t"); !reflect.DeepEqual(got.Assignment.Workers, before.Assignment.Workers) {
			t.Errorf("the workers did not wait for the drain: %+v", got)
		}
		crew.busy.Store(false)
		for _, w := range c.awaitNoChange().Assignment.Workers {
			if w.Generation != int64(2+i) {
				t.Errorf("%+v was not restarted once", w)
			}
		}
		if got := d.summary("t"); got.Status != string(before.Topology.Status) || got.Workers != 3 || got.Executors != 5 || got.Tasks != 5 {
			t.Errorf("it became %+v", got)
		}
	}
}

func TestARebalanceWaitsItsTimeThroughARestartAndKeepsItsOverrides(t *testing.T) {
	const wait = 2 * time.Second
	c := newCluster(t)
	c.employ(new(crew), "a", 1, 2)
	d := c.nimbus()
	d.submit("t", 1)
	began := time.Now()
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Wait: new(wait), Config: config.Config{
		"own": "value", config.Workers.Name: 2, config.MessageTimeout.Name: 7, config.LocalDir.Name: "/elsewhere", config.TopologyID.Name: "other",
	}}))
	d.stop()
	d = c.nimbus(d.conf)
	after := c.awaitNoChange()
	if waited := time.Since(began); waited < wait || len(after.Assignment.Workers) != 2 || after.Topology.MessageTimeoutSecs != 7 {
		t.Errorf("after %v it is %+v", waited, after)
	}
	var stored bytes.Buffer
	must(t, d.Download(t.Context(), thriftapi.BlobKey(after.Dists()[0].ID, launch.ConfFile), &stored))
	conf, err := config.DecodeStored(stored.Bytes())
	if err != nil || conf["own"] != "value" || conf[config.LocalDir.Name] != nil || config.TopologyID.Get(conf) != after.ID {
		t.Errorf("the configuration is %v, %v", conf, err)
	}
	d.awaitFolders(after)
}

func TestARefusedChangeLeavesEverythingAsItWas(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus(config.Config{config.SlotsPerTopology.Name: 4, config.ExecutorsPerTopology.Name: 4})
	d.submit("t", 1)
	before := c.topology("t")
	for mention, r := range map[string]thriftapi.Rebalancing{
		`no component "typo"`:            {Executors: map[string]int{"typo": 1}},
		"needs 1 or more":                {Executors: map[string]int{"count": 0}},
		config.ExecutorsPerTopology.Name: {Executors: map[string]int{"count": 4}},
		config.SlotsPerTopology.Name:     {Workers: 5},
		"asks for 6 workers":             {Config: config.Config{config.Workers.Name: 6}},
		config.MessageTimeout.Name:       {Config: config.Config{config.MessageTimeout.Name: "soon"}},
		"of memory":                      {Config: config.Config{config.OnHeapMB.Name: 1e6}},
		"the number of tasks":            {Config: config.Config{config.MaxTaskParallelism.Name: 1}},
	} {
		err := d.Rebalance(t.Context(), "t", r)
		if wantError(t, err, mention); !errors.Is(err, thriftapi.ErrInvalidTopology) {
			t.Errorf("%v is not declared", err)
		}
	}
	invalid := d.replacement()
	invalid.Topology.Components[1].Inputs[0].Stream = "nowhere"
	wantError(t, d.Submit(t.Context(), invalid), "nowhere")
	if err := d.Rebalance(t.Context(), "other", thriftapi.Rebalancing{}); !errors.Is(err, thriftapi.ErrNotAlive) {
		t.Errorf("an unknown name gave %v", err)
	}
	if after := c.topology("t"); !reflect.DeepEqual(after, before) || len(d.files("stormdist")) != 1 {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestAChangeThatCannotBeDistributedNeverStopsTheSpouts(t *testing.T) {
	c, crew := newCluster(t), new(crew)
	crew.unfetched.Store(true)
	c.employ(crew, "a", 1, 2)
	d := c.nimbusLogging(hooked(t, map[string]func(){"a topology is changing": func() {
		if now, err := c.state.Cluster(t.Context()); err == nil && crew.unfetched.Load() && now.Topologies[0].Topology.Status != zkstate.Active {
			t.Error("the spouts were stopped")
		}
	}}), hasty)
	d.submit("t", 1)
	before := c.topology("t")
	wantError(t, d.Submit(t.Context(), d.replacement()), "rolled back", "supervisor on a", unfetchedText)
	wantError(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Workers: 2}), "rolled back", unfetchedText)
	if after := c.topology("t"); !reflect.DeepEqual(after.Assignment, before.Assignment) {
		t.Errorf("%+v became %+v", before.Assignment, after.Assignment)
	}
	d.awaitFolders(before)

	crew.unfetched.Store(false)
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Workers: 2})) // the earlier failure is not taken for its own
}

func TestAKillEndsAReplace(t *testing.T) {
	c, crew := newCluster(t), new(crew)
	crew.broken.Store(true)
	c.employ(crew, "a", 1, 2)
	d := c.nimbus(config.Config{config.ShutdownGrace.Name: never})
	must(t, d.Submit(t.Context(), d.replacement())) // with nothing to replace, it submits
	client, s, outcome := d.dial(), d.replacement(), make(chan error, 1)
	go func() { outcome <- client.Submit(t.Context(), s) }()
	c.awaitStage(zkstate.Trying)
	must(t, d.Kill(t.Context(), "t", nil))
	wantError(t, <-outcome, "killed")
	testenv.Eventually(t, "everything to go", func() bool { return len(d.files("stormdist"))+len(c.topologyZnodes()) == 0 })
}
