//go:build linux

package test

import (
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/test/internal/note"
)

// An outage begins when it is called, and lasts until end is.
type outage func(o *operator) (end func())

func zooKeeperFrozen(o *operator) (end func()) {
	for _, node := range o.Nodes() {
		node.ZooKeeper.Freeze()
	}
	return o.restoreZooKeeper
}

func zooKeeperDown(o *operator) (end func()) {
	for _, node := range o.Nodes() {
		node.ZooKeeper.Refuse()
	}
	return o.restoreZooKeeper
}

func (o *operator) restoreZooKeeper() {
	for _, node := range o.Nodes() {
		node.ZooKeeper.Restore()
	}
}

func (o *operator) crash(nodes ...*cluster.Node) (restart func()) {
	for _, node := range nodes {
		o.check(node.Stop(o.Context(), syscall.SIGKILL))
	}
	return func() {
		for _, node := range nodes {
			o.check(node.Start())
		}
	}
}

func TestTuplesFlowThroughAnOutageAndNothingMovesAfterIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		begin   outage
		session time.Duration
	}{
		"ZooKeeper frozen, with no connection lost": {zooKeeperFrozen, 10 * shortTimeout},
		"ZooKeeper frozen until sessions expire":    {zooKeeperFrozen, shortTimeout},
		"nimbus down":                               {func(o *operator) func() { return o.crash(o.Nimbus) }, shortTimeout},
		"supervisors down":                          {func(o *operator) func() { return o.crash(o.Supervisors...) }, shortTimeout},
		"everything down": {func(o *operator) func() {
			restore, restart := zooKeeperDown(o), o.crash(o.Nodes()...)
			return func() { restart(); restore() }
		}, shortTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			conf := config.Merge(impatient, config.Config{config.ZooKeeperSessionTimeout.Name: c.session.Milliseconds()})
			o := startWith(t, cluster.Options{Slots: []int{2, 2}, Config: conf, Proxied: true})
			o.succeeds(o.probe("steady", "-c", "topology.workers=2"))
			o.awaitFlow(2)
			o.awaitHeartbeats("steady", beatInterval)
			before := o.placement("steady")

			end := c.begin(o)
			for began := time.Now(); time.Since(began) < 3*shortTimeout; {
				o.awaitTuples(2)
			}
			end()
			o.check(o.AwaitDaemons(t.Context()))
			o.awaitHeartbeats("steady", shortTimeout*5/4)
			o.awaitFlow(2)
			o.expectUndisturbed("steady", before)
		})
	}
}

func TestZooKeepersLoadDoesNotGrowWithTheTasks(t *testing.T) {
	const beats = 10
	o := startCluster(t, 1)
	for _, tasksEach := range []int{1, 20} {
		o.succeeds(o.probe("groupings", "--each", "0", "-c", "topology.tasks="+strconv.Itoa(tasksEach)))
		assignment := o.assignment("groupings")
		o.equal("tasks", assignment.Tasks(), 10*tasksEach)
		at := heartbeatPath(o.info("groupings").ID, assignment.Workers[0])
		_, first := o.awaitHeartbeat(at, 2)
		_, last := o.awaitHeartbeat(at, first.Version+beats)
		// Every transaction, of any client, takes the next zxid.
		if transactions, rounds := last.Mzxid-first.Mzxid, int64(last.Version-first.Version); transactions >= 2*rounds {
			t.Errorf("with %d tasks, %d rounds of heartbeats took %d transactions", assignment.Tasks(), rounds, transactions)
		}
		o.succeeds(o.storm("kill", "groupings", "-w", "0"))
		o.awaitNoTrace()
	}
}

func TestALostMachinesTasksMoveAndItsWorkerDisturbsNothingOnItsReturn(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*operator, *cluster.Node) (bringBack func()){
		// Its worker runs on, and can still reach the others.
		"cut off from ZooKeeper": func(_ *operator, node *cluster.Node) func() {
			node.ZooKeeper.Freeze()
			return node.ZooKeeper.Restore
		},
		"frozen": func(o *operator, node *cluster.Node) func() {
			worker := o.workersOn(node)[0]
			signal := func(s syscall.Signal) { o.check(node.Signal(s)); o.check(worker.Signal(s)) }
			signal(syscall.SIGSTOP)
			return func() { signal(syscall.SIGCONT) }
		},
	} {
		for _, role := range []string{"the spout", "only bolts"} {
			t.Run(name+" with "+role, func(t *testing.T) { testLostMachine(t, lose, role == "the spout") })
		}
	}
}

func testLostMachine(t *testing.T, lose func(*operator, *cluster.Node) func(), hasSpout bool) {
	// Only the loss of the supervisor's session can end nimbus's wait, and no tree can time out.
	conf := config.Config{config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds(), config.TaskTimeout.Name: 3600}
	o := startWith(t, cluster.Options{Slots: []int{1, 1, 1}, Config: conf, Proxied: true})
	o.succeeds(o.probe("steady", "-c", "topology.workers=2", "-c", "topology.message.timeout.secs=3600"))
	o.awaitFlow(2)
	spout, workers := o.notes()[0].SenderPID, o.workers()
	old := workers[slices.IndexFunc(workers, func(w cluster.Worker) bool { return w.PID == spout == hasSpout })]
	lost := *o.assignment("steady").Worker(old.SupervisorID, old.Port)
	node := o.supervisorOn(lost.Host)

	bringBack := lose(o, node)
	successor := o.awaitMove("steady", lost)
	o.eventually("the new worker to take tuples", func() bool {
		return slices.ContainsFunc(o.notes(), func(n note.Note) bool { return !slices.Contains(pidsOf(workers), n.PID) })
	})
	o.awaitFlow(2)
	o.awaitHeartbeats("steady", 2*beatInterval)
	_, failedInTheMove := o.trees("steady")
	settled, moved := len(o.notes()), o.placement("steady")
	o.awaitFlow(2)
	o.equal("the old worker runs", pidsOf(o.workersOn(node)), []int{old.PID})

	bringBack()
	o.eventually("the old worker and its files to go", func() bool {
		return len(o.workersOn(node))+len(o.list(node.LocalDir, "supervisor", "stormdist")) == 0
	})
	o.check(o.AwaitDaemons(t.Context()))
	o.awaitFlow(2)
	o.awaitEveryNumber()
	moved.PIDs = slices.DeleteFunc(moved.PIDs, func(pid int) bool { return pid == old.PID })
	o.equal("placement", o.placement("steady"), moved)
	_, failed := o.trees("steady")
	o.equal("failed tuples", failed, failedInTheMove)
	o.equal("writer of the heartbeats", o.heartbeatOf("steady", successor).Generation, successor.Generation)
	for _, n := range o.notes()[settled:] {
		if n.SenderPID == old.PID && n.PID != old.PID {
			t.Fatalf("a current worker took a tuple from the replaced one: %+v", n)
		}
	}
}
