package main

import (
	"slices"
	"syscall"
)

// loseZooKeeper takes away one server, the leader as often as not. The other two must serve Gale.
func loseZooKeeper(t *trial, signal syscall.Signal) {
	mode := choose(t, []string{"leader", "follower"}, 1)[0]
	candidates := slices.DeleteFunc(slices.Clone(t.zooKeepers), func(h *host) bool { return t.modeOf(h) != mode })
	victim := choose(t, candidates, 1)[0]
	t.begin(victim.name + ", a " + mode + ",")
	revive := t.strike(signal, victim)
	t.await("heartbeats", func() error { return t.checkHeartbeats(t.began) })
	t.awaitSubmit()
	t.removeSubmitted()
	t.awaitFlow()
	revive()
	t.expectUndisturbed()
}

func loseQuorum(t *trial) {
	victims := choose(t, t.zooKeepers, 2)
	t.begin(victims[0].name + " and " + victims[1].name)
	t.expectOutageUnnoticed(t.strike(syscall.SIGKILL, victims...))
}

// killWorkerInOutage is timed from the restart of ZooKeeper, without which a new worker cannot learn its tasks.
func killWorkerInOutage(t *trial) {
	victim := t.workerToKill()
	revive := t.strike(syscall.SIGKILL, choose(t, t.zooKeepers, 2)...)
	t.signalWorkers(syscall.SIGKILL, victim)
	t.hold(t.timeouts().session / 2)
	t.begin(victim.slot())
	revive()
	t.expectRestartInPlace(victim)
}

func loseEnsemble(t *trial, signal syscall.Signal) {
	t.begin("every ZooKeeper server")
	t.expectOutageUnnoticed(t.strike(signal, t.zooKeepers...))
}

// expireSessions keeps every daemon and worker from a healthy ZooKeeper, until that has ended their sessions.
func expireSessions(t *trial) {
	t.begin("every daemon and worker")
	rejoin := t.separate(t.galeHosts(), t.zooKeepers, drop)
	t.awaitExpiry(t.galeHosts()...)
	t.expectOutageUnnoticed(rejoin)
}
