package zkstate

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
)

func claimState(t *testing.T, c *Client, topology TopologyState) (*StateClaim, StateRecord) {
	t.Helper()
	claim, record, err := c.ClaimState(t.Context(), "counts", claimantOf(topology, topology.ID))
	must(t, err)
	return claim, record
}

func committed(t *testing.T, c *Client) manifest.Checkpoint {
	t.Helper()
	must(t, c.Sync(t.Context()))
	record, err := c.ReadState(t.Context(), "counts")
	must(t, err)
	if record.Committed == nil {
		return manifest.Checkpoint{}
	}
	return *record.Committed
}

func TestOnlyTheLatestRunOfAnAssignedWorkerCommits(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	first, moved := oneWorker("first", 1, 1), oneWorker("first", 1, 2)
	must(t, leader.Create(t.Context(), first, nil))
	expectFenced := func(claim *StateClaim, want error) {
		t.Helper()
		if err := claim.Commit(t.Context(), manifest.Checkpoint{Number: 9}); !errors.Is(err, want) {
			t.Fatalf("an old run got %v", err)
		}
	}

	old, _ := claimState(t, c, first)
	must(t, old.Commit(t.Context(), manifest.Checkpoint{Number: 1}))
	next, record := claimState(t, c, first)
	if record.Run != 2 || record.Committed.Run != 1 || record.Committed.Number != 1 {
		t.Fatalf("the second claim gave %+v", record)
	}
	expectFenced(old, ErrSuperseded)

	must(t, leader.SetAssignment(t.Context(), "first", moved.Assignment))
	expectFenced(next, ErrSuperseded)
	if _, _, err := c.ClaimState(t.Context(), "counts", claimantOf(first, "first")); !errors.Is(err, ErrSuperseded) {
		t.Fatalf("an old generation's claim gave %v", err)
	}
	last, _ := claimState(t, c, moved)
	must(t, leader.Remove(t.Context(), "first"))
	expectFenced(last, ErrGone)

	second := oneWorker("second", 1, 1)
	must(t, errors.Join(leader.Sweep(t.Context()), leader.Create(t.Context(), second, nil)))
	if _, resumed := claimState(t, c, second); resumed.Run != 4 || resumed.ID != record.ID || resumed.Committed.Number != 1 {
		t.Fatalf("the next topology got %+v", resumed)
	}
}

func TestAPinFencesNoClaimAndACommitMayBeRepeated(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	must(t, leader.Create(t.Context(), topology, nil))
	claim, _ := claimState(t, c, topology)
	must(t, claim.Commit(t.Context(), manifest.Checkpoint{Number: 1}))

	must(t, leader.EditState(t.Context(), "counts", func(r *StateRecord) error {
		must(t, claim.Commit(t.Context(), manifest.Checkpoint{Number: 2})) // the first time, between the read and the write
		r.Savepoints = map[string]manifest.Checkpoint{"kept": *r.Committed}
		return nil
	}))
	must(t, claim.Commit(t.Context(), manifest.Checkpoint{Number: 3}))
	must(t, claim.Commit(t.Context(), manifest.Checkpoint{Number: 2}))
	record, err := c.ReadState(t.Context(), "counts")
	if must(t, err); record.Committed.Number != 3 || len(record.Pins()) != 1 || record.Pins()[0].Number != 2 {
		t.Fatalf("got %+v, with the pins %+v", record.Committed, record.Pins())
	}
}

func TestNothingCommitsDuringATrial(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	topology.Topology.Name, topology.Topology.Origin = "counts", &graph.Origin{Parameters: "digest"}
	topology.Topology.Change = &Change{Stage: Trying}
	must(t, leader.Create(t.Context(), topology, func(*StateRecord) error { return nil }))
	claim, _ := claimState(t, c, topology)

	brief, cancel := context.WithTimeout(t.Context(), 3*commitPause)
	defer cancel()
	if err := claim.Commit(brief, manifest.Checkpoint{Number: 1}); err == nil || committed(t, c).Number != 0 {
		t.Fatalf("a commit during the trial gave %v", err)
	}
	topology.Topology.Change = nil
	must(t, leader.Update(t.Context(), topology, nil))
	must(t, claim.Commit(t.Context(), manifest.Checkpoint{Number: 1}))
	if got := committed(t, c); got.Number != 1 || got.Origin.Parameters != "digest" {
		t.Fatalf("after the trial: %+v", got)
	}
}

