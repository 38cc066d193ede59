package keeper

import (
	"fmt"
	"testing"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate"
)

func TestAStateStaysKnownUntilZooKeeperSaysThatItIsGone(t *testing.T) {
	before, err := readKnown("testdata")
	testenv.Must(t, err)
	after := nextKnown(before, map[string]zkstate.StateRecord{
		"dropped": {ID: "e", Dropped: []string{"a"}},
		"emptied": {ID: "b"},
		"reused":  {ID: "f", Committed: &manifest.Checkpoint{}},
		"saved":   {ID: "g", Savepoints: map[string]manifest.Checkpoint{"monday": {}}},
	})
	if got, want := fmt.Sprint(after), "[{forgotten c} {reused d} {reused f} {saved g}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
