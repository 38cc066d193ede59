//go:build linux

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
)

// hostsOf lists, sorted, the hosts that have a topology's executors.
func (o *operator) hostsOf(name string) (hosts []string) { //nolint:unparam // like its siblings, it names its topology
	o.Helper()
	for _, e := range o.info(name).Executors {
		hosts = append(hosts, e.Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// renew switches a machine off, and brings it back with an empty disk.
func (o *operator) renew(node *cluster.Node) {
	o.Helper()
	restart := o.crash(node)
	o.check(os.RemoveAll(node.LocalDir))
	restart()
}

func TestNothingIsLostWhenEveryMachineIsDrainedAndWiped(t *testing.T) {
	// Without repairs, only the drain can save the files that no worker is using.
	o := startConfigured(t, config.Config{config.StateRepairInterval.Name: 3600, config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds()}, 2, 2, 2)
	o.order(5, 1)
	o.succeeds(o.tally("killed"))
	o.awaitTally("killed", 5, 5)
	o.killAndAwait("killed")
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	o.succeeds(o.storm("state", "save", "t", "five"))
	o.mentions(o.fails(o.storm("drain", "nowhere")), "no supervisor has the host or the id")

	for i, node := range o.Supervisors {
		o.order(6+i, 10)
		o.mentions(o.succeeds(o.storm("drain", node.Host)), node.Host+" is drained, and may be switched off")
		o.equal("a worker on the drained host", slices.Contains(o.hostsOf("t"), node.Host), false)
		o.renew(node)
		o.eventually("the new supervisor to be drained too", func() bool {
			listed, _ := o.nimbus.Cluster(o.Context())
			isNew := func(s thriftapi.SupervisorSummary) bool { return s.Host == node.Host && s.Drained }
			drain, _ := listed.DrainOf(node.Host)
			return slices.ContainsFunc(listed.Supervisors, isNew) && drain.Stage == thriftapi.Drained && len(o.list(node.LocalDir, "supervisor")) > 0
		})
		o.succeeds(o.storm("undrain", node.Host))
		o.awaitTally("t", 6+i, int64(15+10*i))
	}
	o.awaitTally("killed", 5, 5)
	o.mentions(o.succeeds(o.storm("state", "get", "t", "sum", "totals", "k3", "--savepoint", "five")), `{"Sum":5}`)
}

func TestStateOutlivesTheLossOfAWholeRack(t *testing.T) {
	o := startConfigured(t, config.Config{config.Rack.Name: "east", config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds()}, 1, 1, 1, 1)
	east, west := o.Supervisors[:3], o.Supervisors[3]
	o.check(west.Configure(config.Config{config.Rack.Name: "west"}))
	o.check(west.Restart(o.Context(), syscall.SIGTERM))
	o.eventually("the second rack", func() bool { return strings.Contains(o.succeeds(o.storm("nodes")), "west") })
	o.order(5, 1)
	o.succeeds(o.tally("t", "-c", "topology.workers=3", "-c", "topology.scheduler.unfavored.nodes=["+west.Host+"]"))
	o.awaitTally("t", 5, 5)
	o.equal("a worker in the second rack", slices.Contains(o.hostsOf("t"), west.Host), false)

	for _, node := range east {
		o.check(cluster.KillAll(node.Dir))
		o.check(os.RemoveAll(node.LocalDir))
	}
	o.order(6, 10)
	o.eventually("the tasks to move", func() bool { return slices.Equal(o.hostsOf("t"), []string{west.Host}) })
	o.order(7, 10)
	o.awaitTally("t", 7, 25)
}

func TestADrainSaysWhatItWaitsFor(t *testing.T) {
	o := startCluster(t, 1)
	host := o.Supervisors[0].Host
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	o.awaitTally("t", 5, 5)
	o.mentions(o.fails(o.storm("drain", host, "-w", "0")), "t has 1 worker(s) here, and cannot move: every supervisor is drained", "leave it on")
	o.mentions(o.succeeds(o.storm("list")), "cannot leave "+host)

	o.killAndAwait("t")
	o.eventually("the state to hold the drain up", func() bool {
		return strings.Contains(o.succeeds(o.storm("nodes")), "draining: its state cannot be copied yet: the state of t: no other supervisor")
	})
	listed, err := o.nimbus.Cluster(o.Context())
	o.check(err)
	o.mentions(fmt.Sprint(listed.Problems()), "drain_stuck", host, "no other supervisor")
	o.check(o.Nimbus.Restart(o.Context(), syscall.SIGTERM))
	_, err = o.AddSupervisor(o.Context(), 1)
	o.check(err)
	o.check(o.AwaitDaemons(o.Context()))
	o.mentions(o.succeeds(o.storm("nodes")), "drain")
	o.mentions(o.succeeds(o.storm("drain", host)), "may be switched off", "any state has one copy")
	o.check(o.Supervisors[0].Stop(o.Context(), syscall.SIGTERM))
	o.awaitTally("t", 5, 5)

	onceStopped := func(node int) string {
		o.eventually("nimbus to miss the supervisor", func() bool {
			listed, err := o.nimbus.Cluster(o.Context())
			return err == nil && len(listed.Supervisors) == 1-node
		})
		return o.Supervisors[node].Host
	}
	o.mentions(o.succeeds(o.storm("drain", onceStopped(0))), "is not running, and no state depends on it")
	o.check(o.Supervisors[1].Stop(o.Context(), syscall.SIGTERM))
	o.mentions(o.fails(o.storm("drain", onceStopped(1))), "keep its disk", `the state of "t" cannot be read`)
}

func TestAnUnhealthyMachineIsDrainedAndComesBack(t *testing.T) {
	checks := t.TempDir()
	// A supervisor runs in its node's folder, so one script serves both.
	script := "#!/bin/sh\nif [ -e sick ]; then echo the fan has stopped; exit 1; fi\n"
	user{t}.check(os.WriteFile(filepath.Join(checks, "fan"), []byte(script), 0o700))
	o := startConfigured(t, config.Config{config.HealthCheckDir.Name: checks, config.HealthCheckInterval.Name: 0.2}, 1, 1)
	sick, well := o.Supervisors[0], o.Supervisors[1]
	o.order(5, 1)
	o.succeeds(o.tally("t", "-c", "topology.workers=2"))
	o.awaitTally("t", 5, 5)
	check := func() *exec.Cmd {
		command := o.storm("node-health-check")
		command.Dir = sick.Dir
		return command
	}
	o.mentions(o.succeeds(check()), "fan ] exited with status: success")

	o.check(os.WriteFile(filepath.Join(sick.Dir, "sick"), nil, 0o600))
	o.mentions(o.fails(check()), "exited with status: failed_with_exit_code", "the fan has stopped")
	o.eventually("the workers to leave", func() bool { return slices.Equal(o.hostsOf("t"), []string{well.Host}) })
	o.mentions(o.succeeds(o.storm("nodes")), "unhealthy: fan failed with exit status 1: the fan has stopped")

	o.check(os.Remove(filepath.Join(sick.Dir, "sick")))
	o.eventually("the workers to return", func() bool { return len(o.hostsOf("t")) == 2 })
	o.order(6, 10)
	o.awaitTally("t", 6, 15)
}

func TestTeamsShareAClusterByResources(t *testing.T) {
	o := startConfigured(t, config.Config{
		config.Scheduler.Name:   "org.apache.storm.scheduler.resource.ResourceAwareScheduler",
		config.CPUCapacity.Name: 100, config.SupervisorResources.Name: map[string]any{"gpu.count": 2}, config.Rack.Name: "r1",
	}, 3)
	ui := o.startUI() + "/api/v1/"
	figure := func(page, path string) string { return gjson.Get(o.get(ui+page), path).Raw }
	o.order(5, 1)
	o.succeeds(o.tally("low", "-c", "topology.workers=1"))
	o.awaitTally("low", 5, 5)
	executors := len(o.info("low").Executors)
	o.equal("the worker's heap", o.heapOf(o.workers()[0]), 128.0*float64(executors))
	o.eventually("the UI, which reuses an answer for a moment, to show the CPU in use", func() bool {
		return figure("supervisor/summary", "supervisors.0.usedCpu") == fmt.Sprint(10*executors, ".0")
	})
	o.equal("measured memory", gjson.Get(o.get(ui+"cluster/summary"), "totalMem").Float() > 256, true)

	o.mentions(o.fails(o.storm("rebalance", "low", "-r", `{"sum": {"gpu.count": 9}}`)), "no room", "gpu.count (it needs")
	o.mentions(o.fails(o.storm("rebalance", "low", "-r", `{"sum": {"onheap.memory.mb": 9000}}`)), "but a worker has 768")
	o.mentions(o.fails(o.storm("rebalance", "low", "-r", `{"none": {"gpu.count": 1}}`)), `no component "none"`)
	o.succeeds(o.storm("rebalance", "low", "-r", `{"sum": {"gpu.count": 0.5, "topology.component.cpu.pcore.percent": 15}}`))
	page := "topology/" + o.info("low").ID
	o.eventually("the new requests", func() bool {
		return o.info("low").Status == "ACTIVE" && figure(page, `bolts.#(boltId=="sum").requestedCpu`) == "15.0"
	})
	o.mentions(figure(page, "assignedGenericResources"), "gpu.count=")

	share := fmt.Sprint("topology.component.cpu.pcore.percent=", 100/executors)
	o.succeeds(o.tally("high", "-c", share, "-c", "topology.priority=1", "-c", "topology.workers=1"))
	o.awaitTally("high", 5, 5)
	o.mentions(o.info("low").SchedulerStatus, "evicted for high", "% CPU (it needs")
	o.succeeds(o.storm("kill", "high", "-w", "0"))
	o.order(6, 10)
	o.awaitTally("low", 6, 15)
}

func TestAnEvictedTopologyFinishesItsTuplesFirst(t *testing.T) {
	for name, conf := range map[string]config.Config{
		"for a priority": {config.Scheduler.Name: "ResourceAwareScheduler"},
		"for isolation":  {config.Scheduler.Name: "IsolationScheduler", config.IsolatedMachines.Name: map[string]any{"high": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			o := startConfigured(t, conf, 1)
			o.succeeds(o.editions("t"))
			o.awaitEdition("first")
			o.order(5, 1)
			o.succeeds(o.tally("high", "-c", "topology.priority=1", "-c", "topology.workers=1"))
			o.awaitTally("high", 5, 5)
			o.mentions(o.info("t").SchedulerStatus, "evicted for high")
			o.equal("the status", o.info("t").Status, "ACTIVE")

			o.succeeds(o.storm("kill", "high", "-w", "0"))
			o.awaitEdition("first")
			o.expectAllAcked("t")
		})
	}
}

func TestAReplaceThatWouldNotFitIsRefused(t *testing.T) {
	o := startConfigured(t, config.Config{config.CPUCapacity.Name: 100}, 1)
	o.succeeds(o.editions("t"))
	o.awaitEdition("first")
	before := o.placement("t")
	greedy := o.editions("t", "--replace", "--edition", "second", "-c", "topology.component.cpu.pcore.percent=100")
	o.mentions(o.fails(greedy), "no room", "t stays as it is", "short of 200% CPU")
	o.awaitEdition("first")
	o.equal("the processes", o.placement("t").PIDs, before.PIDs)
}

// heapOf reads what a worker was told at its start.
func (o *operator) heapOf(w cluster.Worker) float64 {
	o.Helper()
	spec, err := launch.ReadWorker(w.Args[len(w.Args)-1])
	o.check(err)
	return spec.HeapMB
}
