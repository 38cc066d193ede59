package kafka

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestAReceiptIsWrittenAsInTheSample(t *testing.T) {
	type stored struct {
		Topic, Key, Value string
		Partition         int32
		TransactionalID   string `json:"transactional_id"`
	}
	text, err := os.ReadFile("testdata/receipt.json")
	testenv.Must(t, err)
	var want stored
	testenv.Must(t, json.Unmarshal(text, &want))

	p := producer{writer: want.Key}
	r := receipt(want.Topic, p.writer, 41_000_002)
	if got := (stored{r.Topic, string(r.Key), string(r.Value), r.Partition, p.id()}); got != want {
		t.Errorf("got %+v", got)
	}
}
