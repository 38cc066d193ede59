//go:build linux

package test

import (
	"regexp"
	"testing"
)

func TestHooksSurroundEachWorkerThroughARebalanceAndAKill(t *testing.T) {
	o := startCluster(t, 2)
	count := func(event string) (n int) {
		for _, noted := range o.notes() {
			if noted.Key == event {
				n++
			}
		}
		return n
	}
	o.succeeds(o.probe("hooked"))
	o.eventually("both tuples' outcomes", func() bool { return count("outcome") == 2 })
	o.succeeds(o.storm("rebalance", "hooked", "-n", "1", "-w", "0"))
	o.eventually("the new worker's outcomes", func() bool { return count("outcome") == 4 })
	o.succeeds(o.storm("kill", "hooked", "-w", "0"))
	o.eventually("all three workers' hooks to stop", func() bool { return count("stop") == 3 })

	for event, want := range map[string]int{"start": 3, "prepare": 6, "emitted": 4, "executed": 4, "cleanup": 6} {
		o.equal("the notes of "+event, count(event), want)
	}
	lives := map[int]string{}
	for _, noted := range o.notes() {
		lives[noted.PID] += noted.Key + " "
	}
	inOrder := regexp.MustCompile(`^start prepare ((prepare|emitted|executed|outcome) )*(cleanup )+stop $`)
	for pid, life := range lives {
		if !inOrder.MatchString(life) {
			t.Errorf("the hooks of worker %d heard: %s", pid, life)
		}
	}
}
