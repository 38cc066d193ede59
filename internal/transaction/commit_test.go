package transaction

import (
	"fmt"
	"testing"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
)

func TestAWriterRemembersTheStoresThatItWroteLast(t *testing.T) {
	var journals program.MemoryJournals
	lineage := Lineage{}.Extend(1)
	writer := NewWriter("state", "count", 0, journals.Claim)
	for txid := int64(1); txid <= maxReceipts+1; txid++ {
		commit, store := &Commit{TxID: txid, Lineage: lineage, Writer: writer}, fmt.Sprint("store ", txid)
		receipt, err := commit.Receipt(t.Context(), store)
		testenv.Must(t, err)
		commit.Confirm(store, receipt)
		testenv.Must(t, writer.Save(t.Context()))
	}

	successor := &Commit{TxID: 1000, Lineage: lineage.Extend(1000), Writer: NewWriter("state", "count", 0, journals.Claim)}
	for store, want := range map[string]int64{"store 1": 0, "store 2": 2, "store 257": 257} {
		receipt, err := successor.Receipt(t.Context(), store)
		if err != nil || receipt.Owed(1000) != want {
			t.Errorf("%s has %+v, %v; want %d", store, receipt, err, want)
		}
	}
}
