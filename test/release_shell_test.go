//go:build linux && releases

package test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv/cluster"
)

// awaitWorkersOf waits until there are so many workers, and all run one executable.
func (o *operator) awaitWorkersOf(executable string, count int) {
	o.Helper()
	runsAnother := func(pid int) bool {
		running, _ := os.Readlink(filepath.Join("/proc", strconv.Itoa(pid), "exe"))
		return running != executable
	}
	o.eventually("workers of "+executable, func() bool {
		pids := pidsOf(o.workers())
		return len(pids) == count && !slices.ContainsFunc(pids, runsAnother)
	})
}

func TestAReleasesShellTopologySurvivesAnUpgradeOfOneNodeAtATime(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			u := user{t}
			today := u.build("cmd/storm")
			o := startWith(t, cluster.Options{Slots: []int{1, 1}, Storm: u.buildRelease(commit, "cmd/storm")})
			count := o.submitShell("writer", "topology.workers=2")
			o.awaitShellAcks(count, 3)
			first := pidsOf(o.workers())

			o.check(o.Upgrade(t.Context(), o.Nimbus, today))
			o.awaitShellAcks(count, 10)
			o.equal("the workers' pids", pidsOf(o.workers()), first)

			o.check(o.Upgrade(t.Context(), o.Supervisors[0], today))
			o.awaitWorkersOf(today, 1)
			o.awaitShellAcks(count, 10)
			o.mentions(o.succeeds(o.storm("list")), "1 of 2 workers", "one build")

			o.check(o.Upgrade(t.Context(), o.Supervisors[1], today))
			o.awaitWorkersOf(today, 2)
			o.awaitShellAcks(count, 10)
			victim := pidsOf(o.workers())[0]
			o.check(syscall.Kill(victim, syscall.SIGKILL))
			o.awaitNewWorkers(2, victim)
			o.awaitShellAcks(count, 10)
		})
	}
}

func TestAReleasesNimbusLeavesMixedWorkersWithAnErrorUntilItIsUpgraded(t *testing.T) {
	u := user{t}
	today := u.build("cmd/storm")
	o := startWith(t, cluster.Options{Slots: []int{2}, Storm: u.buildRelease(releases[0], "cmd/storm")})
	count := o.submitShell("writer", "topology.workers=2")
	o.awaitShellAcks(count, 3)
	first := pidsOf(o.workers())

	o.check(o.Upgrade(t.Context(), o.Supervisors[0], today))
	o.awaitShellAcks(count, 10)
	o.equal("the workers' pids", pidsOf(o.workers()), first)
	o.check(syscall.Kill(first[0], syscall.SIGKILL))
	o.awaitError("t", "may run another build")

	o.check(o.Upgrade(t.Context(), o.Nimbus, today))
	o.awaitWorkersOf(today, 2)
	o.awaitShellAcks(count, 10)
}
