//go:build linux

package test

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// awaitLeader waits until the operator's client has found that node to lead.
func (o *operator) awaitLeader(node *cluster.Node) {
	o.Helper()
	o.eventually(node.Host+" to lead", func() bool {
		ctx, cancel := context.WithTimeout(o.Context(), shortTimeout) // the former leader may never answer
		defer cancel()
		leader, err := o.nimbus.Leader(ctx)
		return err == nil && leader.Host == node.Host
	})
}

func (o *operator) awaitReplicas(name string, count int) {
	o.Helper()
	o.eventually("the copies of "+name, func() bool { return o.info(name).Replicas == count })
}

func TestAStandbyTakesOverAndMovesNothing(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"stopped": syscall.SIGTERM, "killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			conf := config.Merge(impatient, config.Config{config.TaskLaunchTimeout.Name: 2 * shortTimeout.Seconds()})
			if signal != syscall.SIGTERM { // which must not need the session to expire
				conf[config.ZooKeeperSessionTimeout.Name] = shortTimeout.Milliseconds()
			}
			o := startWith(t, cluster.Options{Slots: []int{2, 2}, Standbys: 1, Config: conf})
			o.succeeds(o.editions("t", "-c", "topology.workers=2", "-c", "topology.min.replication.count=2"))
			o.equal("replicas", o.info("t").Replicas, 2)
			o.awaitEdition("first")
			o.awaitHeartbeats("t", 2*shortTimeout) // the standby is now older than every timeout
			before := o.placement("t")

			o.check(o.Nimbus.Signal(signal))
			signalled := time.Now()
			if signal != syscall.SIGTERM {
				o.awaitEdition("first")
			}
			o.awaitLeader(o.Standbys[0])
			t.Log("the standby led after", time.Since(signalled).Round(time.Millisecond))
			if signal == syscall.SIGSTOP {
				o.check(o.Nimbus.Signal(syscall.SIGCONT)) // it wakes up believing that it leads, and has heard no heartbeat
			}
			o.awaitHeartbeats("t", shortTimeout*5/4)
			o.expectUndisturbed("t", before)

			// The supervisors get the files from the new leader.
			o.succeeds(o.storm("rebalance", "t", "-t", `{"flavour": "mint"}`))
			o.awaitEdition("first mint")
			o.awaitLeader(o.Standbys[0])
			o.succeeds(o.editions("next", "--edition", "next"))
			o.awaitEdition("next")
		})
	}
}

func TestATopologyWhoseFilesAreLostIsShownAndDisturbsNoOther(t *testing.T) {
	o := startCluster(t, 3)
	names := []string{"killed", "mended", "sound"}
	for _, name := range names {
		o.succeeds(o.editions(name, "--edition", name))
		o.awaitEdition(name)
	}
	before, ids := o.placement("sound"), map[string]string{}
	for _, name := range names {
		ids[name] = o.info(name).ID
	}
	soundWorkers := func() []int {
		return pidsOf(slices.DeleteFunc(o.workers(), func(w cluster.Worker) bool { return w.TopologyID != ids["sound"] }))
	}
	sound := soundWorkers()

	restart := o.crash(o.Nimbus)
	for _, name := range names[:2] {
		o.check(os.RemoveAll(filepath.Join(o.Nimbus.LocalDir, "nimbus", "stormdist", ids[name])))
	}
	restart()
	o.awaitLeader(o.Nimbus)
	o.awaitReplicas("sound", 1)
	o.equal("status of the sound topology", o.info("sound").SchedulerStatus, "")
	o.mentions(o.info("killed").SchedulerStatus, "damaged")
	o.mentions(o.succeeds(o.storm("list", "--json")), "damaged")
	o.mentions(o.fails(o.storm("rebalance", "mended")), "mended is damaged", "--replace")
	o.expectUndisturbed("sound", before)

	o.succeeds(o.storm("kill", "killed"))
	o.succeeds(o.editions("mended", "--replace", "--edition", "anew"))
	o.awaitEdition("anew")
	o.equal("status after the replace", o.info("mended").SchedulerStatus, "")
	o.eventually("the killed topology to go", func() bool { return !strings.Contains(strings.Join(o.traces(), " "), ids["killed"]) })
	o.awaitEdition("sound")
	o.equal("workers of the sound topology", soundWorkers(), sound)
}

