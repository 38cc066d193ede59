package zkstate

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
)

func TestWatchesFollowATopologyFromAbsenceToAbsence(t *testing.T) {
	conf := startZooKeeper(t)
	c := connect(t, conf)
	var all history[map[string]Assignment]
	var one history[*TopologyState]
	background(t, func(ctx context.Context) { c.WatchAssignments(ctx, all.Add) })
	background(t, func(ctx context.Context) { c.WatchTopology(ctx, oddID, one.Add) })
	awaitAbsence := func() {
		all.await(t, "no assignment", func(m map[string]Assignment) bool { return len(m) == 0 })
		one.await(t, "no topology", func(s *TopologyState) bool { return s == nil })
	}
	awaitAbsence()

	leader := lead(t, conf)
	must(t, leader.Create(t.Context(), oneWorker(oddID, 1, 1), nil))
	for generation := range int64(50) {
		must(t, leader.SetAssignment(t.Context(), oddID, oneWorker(oddID, 1, generation+1).Assignment))
	}
	must(t, leader.SetTopology(t.Context(), oddID, Topology{Status: Inactive}))
	all.await(t, "the last assignment", func(m map[string]Assignment) bool { return m[oddID].Generation == 50 })
	one.await(t, "the last state", func(s *TopologyState) bool {
		return s != nil && s.Assignment.Generation == 50 && s.Topology.Status == Inactive && s.Topology.Version == recordVersion
	})

	must(t, leader.Remove(t.Context(), oddID))
	awaitAbsence()
}

func TestWatchesNeverTakeAnOutageForAbsence(t *testing.T) {
	conf := startZooKeeper(t)
	leader := lead(t, conf)
	must(t, leader.Create(t.Context(), oneWorker("t", 1, 1), nil))
	c, proxy := connectByProxy(t, conf, shortSession)
	var all history[map[string]Assignment]
	var one history[*TopologyState]
	background(t, func(ctx context.Context) { c.WatchAssignments(ctx, all.Add) })
	background(t, func(ctx context.Context) { c.WatchTopology(ctx, "t", one.Add) })
	background(t, func(ctx context.Context) { _ = c.RegisterSupervisor(ctx, Supervisor{ID: "s"}) })
	generation := int64(1)
	changeAndCheck := func(meanwhile func()) {
		generation++
		must(t, leader.SetAssignment(t.Context(), "t", oneWorker("t", 1, generation).Assignment))
		meanwhile()
		all.await(t, "the assignment", func(m map[string]Assignment) bool { return m["t"].Generation == generation })
		one.await(t, "the topology", func(s *TopologyState) bool { return s != nil && s.Assignment.Generation == generation })
	}
	for _, outage := range []func(){
		proxy.Cut,
		func() { proxy.Refuse(); awaitCutOff(t, c) },
		func() { proxy.Freeze(); awaitSupervisors(t, leader, 0) }, // until the session has expired
	} {
		awaitSupervisors(t, leader, 1)
		outage()
		changeAndCheck(proxy.Restore)
		changeAndCheck(func() {})
	}
	awaitSupervisors(t, leader, 1)
	for _, assignments := range all.All() {
		if len(assignments) != 1 {
			t.Errorf("was told of the assignments %v", assignments)
		}
	}
	for _, state := range one.All() {
		if state == nil {
			t.Error("was told that the topology is absent")
		}
	}
}

