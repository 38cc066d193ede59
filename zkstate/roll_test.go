package zkstate

import (
	"os"
	"slices"
	"testing"
	"time"
)

func TestTheSampleOfARollIsRead(t *testing.T) {
	data, err := os.ReadFile("testdata/roll.json")
	must(t, err)
	var record rollRecord
	must(t, decode(data, &record))
	want := []KnownSupervisor{{"a", "node1", 8000, time.Time{}}, {"b", "node2", 8000, time.Date(2026, 3, 1, 9, 14, 2, 0, time.UTC)}}
	if !slices.Equal(record.Supervisors, want) {
		t.Errorf("got %+v", record.Supervisors)
	}
}
