package zkstate

import (
	"errors"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/program"
)

func claimantOf(t TopologyState, id string) Claimant {
	w := t.Assignment.Workers[0]
	return Claimant{TopologyID: id, WorkerID: w.ID()}
}

func TestAJournalHasOneWriterAndOutlivesItsTopology(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	first, moved, second := oneWorker("first", 1, 1), oneWorker("first", 1, 2), oneWorker("second", 1, 1)
	must(t, errors.Join(leader.Create(t.Context(), first, nil), leader.Create(t.Context(), second, nil)))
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

func TestAWriterLearnsOfAnEditBeforeItReplacesIt(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	must(t, leader.Create(t.Context(), topology, nil))
	journal, _, err := c.ClaimJournal(t.Context(), "counts", claimantOf(topology, "id"))
	must(t, errors.Join(err, journal.Write(t.Context(), []byte("1"))))

	must(t, leader.EditJournal(t.Context(), "counts", func(state JournalState) ([]byte, error) {
		if string(state.Document) == "1" { // the writer gets in between the read and the edit
			must(t, journal.Write(t.Context(), []byte("2")))
		}
		return append(state.Document, '0'), nil
	}))
	edited, ok := errors.AsType[*program.EditedError](journal.Write(t.Context(), []byte("3")))
	if !ok || string(edited.Document) != "20" {
		t.Fatalf("got %+v", edited)
	}
	must(t, journal.Write(t.Context(), []byte("30")))
}

func TestJournalsAreDeletedTogetherOnceTheirTopologyIsGone(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, topology := lead(t, conf), connect(t, conf), oneWorker("id", 1, 1)
	must(t, leader.Create(t.Context(), topology, nil))
	for _, name := range []string{"counts", "counts@in/0", "other"} {
		_, _, err := c.ClaimJournal(t.Context(), name, claimantOf(topology, "id"))
		must(t, err)
	}
	beside := func(name string) bool { return strings.HasPrefix(name, "counts@") }
	if err := leader.DeleteJournals(t.Context(), "counts", beside); err == nil {
		t.Fatal("those of a running topology were deleted")
	}
	must(t, errors.Join(leader.Remove(t.Context(), "id"), leader.DeleteJournals(t.Context(), "counts", beside), c.Sync(t.Context())))
	if names, err := c.Journals(t.Context()); err != nil || strings.Join(names, " ") != "other" {
		t.Errorf("got %q, %v", names, err)
	}
}
