package zkstate

import (
	"crypto/rand"
	"errors"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/testenv"
)

// awaitNimbuses waits until those ports are listed, the first as the leader.
func awaitNimbuses(t *testing.T, c *Client, ports ...int) {
	t.Helper()
	testenv.Eventually(t, "the list of nimbuses", func() bool {
		nimbuses, _ := c.Nimbuses(t.Context())
		return slices.EqualFunc(nimbuses, ports, func(n Nimbus, port int) bool { return n.Port == port && n.Leader == (port == ports[0]) })
	})
}

func TestAStandbyTakesOverWhenTheLeaderStops(t *testing.T) {
	conf := startZooKeeper(t)
	first, second := connect(t, conf), connect(t, conf)
	firstTerm := campaign(t, first, 2).await(t, "the first term", term.isOn)
	standby := campaign(t, second, 1)
	awaitNimbuses(t, second, 2, 1)
	if len(standby.All()) > 0 {
		t.Fatal("both lead")
	}
	if serial, err := firstTerm.NextSerial(t.Context()); serial != 1 || err != nil {
		t.Errorf("the first serial is %d, %v", serial, err)
	}
	first.Close()
	if serial, err := standby.await(t, "the second term", term.isOn).NextSerial(t.Context()); serial != 2 || err != nil {
		t.Errorf("the second serial is %d, %v", serial, err)
	}
	awaitNimbuses(t, second, 1)
}

func TestARestartedNimbusDoesNotWaitForItsOldSessionAndFencesIt(t *testing.T) {
	conf := startZooKeeper(t)
	old := campaign(t, connect(t, conf), 1).await(t, "the first term", term.isOn)
	must(t, old.Create(t.Context(), oneWorker("t", 1, 1), nil))
	current := lead(t, conf)
	testenv.Eventually(t, "the old term to end", old.isOver)

	_, serialErr := old.NextSerial(t.Context())
	for write, err := range map[string]error{
		"NextSerial":    serialErr,
		"Create":        old.Create(t.Context(), oneWorker("u", 1, 1), nil),
		"SetTopology":   old.SetTopology(t.Context(), "t", Topology{Status: Killed}),
		"SetAssignment": old.SetAssignment(t.Context(), "t", Assignment{}),
		"Remove":        old.Remove(t.Context(), "t"),
	} {
		if !errors.Is(err, ErrDeposed) {
			t.Errorf("%s by the old leader gave %v", write, err)
		}
	}
	cluster, err := current.Cluster(t.Context())
	must(t, err)
	if got := cluster.Topologies; len(got) != 1 || got[0].Topology.Status != Active || got[0].Assignment.Generation != 1 {
		t.Errorf("the old leader changed the cluster to %+v", got)
	}
}

func TestACutConnectionEndsTheTermButNotThePlace(t *testing.T) {
	conf := startZooKeeper(t)
	c, proxy := connectByProxy(t, conf)
	terms := campaign(t, c, 1)
	first := terms.await(t, "a term", term.isOn)
	standby := campaign(t, connect(t, conf), 2)
	awaitNimbuses(t, c, 1, 2)
	proxy.Cut()
	testenv.Eventually(t, "the term to end", first.isOver)
	if err := first.Create(t.Context(), oneWorker("t", 1, 1), nil); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a write after the cut gave %v", err)
	}
	must(t, terms.await(t, "another term", term.isOn).Create(t.Context(), oneWorker("t", 1, 1), nil))
	if len(standby.All()) > 0 {
		t.Error("the standby led")
	}
}

func TestALeaderWhoseSessionExpiresComesBackAsAStandby(t *testing.T) {
	conf := startZooKeeper(t)
	c, proxy := connectByProxy(t, conf, shortSession)
	first := campaign(t, c, 1).await(t, "a term", term.isOn)
	other := connect(t, conf)
	standby := campaign(t, other, 2)
	proxy.Freeze()
	standby.await(t, "the standby's term", term.isOn)
	testenv.Eventually(t, "the first term to end", first.isOver)
	proxy.Restore()
	awaitNimbuses(t, other, 2, 1)
}

func TestRecordsAreCompressedWhenLargeAndRefusedWhenTooLarge(t *testing.T) {
	leader := lead(t, startZooKeeper(t))
	large := oneWorker("large", 1, 1)
	large.Assignment.Workers[0].Executors = graph.Range{First: 1, Last: graph.MaxTasks}.Split(graph.MaxTasks)
	must(t, leader.Create(t.Context(), large, nil))

	noise := func(bytes int) []byte {
		data := make([]byte, bytes)
		rand.Read(data)
		return data
	}
	if err := leader.SetAssignment(t.Context(), "large", Assignment{LinkSecret: noise(1 << 20)}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a record over the limit gave %v", err)
	}
	together := oneWorker("together", 1, 1)
	together.Assignment.LinkSecret, together.Topology.Platforms = noise(800_000), slices.Repeat([]string{"a"}, 100_000)
	if err := leader.Create(t.Context(), together, nil); !errors.Is(err, ErrTooLarge) {
		t.Errorf("two records over the limit gave %v", err)
	}
	cluster, err := leader.Cluster(t.Context()) // over the same link, so it was not dropped
	must(t, err)
	if len(cluster.Topologies) != 1 || cluster.Topologies[0].Assignment.Tasks() != graph.MaxTasks {
		t.Errorf("read back %d topologies, or the wrong one", len(cluster.Topologies))
	}
}
