package main

import "testing"

func TestAudit(t *testing.T) {
	for _, c := range []struct {
		name                         string
		tracks, mayFail              bool
		emitted, acked, failed, seen int64
		sound                        bool
	}{
		{"all acked and seen", true, false, 10, 10, 0, 100, true},
		{"acked but not seen", true, false, 10, 10, 0, 99, false},
		{"seen twice", true, false, 10, 10, 0, 101, false},
		{"never acked", true, false, 10, 9, 0, 100, false},
		{"failed", true, false, 10, 9, 1, 95, false},
		{"failed where that is allowed", true, true, 10, 9, 1, 95, true},
		{"failed, and an acked one not seen", true, true, 10, 9, 1, 89, false},
		{"untracked", false, false, 10, 0, 0, 100, true},
		{"untracked and lost", false, false, 10, 0, 0, 90, false},
	} {
		run := trial{job: job{seenPerTuple: 10}, tracks: c.tracks, mayFail: c.mayFail}
		if err := run.audit(reading{emitted: c.emitted, acked: c.acked, failed: c.failed, seen: c.seen}); (err == nil) != c.sound {
			t.Errorf("%s: the audit gave %v", c.name, err)
		}
	}
}
