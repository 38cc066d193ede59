package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"
)

// A measure is the time that is reported for a kind of fault.
type measure string

const (
	// recovery lasts until acks flow again, and all that was in flight or had to be replayed is acked.
	recovery measure = "recovery"
	// takeover lasts until a standby has accepted a submit.
	takeover measure = "takeover"
	// pause is the longest time without an ack.
	pause measure = "pause"
)

// A kind is one way to break a cluster.
type kind struct {
	name string
	// run injects the fault, undoes it, and checks what is particular to it.
	run     func(*trial)
	measure measure
	// target is what the measure should stay under, if anything. Missing it fails nothing.
	target func(timeouts) time.Duration
	// extra is how many more turns it gets in each round after the first.
	extra int
}

func within(d time.Duration) func(timeouts) time.Duration {
	return func(timeouts) time.Duration { return d }
}

func afterSession(t timeouts) time.Duration { return t.session + 3*time.Second }

func with[T any](run func(*trial, T), how T) func(*trial) {
	return func(t *trial) { run(t, how) }
}

// commonKinds are for both topologies.
var commonKinds = []*kind{
	{name: "kill-worker", run: killWorker, measure: recovery, target: within(2 * time.Second), extra: 4},
	{name: "stop-worker", run: stopWorker, measure: recovery},
	{name: "stall-worker", run: stallWorker, measure: pause},
	{name: "kill-worker-in-outage", run: killWorkerInOutage, measure: recovery},
	{name: "kill-worker-in-rebalance", run: killWorkerInRebalance, measure: pause},
	{name: "kill-supervisor", run: with(loseSupervisor, syscall.SIGKILL), measure: pause},
	{name: "stop-supervisor", run: with(loseSupervisor, syscall.SIGSTOP), measure: pause},
	{name: "term-leader", run: with(loseLeader, syscall.SIGTERM), measure: takeover, target: within(time.Second), extra: 2},
	{name: "kill-leader", run: with(loseLeader, syscall.SIGKILL), measure: takeover, target: afterSession},
	{name: "stop-leader", run: with(loseLeader, syscall.SIGSTOP), measure: takeover, target: afterSession},
	{name: "partition-leader", run: partitionLeader, measure: takeover, target: afterSession},
	{name: "kill-standby", run: with(loseStandby, syscall.SIGKILL), measure: pause},
	{name: "stop-standby", run: with(loseStandby, syscall.SIGSTOP), measure: pause},
	{name: "kill-daemons", run: killDaemons, measure: pause},
	{name: "kill-zookeeper", run: with(loseZooKeeper, syscall.SIGKILL), measure: pause},
	{name: "stop-zookeeper", run: with(loseZooKeeper, syscall.SIGSTOP), measure: pause},
	{name: "lose-quorum", run: loseQuorum, measure: pause},
	{name: "kill-ensemble", run: with(loseEnsemble, syscall.SIGKILL), measure: pause},
	{name: "stop-ensemble", run: with(loseEnsemble, syscall.SIGSTOP), measure: pause},
	{name: "expire-sessions", run: expireSessions, measure: pause},
	{name: "kill-machine", run: with(loseMachine, syscall.SIGKILL), measure: recovery, target: afterSession},
	{name: "stop-machine", run: with(loseMachine, syscall.SIGSTOP), measure: recovery, target: afterSession},
	{name: "partition-machine", run: partitionMachine, measure: recovery, target: afterSession},
	{name: "reboot-machine", run: rebootMachine, measure: recovery},
	{name: "renew-machines", run: renewMachines, measure: pause},
	{name: "orphan-machine", run: orphanMachine, measure: pause},
	{name: "partition-workers", run: partitionWorkers, measure: recovery},
	{name: "cut-link", run: cutLink, measure: recovery, extra: 1},
	{name: "fill-supervisor", run: fillSupervisor, measure: recovery},
	{name: "protect-disk", run: protectDisk, measure: pause},
	{name: "fill-nimbus", run: fillNimbus, measure: pause},
	{name: "rebalance", run: rebalance, measure: pause, target: within(2 * time.Second), extra: 2},
	{name: "replace", run: replace, measure: pause, target: within(2 * time.Second), extra: 2},
	{name: "replace-badly", run: replaceBadly, measure: pause},
	{name: "interrupt-rebalance", run: interruptRebalance, measure: pause},
	{name: "interrupt-replace", run: interruptReplace, measure: pause},
}

// stateKinds are for the stateful topology alone.
var stateKinds = []*kind{
	{name: "lose-disk", run: loseDisk, measure: recovery, target: afterSession, extra: 1},
	{name: "orphan-coordinator", run: orphanCoordinator, measure: pause},
	{name: "wake-zombie", run: wakeZombie, measure: recovery, target: afterSession},
	{name: "rescale", run: rescale, measure: pause, target: within(3 * time.Second), extra: 3},
	{name: "kill-at-barrier", run: killAtBarrier, measure: recovery, target: within(2 * time.Second), extra: 1},
	{name: "kill-in-write", run: killInWrite, measure: recovery, target: within(2 * time.Second), extra: 1},
	{name: "kill-in-copy", run: killInCopy, measure: recovery, target: within(2 * time.Second), extra: 1},
	{name: "kill-before-commit", run: killBeforeCommit, measure: recovery, target: within(2 * time.Second), extra: 1},
	{name: "kill-after-commit", run: killAfterCommit, measure: recovery, target: within(2 * time.Second), extra: 1},
}

var allKinds = slices.Concat(commonKinds, stateKinds)

// kinds are those that the chosen topology can meet.
func (o *options) kinds() []*kind {
	if o.Stateful {
		return allKinds
	}
	return commonKinds
}

func namesOfKinds(kinds []*kind) (names []string) {
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// A fault is one turn of a kind. They are numbered from 1.
type fault struct {
	number int
	kind   *kind
}

// random is the source of the fault's own choices, which so do not depend on the cluster that it falls to.
func (f fault) random(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(f.number))) }

// plan deals count faults of the named kinds, or of all, in shuffled rounds. The first round has one of each, and is
// the whole plan if count is 0.
func plan(seed uint64, count int, kinds []*kind, names []string) []fault {
	round := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return len(names) > 0 && !slices.Contains(names, k.name) })
	later := slices.Clone(round)
	for _, k := range round {
		later = append(later, slices.Repeat([]*kind{k}, k.extra)...)
	}
	count = cmp.Or(count, len(round))
	random := rand.New(rand.NewPCG(seed, 0))
	var faults []fault
	for ; len(faults) < count; round = later {
		for _, i := range random.Perm(len(round)) {
			faults = append(faults, fault{len(faults) + 1, round[i]})
		}
	}
	return faults[:count]
}
