//go:build linux

package test

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/zkstate"
)

// expectClock makes sure that a false clock has deceived the worker.
func (o *operator) expectClock(name string, worker zkstate.Worker, want time.Time) {
	o.Helper()
	if got := o.heartbeatOf(name, worker).Time; got.Sub(want).Abs() > 10*time.Minute {
		o.Errorf("the heartbeat from %s is dated %v, not about %v", worker.Host, got, want)
	}
}

// expectReplacedOnTime silences a worker, and the supervisor that would restart it, and returns its successor.
func (o *operator) expectReplacedOnTime(name string, silent zkstate.Worker) zkstate.Worker {
	o.Helper()
	node := o.supervisorOn(silent.Host)
	o.check(node.Stop(o.Context(), syscall.SIGTERM))
	workers := o.workersOn(node)
	o.check(workers[slices.IndexFunc(workers, func(w cluster.Worker) bool { return w.Port == silent.Port })].Signal(syscall.SIGSTOP))
	silenced := time.Now()
	successor := o.awaitMove(name, silent)
	// A nimbus that trusted the false clock would wait for an hour, which is far beyond awaitMove's patience.
	if took := time.Since(silenced); took < shortTimeout/2 {
		o.Errorf("with a timeout of %v, the worker on %s was replaced after %v", shortTimeout, silent.Host, took)
	}
	return successor
}

func TestLivenessOwesNothingToTheSendersClock(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{1, 2, 2}, Config: impatient, FalseClocks: true})
	ahead, behind, stopped := o.Supervisors[0], o.Supervisors[1], o.Supervisors[2]
	stoppedAt := time.Now().Add(-24 * time.Hour)
	o.check(ahead.ShiftClock(time.Hour))
	o.check(behind.ShiftClock(-time.Hour))
	o.check(stopped.StopClock(stoppedAt))
	o.succeeds(o.probe("steady", "-c", "topology.workers=3"))
	o.awaitFlow(3)
	before, workerOn := o.placement("steady"), map[string]zkstate.Worker{}
	for _, worker := range before.Assignment.Workers {
		workerOn[worker.Host] = worker
	}
	o.awaitHeartbeats("steady", 2*shortTimeout)
	o.expectClock("steady", workerOn[ahead.Host], time.Now().Add(time.Hour))
	o.expectClock("steady", workerOn[behind.Host], time.Now().Add(-time.Hour))
	o.expectClock("steady", workerOn[stopped.Host], stoppedAt)
	o.expectUndisturbed("steady", before)

	// This worker's last heartbeat will look fresh for an hour, and newer than any of its successor's.
	at := heartbeatPath(o.info("steady").ID, workerOn[ahead.Host])
	formerBeat, _ := o.awaitHeartbeat(at, 0)
	successor := o.expectReplacedOnTime("steady", workerOn[ahead.Host])
	o.awaitFlow(3)
	o.awaitHeartbeats("steady", 2*beatInterval)

	// A worker checks its assignment as it writes, so the former slot's heartbeats have to be repeated for it.
	var repeater sync.WaitGroup
	defer repeater.Wait()
	repeating, stop := context.WithCancel(t.Context())
	defer stop()
	repeater.Go(func() {
		_ = testenv.Poll(repeating, func() bool {
			if _, err := o.zooKeeper.Set(at, formerBeat, -1); err != nil {
				t.Error(err)
			}
			return false
		})
	})
	o.expectReplacedOnTime("steady", successor)
}

func TestNothingMindsTheYear2040OrAClockThatIsSet(t *testing.T) {
	const tick = 200 * time.Millisecond
	o := startWith(t, cluster.Options{Slots: []int{1, 1}, Config: impatient, FalseClocks: true})
	toTheFuture := time.Until(time.Date(2040, time.June, 1, 0, 0, 0, 0, time.UTC))
	for _, node := range o.Nodes() {
		o.check(node.ShiftClock(toTheFuture))
		o.check(node.Restart(t.Context(), syscall.SIGTERM))
	}
	o.check(o.AwaitDaemons(t.Context()))
	// Trees are checked for expiry every second, and each stays in flight for two.
	o.succeeds(o.probe("ticking", "--tick", tick.String(), "-c", "topology.workers=2", "-c", "topology.message.timeout.secs=20"))
	o.awaitAcks("ticking", 1)
	before := o.placement("ticking")

	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		for _, node := range o.Nodes() {
			o.check(node.ShiftClock(toTheFuture + step))
		}
		wanted := len(o.notes()) + int(shortTimeout*3/2/tick)
		o.eventually("ticks to go on", func() bool { return len(o.notes()) >= wanted })
		acked, _ := o.trees("ticking")
		o.awaitAcks("ticking", acked+1)
		o.expectClock("ticking", before.Assignment.Workers[0], time.Now().Add(toTheFuture+step))
		o.expectUndisturbed("ticking", before)
	}
	for i, n := range o.notes() {
		if age := time.Duration(n.Number) * time.Millisecond; age < time.Duration(i)*tick {
			t.Fatalf("tick %d came after only %v", i+1, age)
		}
	}
	o.succeeds(o.storm("kill", "ticking"))
	o.awaitNoTrace()
}
