package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// loseDisk destroys a machine just after a commit, when the newest files have had the least time to be copied. Another
// with an empty disk takes its address once the tasks have moved.
func loseDisk(t *trial) {
	victim := choose(t, t.before.workers, 1)[0]
	lost := victim.host
	t.freezeAfterCommit(victim)
	t.begin(lost.name)
	revive := t.strike(syscall.SIGKILL, lost)
	rejoin := t.unplug(lost)
	t.signalWorkers(syscall.SIGKILL, t.before.workersOn(lost)...)
	t.await("the disk to be erased", func() error { return os.RemoveAll(lost.path("storm-local")) })
	t.expectMove(lost, func() {
		rejoin()
		revive()
	})
}

// orphanCoordinator cuts the coordinator's machine off from ZooKeeper alone. It becomes a zombie that reaches every
// worker and supervisor, and that has a commit to deliver when ZooKeeper is back.
func orphanCoordinator(t *trial) {
	victim := t.before.coordinator().host
	t.begin(victim.name)
	t.expectMove(victim, t.separate([]*host{victim}, t.zooKeepers, drop))
}

// wakeZombie freezes the coordinator when it is about to commit, and wakes it when its successor has committed others.
// Any other worker of its machine is frozen with it. Its supervisor stays frozen for a while longer, or that would end it at once.
func wakeZombie(t *trial) {
	zombie := t.before.coordinator()
	t.freezeBeforeCommit()
	t.begin(zombie.slot())
	revive := t.strike(syscall.SIGSTOP, zombie.host)
	frozen := t.before.workersOn(zombie.host)
	t.signalWorkers(syscall.SIGSTOP, frozen...)
	t.expectMove(zombie.host, func() {
		t.signalWorkers(syscall.SIGCONT, frozen...)
		t.hold(t.timeouts().session / 2)
		revive()
	})
}

// rescale gives each bolt with keyed state another number of tasks, so that its keys are dealt anew.
func rescale(t *trial) {
	const mostTasks = 12
	args := []string{topologyName}
	tasks := 1 + 3 // the spout and the relay
	bolts := []string{"account", "hold", "sink"}
	if t.Large {
		bolts = append([]string{"book"}, bolts...)
	}
	for _, bolt := range bolts {
		count := 1 + t.random.IntN(mostTasks)
		if bolt == "sink" && tasks+count == t.before.topology.Assignment.Tasks() {
			count++ // or the change might be none
		}
		tasks += count
		args = append(args, "-e", fmt.Sprint(bolt, "=", count))
	}
	t.begin(fmt.Sprintf("the topology, with %s,", strings.Join(args[1:], " ")))
	t.check(t.storm("rebalance", args...))
	t.expectChange(len(t.before.workers))
	got := t.calm.topology.Assignment.Tasks()
	t.expect(got == tasks, "there are %d tasks, and not %d", got, tasks)
}

// expectCommitsHeldUp expects a full disk to stop the commits but not the tuples, and storm describe to say so.
func (t *trial) expectCommitsHeldUp() {
	t.await("storm describe to name the full disk", func() error {
		description, err := t.stormOutput("describe", topologyName)
		if err != nil {
			return err
		}
		return unless(strings.Contains(description, syscall.ENOSPC.Error()), "it says: %s", description)
	})
	t.awaitArrivals()
	t.expect(t.currentRun() == t.before.run, "a full disk rolled the topology back")
}
