package zkstate

import (
	"os"
	"testing"
	"time"
)

func TestStoredDrainsOpen(t *testing.T) {
	data, err := os.ReadFile("testdata/drains.json")
	must(t, err)
	var record drainsRecord
	must(t, decode(data, &record))
	if !record.Hosts["node3"].Equal(time.Date(2026, 10, 1, 8, 30, 0, 0, time.UTC)) || record.Hosts.Has("node1") {
		t.Errorf("got %v", record)
	}
}
