package nimbus

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/zkstate"
)

func TestABatchOfTheFirstReleaseIsSkippedOnlyOnceItsTopologyIsGone(t *testing.T) {
	var record struct{ Document json.RawMessage }
	testenv.Must(t, json.Unmarshal(testenv.Sample(t, "v1/records/transactional.json"), &record))
	skip := transaction.Skip{TxID: 42}

	_, err := withSkip(zkstate.JournalState{Running: true, Document: record.Document}, skip)
	if err == nil || !strings.Contains(err.Error(), "kill it, skip, and submit it again") {
		t.Errorf("got %v", err)
	}
	skipped, err := withSkip(zkstate.JournalState{Document: record.Document}, skip)
	if want := `{"epoch":3,"committed":42,"last":{"in/0":{"partition":0,"from":2,"to":4}},"open":[],"skipped":42}`; string(skipped) != want {
		t.Errorf("got %s, %v", skipped, err)
	}
}