func TestATopologyThatIsKilledOnTrialCommitsNothing(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	topology.Topology.Name, topology.Topology.Status = "counts", Killed
	must(t, leader.Create(t.Context(), topology, func(r *StateRecord) error {
		r.Trial = &Trial{Committed: &manifest.Checkpoint{Number: 7}}
		return nil
	}))
	claim, _ := claimState(t, c, topology)

	brief, cancel := context.WithTimeout(t.Context(), 3*commitPause)
	defer cancel()
	if err := claim.Commit(brief, manifest.Checkpoint{Number: 1}); err == nil {
		t.Fatal("the new code committed")
	}
	must(t, leader.RemoveKilled(t.Context(), topology))
	if got := committed(t, c); got.Number != 7 {
		t.Fatalf("it left %+v", got)
	}
}

func TestAKillEndsTheLastRunSoThatItsFilesAreSwept(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	topology.Topology.Name = "counts"
	must(t, leader.Create(t.Context(), topology, nil))
	claim, claimed := claimState(t, c, topology)
	must(t, claim.Commit(t.Context(), manifest.Checkpoint{Number: 7}))
	must(t, leader.RemoveKilled(t.Context(), topology))
	last := committed(t, c)
	record, err := c.ReadState(t.Context(), "counts")
	must(t, err)
	if last.Number != 7 || record.Run <= claimed.Run || record.Lineage != claimed.Lineage {
		t.Errorf("run %d left %+v", claimed.Run, record)
	}
}

func TestATopologyWhoseRecordIsGoneDoesNotStartEmpty(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	topology.Topology.Origin = &graph.Origin{}
	must(t, leader.Create(t.Context(), topology, nil))
	_, _, err := c.ClaimState(t.Context(), "counts", claimantOf(topology, "id"))
	if err == nil || !strings.Contains(err.Error(), "storm state restore counts") {
		t.Fatalf("got %v", err)
	}
}

func TestAWatcherLearnsOfADrop(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	var before StateRecord
	must(t, leader.EditState(t.Context(), "counts", func(r *StateRecord) error {
		r.Run, r.Committed = 7, &manifest.Checkpoint{Number: 1}
		before = *r
		return nil
	}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var after StateRecord
	drop := sync.OnceFunc(func() {
		must(t, leader.EditState(ctx, "counts", func(r *StateRecord) error { r.Drop(); return nil }))
	})
	c.WatchStates(ctx, func(records map[string]StateRecord) {
		drop()
		if after = records["counts"]; after.IsDropped(before.ID) {
			cancel()
		}
	})
	if !after.IsDropped(before.ID) || after.ID == before.ID || after.Lineage == before.Lineage || after.Run <= before.Run || after.Committed != nil {
		t.Fatalf("%+v became %+v", before, after)
	}
}

func TestTheSampleOfAStateRecordIsRead(t *testing.T) {
	data, err := os.ReadFile("testdata/state.json")
	must(t, err)
	var r StateRecord
	must(t, decode(data, &r))
	pins := r.Pins()
	if r.Run != 4 || r.Committed.Manifest.Name != "4-31.manifest" || r.Committed.Origin.KeyFields["count"] != 1 ||
		len(pins) != 2 || pins[0].Number != 12 || pins[1].Number != 31 || !r.IsDropped("older") || r.Lineage == "" {
		t.Fatalf("got %+v", r)
	}
}

func TestACommitWaitsOutAnOutage(t *testing.T) {
	conf := startZooKeeper(t)
	leader, topology := lead(t, conf), oneWorker("id", 1, 1)
	c, proxy := connectByProxy(t, conf)
	must(t, leader.Create(t.Context(), topology, nil))
	claim, _ := claimState(t, c, topology)

	proxy.Freeze()
	outcome := make(chan error, 1)
	background(t, func(ctx context.Context) { outcome <- claim.Commit(ctx, manifest.Checkpoint{Number: 1}) })
	proxy.Refuse()
	awaitCutOff(t, c)
	proxy.Restore()
	must(t, <-outcome)
	if got := committed(t, c); got.Number != 1 {
		t.Fatalf("after the outage: %+v", got)
	}
}

func TestAPasswordClosesTheRecordOfAState(t *testing.T) {
	conf := startZooKeeper(t)
	closed := config.Merge(conf, password("gale:secret"))
	must(t, lead(t, closed).EditState(t.Context(), "counts", func(*StateRecord) error { return nil }))
	at := linkOf(t, connect(t, closed)).paths.of(statesDir, "counts")
	if _, _, err := clientWith(t, conf, "gale:other").Get(at); !errors.Is(err, zk.ErrNoAuth) {
		t.Fatalf("a client with another password got %v", err)
	}
}