func TestRequestsLeftFromABrokenConnectionHideNoChange(t *testing.T) {
	conf := startZooKeeper(t)
	leader := lead(t, conf)
	must(t, leader.Create(t.Context(), oneWorker("t", 1, 1), nil))
	c, proxy := connectByProxy(t, conf)
	var all history[map[string]Assignment]
	background(t, func(ctx context.Context) { c.WatchAssignments(ctx, all.Add) })
	for generation := int64(1); generation <= 15; generation++ {
		all.await(t, "the assignment", func(m map[string]Assignment) bool { return m["t"].Generation == generation })
		broken := linkOf(t, c)
		proxy.Freeze()
		broken.hangUp()
		awaitCutOff(t, c)
		for range 32 { // as callers do that saw the link whole a moment ago
			background(t, func(context.Context) { _, _, _ = broken.conn.Exists("/") })
		}
		must(t, leader.SetAssignment(t.Context(), "t", oneWorker("t", 1, generation+1).Assignment))
		proxy.Restore()
	}
}

func awaitSupervisors(t *testing.T, leader *Leader, count int) (supervisors []Supervisor) {
	t.Helper()
	testenv.Eventually(t, "the number of supervisors to change", func() bool {
		cluster, err := leader.Cluster(t.Context())
		must(t, err)
		supervisors = cluster.Supervisors
		return len(supervisors) == count
	})
	return supervisors
}

// An ensemble that is electing a leader takes connections, and drops them again at once.
func TestAConnectionThatBreaksBeforeItIsUsedDoesNotTakeTheNextWithIt(t *testing.T) {
	c, proxy := connectByProxy(t, startZooKeeper(t))
	for range 3 {
		_, err := c.Cluster(t.Context()) // with no watch to restore, the library would be slow to see the break
		must(t, err)
		first := linkOf(t, c)
		proxy.Cut()
		testenv.Eventually(t, "a second connection", func() bool {
			first.mu.Lock()
			defer first.mu.Unlock()
			return first.latest != first
		})
		proxy.Cut()
		testenv.Eventually(t, "a connection that works", func() bool { return c.Health() == nil && c.Sync(t.Context()) == nil })
	}
}

func TestAPathIsWatchedOnceHoweverOftenItIsRead(t *testing.T) {
	cache, at := newCache(func(string) {}), watch{path: "/a/b"}
	var reads, watches int
	read := func(l *link) {
		<-cache.load(l, at, func(arm bool) (any, bool, error) {
			reads++
			if arm {
				watches++
			}
			return nil, true, nil
		}).ready
	}
	first, second := new(link), new(link)
	for _, step := range []struct {
		what           string
		do             func()
		reads, watches int
	}{
		{"the first read", func() { read(first) }, 1, 1},
		{"a repeated read", func() { read(first) }, 1, 1},
		{"a read after a reconnection", func() { read(second) }, 2, 1},
		{"a read after a write", func() { cache.forget(at); read(second) }, 3, 1},
		{"a read after the watch fired", func() {
			cache.watchFired(zk.Event{Type: zk.EventNodeDataChanged, Path: at.path})
			read(second)
		}, 4, 2},
	} {
		if step.do(); reads != step.reads || watches != step.watches {
			t.Fatalf("after %s: %d reads and %d watches, want %d and %d", step.what, reads, watches, step.reads, step.watches)
		}
	}
}

func TestADamagedRecordStopsNothing(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	must(t, leader.Create(t.Context(), oneWorker("damaged", 1, 1), nil))
	var all history[map[string]Assignment]
	background(t, func(ctx context.Context) { c.WatchAssignments(ctx, all.Add) })
	all.await(t, "the first assignment", func(m map[string]Assignment) bool { return len(m) == 1 })

	_, err := leader.write(t.Context(), setOp(c.paths.of(assignmentsDir, "damaged"), []byte(`{"vers`)))
	must(t, err)
	must(t, leader.Create(t.Context(), oneWorker("sound", 1, 1), nil))
	seen := all.await(t, "the second assignment", func(m map[string]Assignment) bool { return m["sound"].Generation == 1 })
	if len(seen["damaged"].Workers) != 1 {
		t.Errorf("the damaged assignment was delivered as %+v", seen["damaged"])
	}
	cluster, err := leader.Cluster(t.Context())
	must(t, err)
	if len(cluster.Topologies) != 1 || !cluster.Has("damaged") {
		t.Errorf("the cluster is %+v", cluster)
	}
}

