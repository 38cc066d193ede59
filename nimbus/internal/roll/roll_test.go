package roll

import (
	"strings"
	"testing"
	"time"
)

func TestADaemonIsMissedUntilItReturnsIsRetiredOrADayHasPassed(t *testing.T) {
	a, b, c := Daemon{ID: "a", Host: "h", Port: 1}, Daemon{ID: "b", Host: "h", Port: 2}, Daemon{ID: "c", Host: "other"}
	wiped := Daemon{ID: "new", Host: "h", Port: 1}
	var r Roll
	now := time.Now()
	for i, step := range []struct {
		after           time.Duration
		present         []Daemon
		retired, missed string
	}{
		{0, []Daemon{a, b, c}, "", ""},
		{time.Second, []Daemon{b, c}, "", "a"},
		{time.Second, nil, "", "bca"},
		{time.Second, []Daemon{wiped}, "", "bc"},
		{time.Second, []Daemon{wiped}, "c", "b"},
		{23 * time.Hour, []Daemon{wiped}, "", "b"},
		{time.Hour, []Daemon{wiped}, "", ""},
	} {
		now = now.Add(step.after)
		var ids []string
		for _, d := range r.Call(step.present, func(d Daemon) bool { return d.ID == step.retired }, now) {
			ids = append(ids, d.ID)
		}
		if missed := strings.Join(ids, ""); missed != step.missed {
			t.Errorf("step %d misses %q, want %q", i, missed, step.missed)
		}
	}
}
