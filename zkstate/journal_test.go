package zkstate

import (
	"errors"
	"strings"
	"testing"
)

func claimantOf(t TopologyState, id string) Claimant {
	w := t.Assignment.Workers[0]
	return Claimant{TopologyID: id, SupervisorID: w.SupervisorID, Port: w.Port, Generation: w.Generation}
}

func TestAJournalHasOneWriterAndOutlivesItsTopology(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	first, moved, second := oneWorker("first", 1, 1), oneWorker("first", 1, 2), oneWorker("second", 1, 1)
	must(t, errors.Join(leader.Create(t.Context(), first), leader.Create(t.Context(), second)))
	claim := func(claimant Claimant, want string) *Journal {
		t.Helper()
		journal, document, err := c.ClaimJournal(t.Context(), "counts", claimant)
		if must(t, err); string(document) != want {
			t.Fatalf("got %s; want %s", document, want)
		}
		return journal
	}
	expectFenced := func(j *Journal) {
		t.Helper()
		if err := j.Write(t.Context(), []byte("0")); !errors.Is(err, ErrSuperseded) {
			t.Fatalf("an old writer got %v", err)
		}
	}

	old := claim(claimantOf(first, "first"), "")
	must(t, old.Write(t.Context(), []byte("1")))
	rebuilt := claim(claimantOf(first, "first"), "1")
	expectFenced(old)
	rebuilt.version-- // as after a write whose answer was lost
	must(t, rebuilt.Write(t.Context(), []byte("2")))

	must(t, leader.SetAssignment(t.Context(), "first", moved.Assignment))
	expectFenced(rebuilt)
	if _, _, err := c.ClaimJournal(t.Context(), "counts", claimantOf(first, "first")); !errors.Is(err, ErrSuperseded) {
		t.Fatalf("an old generation's claim gave %v", err)
	}
	if _, _, err := c.ClaimJournal(t.Context(), "counts", claimantOf(second, "second")); err == nil || !strings.Contains(err.Error(), "topology first is using it") {
		t.Fatalf("another topology's claim gave %v", err)
	}

	must(t, errors.Join(leader.Remove(t.Context(), "first"), leader.Sweep(t.Context()), c.Sync(t.Context())))
	claim(claimantOf(second, "second"), "2")
}