// sessionsOf returns the session that owns each of a daemon's ephemeral znodes.
func (o *operator) sessionsOf(node *cluster.Node) map[string]int64 {
	owners := map[string]int64{}
	for _, folder := range []string{"supervisors", "nimbuses", "replicas", "leader-lock"} {
		for _, name := range o.znodes(folder) {
			if data, stat, err := o.zooKeeper.Get(path.Join("/storm", folder, name)); err == nil && strings.Contains(string(data), `"`+node.Host+`"`) {
				owners[folder] = stat.EphemeralOwner
			}
		}
	}
	return owners
}

func TestEveryDaemonComesBackFromAnExpiredSession(t *testing.T) {
	conf := config.Config{config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds()}
	o := startWith(t, cluster.Options{Slots: []int{2}, Standbys: 1, Config: conf, Proxied: true})
	first, second, supervisor := o.Nimbus, o.Standbys[0], o.Supervisors[0]
	expire := func(node *cluster.Node, znodes int) {
		t.Helper()
		o.eventually("the znodes of "+node.Host, func() bool { return len(o.sessionsOf(node)) == znodes })
		before := o.sessionsOf(node)
		node.ZooKeeper.Freeze()
		o.eventually("the session of "+node.Host+" to expire", func() bool { return len(o.sessionsOf(node)) == 0 })
		node.ZooKeeper.Restore()
		o.eventually("the znodes of "+node.Host+" to return", func() bool { return len(o.sessionsOf(node)) == znodes })
		for folder, session := range o.sessionsOf(node) {
			if session == before[folder] {
				t.Errorf("the znode of %s in %s has its old session", node.Host, folder)
			}
		}
	}
	expire(supervisor, 1)
	o.succeeds(o.editions("t", "-c", "topology.min.replication.count=2"))
	o.awaitEdition("first")
	before := o.placement("t")

	expire(first, 3)
	o.awaitLeader(second)
	o.awaitReplicas("t", 2)
	expire(second, 3)
	o.awaitLeader(first)
	o.awaitReplicas("t", 2)
	o.expectUndisturbed("t", before)

	// This needs the watches of all three.
	o.succeeds(o.editions("t", "--replace", "--edition", "second", "-c", "topology.min.replication.count=2"))
	o.awaitEdition("second")
	o.equal("replicas", o.info("t").Replicas, 2)
}

// footprint lists the znodes, and the files in the nodes' local folders and in temp.
func (o *operator) footprint(temp string) (found []string) {
	folders := []string{temp}
	for _, node := range o.Nodes() {
		folders = append(folders, node.LocalDir)
	}
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(at string, entry os.DirEntry, err error) error {
			// A daemon may make the folders of its layout when it first needs them.
			if depth := strings.Count(strings.TrimPrefix(at, o.Dir), "/"); err == nil && (!entry.IsDir() || depth > 4 || folder == temp) {
				found = append(found, at)
			}
			return nil
		})
	}
	for _, folder := range o.znodes() {
		for _, name := range o.znodes(folder) {
			found = append(found, path.Join(folder, strings.TrimRight(name, "0123456789"))) // a place in the queue has a new number
		}
	}
	return found
}

func TestDeploymentsLeaveNothingOnAnyNode(t *testing.T) {
	const rounds = 30
	o := startWith(t, cluster.Options{Slots: []int{2}, Standbys: 1, Config: config.Config{
		config.InboxExpiration.Name: shortTimeout.Seconds(), config.CleanupInterval.Name: 0.2,
	}})
	standby, temp := o.Standbys[0], filepath.Join(o.Dir, "temp")
	o.check(os.Mkdir(temp, 0o700))
	for _, node := range []*cluster.Node{o.Supervisors[0], o.Nimbus, standby} {
		node.Env = []string{"TMPDIR=" + temp}
		o.check(node.Restart(t.Context(), syscall.SIGTERM))
		o.check(o.AwaitDaemons(t.Context()))
	}
	o.awaitLeader(o.Nimbus)
	o.eventually("the standby to queue", func() bool { return len(o.sessionsOf(standby)) == 3 })
	baseline := o.footprint(temp)

	var restart func()
	for round := range rounds {
		submit := o.editions("t")
		submit.Env = append(submit.Environ(), "TMPDIR="+temp)
		o.succeeds(submit)
		switch round {
		case rounds / 3: // it goes down with a copy that it will not need again
			o.awaitReplicas("t", 2)
			o.awaitEdition("first")
			restart = o.crash(standby)
		case rounds * 2 / 3:
			restart()
			o.awaitReplicas("t", 2)
		}
		o.check(o.nimbus.Kill(t.Context(), "t", new(time.Duration(0))))
	}
	o.awaitNoTrace()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	_ = testenv.Poll(ctx, func() bool { return slices.Equal(o.footprint(temp), baseline) })
	o.equal("files and znodes", o.footprint(temp), baseline)
}