func TestARestartedSupervisorTakesOverItsRegistration(t *testing.T) {
	conf := startZooKeeper(t)
	leader := lead(t, conf)
	var clients []*Client
	for run := range 2 {
		c := connect(t, conf) // the first one's session lives on, as a killed process's does
		clients = append(clients, c)
		self := Supervisor{ID: "s", Ports: []int{run}, Started: time.Unix(int64(run), 0)}
		background(t, func(ctx context.Context) { _ = c.RegisterSupervisor(ctx, self) })
		testenv.Eventually(t, "the registration", func() bool { return awaitSupervisors(t, leader, 1)[0].Ports[0] == run })
	}
	clients[0].Close()
	must(t, leader.Sync(t.Context()))
	if got := awaitSupervisors(t, leader, 1)[0]; got.Ports[0] != 1 {
		t.Errorf("the registration is %+v", got)
	}
	clients[1].Close()
	awaitSupervisors(t, leader, 0)
}

func TestAClientOutlivesAServerThatLostItsData(t *testing.T) {
	t.Parallel()
	port := testenv.FreePort(t)
	c := connect(t, zktest.Config(port), shortSession)
	background(t, func(ctx context.Context) { _ = c.RegisterSupervisor(ctx, Supervisor{ID: "s"}) })
	for range 2 {
		stop, err := zktest.Launch(t.Context(), port, t.TempDir(), testenv.Logger(t))
		must(t, err)
		stopOnce := func() { must(t, stop()); stop = func() error { return nil } }
		t.Cleanup(stopOnce)
		testenv.Eventually(t, "the registration", func() bool {
			cluster, err := c.Cluster(t.Context())
			return err == nil && len(cluster.Supervisors) == 1
		})
		stopOnce()
		awaitCutOff(t, c)
	}
}

func TestDeadAndSilentServersArePassedOver(t *testing.T) {
	conf := startZooKeeper(t)
	silent := testenv.StartProxy(t, zktest.Address(conf))
	silent.Freeze()
	refusing := zktest.Address(zktest.Config(testenv.FreePort(t)))
	// The third is no valid name, so it fails without a look-up.
	servers := []string{silent.Address(), refusing, "no..such..name", "127.0.0.1"}
	linkOf(t, connect(t, conf, config.Config{config.ZooKeeperServers.Name: servers, config.ZooKeeperSessionTimeout.Name: 8000}))
}

func TestAServerThatGivesNoSessionIsNamed(t *testing.T) {
	silent := testenv.StartProxy(t, zktest.Address(startZooKeeper(t)))
	silent.Freeze()
	c := connect(t, zktest.Config(silent.Port), shortSession)
	testenv.Eventually(t, "the reason", func() bool {
		return strings.Contains(c.Health().Error(), silent.Address()+" took the connection, but gave no session")
	})
}

func TestCallsEndWithTheirContextOrTheirPatience(t *testing.T) {
	conf := startZooKeeper(t)
	c, proxy := connectByProxy(t, conf)
	linkOf(t, c)
	proxy.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := c.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a call to a frozen server gave %v", err)
	}
	proxy.Restore()

	nowhere := zktest.Config(testenv.FreePort(t))
	_, err := connect(t, nowhere, shortSession).Nimbuses(t.Context())
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), zktest.Address(nowhere)) {
		t.Errorf("a call with no server gave %v", err)
	}
}

func TestConnectNamesABadKey(t *testing.T) {
	for key, value := range map[string]any{config.ZooKeeperRoot.Name: "storm", config.ZooKeeperServers.Name: []string{}} {
		conf := config.Merge(zktest.Config(testenv.FreePort(t)), config.Config{key: value})
		if _, err := Connect(t.Context(), conf, testenv.Logger(t)); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s = %v gave %v", key, value, err)
		}
	}
}
