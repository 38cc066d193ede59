//go:build linux

package test

import (
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/zkstate"
)

// shortTimeout is quick to wait for, and yet no healthy process misses it on a loaded machine.
const shortTimeout = 4 * time.Second

// impatient makes nimbus and the supervisors give up on a silent worker soon.
var impatient = config.Config{config.TaskTimeout.Name: shortTimeout.Seconds(), config.WorkerTimeout.Name: shortTimeout.Seconds()}

// awaitTuples waits until twenty numbers from now on have reached all three sinks of the steady topology, in this
// many processes. It needs no daemon.
func (o *operator) awaitTuples(processes int) {
	o.Helper()
	skipped := len(o.notes())
	o.eventually("tuples to flow", func() bool {
		tasks, pids := set[int]{}, set[int]{}
		notes := o.notes()[skipped:]
		for _, n := range notes[max(0, len(notes)-60):] {
			tasks[n.Index], pids[n.PID] = true, true
		}
		return len(notes) >= 60 && len(tasks) == 3 && len(pids) == processes
	})
}

// awaitFlow is [operator.awaitTuples], and then waits for nimbus to hear of more acks.
func (o *operator) awaitFlow(processes int) {
	o.Helper()
	o.awaitTuples(processes)
	before, _ := o.trees("steady")
	o.eventually("more acks", func() bool {
		acked, _ := o.trees("steady")
		before = min(before, acked) // a new spout counts from 0
		return acked > before
	})
}

func highest(notes []note.Note) (number int) {
	for _, n := range notes {
		number = max(number, n.Number)
	}
	return number
}

// awaitEveryNumber waits until each sink of the steady topology has had all that was emitted before now.
func (o *operator) awaitEveryNumber() {
	o.Helper()
	sent := highest(o.notes())
	o.eventually("every number to reach every task", func() bool {
		reached := gather(o.notes(), func(n note.Note) (int, int) { return n.Number, n.Index })
		for number := range sent {
			if len(reached[number]) < 3 {
				return false
			}
		}
		return true
	})
}

func pidsOf(workers []cluster.Worker) (pids []int) {
	for _, worker := range workers {
		pids = append(pids, worker.PID)
	}
	slices.Sort(pids)
	return pids
}

func (o *operator) assignment(name string) (assignment zkstate.Assignment) {
	o.Helper()
	data, _, err := o.zooKeeper.Get(path.Join("/storm/assignments", o.info(name).ID))
	o.check(errors.Join(err, json.Unmarshal(data, &assignment)))
	return assignment
}

// A placement stays the same for as long as no worker is moved or restarted.
type placement struct {
	Assignment zkstate.Assignment
	PIDs       []int
}

func (o *operator) placement(name string) placement {
	o.Helper()
	return placement{o.assignment(name), pidsOf(o.workers())}
}

// heartbeatPath is that of the worker's first task.
func heartbeatPath(topologyID string, worker zkstate.Worker) string {
	return path.Join("/storm/workerbeats", topologyID, strconv.Itoa(worker.Executors[0].First))
}

// awaitHeartbeat returns a heartbeat's znode once it has been rewritten that many times in all.
func (o *operator) awaitHeartbeat(at string, version int32) (data []byte, stat *zk.Stat) {
	o.Helper()
	o.eventually("heartbeats at "+at, func() bool {
		var err error
		data, stat, err = o.zooKeeper.Get(at)
		return err == nil && stat.Version >= version
	})
	return data, stat
}

func (o *operator) heartbeatOf(name string, worker zkstate.Worker) (beat zkstate.Heartbeat) {
	o.Helper()
	data, _ := o.awaitHeartbeat(heartbeatPath(o.info(name).ID, worker), 0)
	o.check(json.Unmarshal(data, &beat))
	return beat
}

// awaitHeartbeats waits until every worker of a topology has gone on beating for that long.
func (o *operator) awaitHeartbeats(name string, span time.Duration) {
	o.Helper()
	id, wanted := o.info(name).ID, map[string]int32{}
	for _, worker := range o.assignment(name).Workers {
		at := heartbeatPath(id, worker)
		_, stat := o.awaitHeartbeat(at, 0)
		wanted[at] = stat.Version + int32(span/beatInterval)
	}
	for at, version := range wanted {
		o.awaitHeartbeat(at, version)
	}
}

func (o *operator) errorTexts(name string) (texts []string) {
	o.Helper()
	for _, reports := range o.info(name).Errors {
		for _, report := range reports {
			texts = append(texts, report.Text)
		}
	}
	return texts
}

// expectUndisturbed checks that since before, no worker of a topology has been moved or restarted and no tuple failed.
func (o *operator) expectUndisturbed(name string, before placement) {
	o.Helper()
	o.equal("placement", o.placement(name), before)
	_, failed := o.trees(name)
	o.equal("failed tuples", failed, 0)
}

// logs returns the end of every daemon's and worker's log.
func (o *operator) logs() string {
	var logs strings.Builder
	o.WriteLogs(&logs)
	return logs.String()
}

func (o *operator) supervisorOn(host string) *cluster.Node {
	return o.Supervisors[slices.IndexFunc(o.Supervisors, func(n *cluster.Node) bool { return n.Host == host })]
}

func (o *operator) workersOn(node *cluster.Node) []cluster.Worker {
	o.Helper()
	workers, err := node.Workers()
	o.check(err)
	return workers
}

// awaitMove returns the worker that has taken over the first task of lost, on another host.
func (o *operator) awaitMove(name string, lost zkstate.Worker) (successor zkstate.Worker) {
	o.Helper()
	o.eventually("the tasks to leave "+lost.Host, func() bool {
		for _, successor = range o.assignment(name).Workers {
			if slices.Contains(successor.Executors, lost.Executors[0]) {
				return successor.Host != lost.Host
			}
		}
		return false
	})
	return successor
}
