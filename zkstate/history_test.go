package zkstate

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"
)

func TestTheHistoryKeepsTheLatestKilledTopologiesOnceEach(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	kill := func(id string) []PastTopology {
		topology := oneWorker(id, 1, 1)
		topology.Topology.Name, topology.Topology.Owner = "counts", "grace"
		must(t, leader.Create(t.Context(), topology, nil))
		must(t, leader.addToHistory(t.Context(), topology)) // as a removal that was interrupted has
		must(t, leader.RemoveKilled(t.Context(), topology))
		past, err := c.History(t.Context())
		must(t, err)
		return past
	}

	sample, err := os.ReadFile("testdata/history.json")
	must(t, err)
	at := leader.link.paths.of(historyNode)
	_, err = leader.write(t.Context(), createOp(at, sample, zk.FlagPersistent))
	must(t, err)
	if past := kill("first"); !slices.Equal(past, []PastTopology{{"wc-1-1798700000", "ada"}, {"first", "grace"}}) {
		t.Errorf("the history is %v", past)
	}

	full := historyRecord{Version: recordVersion}
	for i := range historyKept {
		full.Topologies = append(full.Topologies, PastTopology{ID: strconv.Itoa(i)})
	}
	must(t, leader.set(t.Context(), at, full))
	if past := kill("second"); len(past) != historyKept || past[0].ID != "1" || past[historyKept-1].ID != "second" {
		t.Errorf("the history has %d, from %v to %v", len(past), past[0], past[len(past)-1])
	}
}
