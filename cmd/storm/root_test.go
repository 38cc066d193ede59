//go:build linux

package main

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// startZooKeeper starts the server that u's storm.yaml names, and returns a plain client of it.
func (u *user) startZooKeeper() *zk.Conn {
	u.t.Helper()
	stop, err := zktest.Launch(u.t.Context(), u.zooKeeperPort, u.t.TempDir(), testenv.Logger(u.t))
	must(u.t, err)
	u.t.Cleanup(func() { must(u.t, stop()) })
	plain, err := zktest.Connect(zktest.Config(u.zooKeeperPort))
	must(u.t, err)
	u.t.Cleanup(plain.Close)
	return plain
}

// statsBelow returns each znode's stat, which shows any change of its data, its children or its ACL.
func statsBelow(t *testing.T, plain *zk.Conn, root string) map[string]zk.Stat {
	t.Helper()
	stats := map[string]zk.Stat{}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		children, stat, err := plain.Children(queue[0])
		must(t, err)
		stats[queue[0]] = *stat
		for _, child := range children {
			queue = append(queue, path.Join(queue[0], child))
		}
	}
	return stats
}

func TestDaemonsAndDoctorRefuseStormsRootAndLeaveItUntouched(t *testing.T) {
	u := newUser(t)
	plain := u.startZooKeeper()
	for _, at := range []string{"", "/storms", "/assignments", "/workerbeats", "/workerbeats/new-1-1", "/supervisors", "/leader-lock"} {
		_, err := plain.Create("/storm"+at, []byte{7}, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		must(t, err)
	}
	before := statsBelow(t, plain, "/storm")
	for _, password := range []string{"null", "storm:secret"} {
		for _, command := range []string{"nimbus", "supervisor", "doctor"} {
			refused := u.storm(command, "-c", "storm.zookeeper.auth.payload="+password)
			refused.Await("storm.zookeeper.root")
			refused.Expect(1, "not Gale's")
		}
	}
	if diff := cmp.Diff(before, statsBelow(t, plain, "/storm")); diff != "" {
		t.Errorf("Storm's znodes have changed:\n%s", diff)
	}

	u.storm("nimbus", "-c", "storm.zookeeper.root=/gale")
	testenv.Eventually(t, "nimbus to lead under another root", func() bool { return u.storm("list").Wait() == 0 })
}

func TestDaemonsRefuseStormsLocalFolderAndLeaveItUntouched(t *testing.T) {
	u := newUser(t)
	u.startZooKeeper()
	local := t.TempDir()
	storms := fstest.MapFS{
		"nimbus/history/1.version": {}, "nimbus/inbox/stormjar-1.jar": {},
		"supervisor/isupervisor/1.version": {}, "supervisor/stormdist/words-1-1/stormjar.jar": {},
	}
	must(t, os.CopyFS(local, storms))
	for _, command := range []string{"nimbus", "supervisor"} {
		refused := u.storm(command, "-c", "storm.local.dir="+local)
		refused.Await("has Storm's files")
		refused.Expect(1, "storm.local.dir")
	}
	var left []string
	must(t, fs.WalkDir(os.DirFS(local), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			left = append(left, name)
		}
		return err
	}))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(storms)), left); diff != "" {
		t.Errorf("Storm's files have changed:\n%s", diff)
	}
}

func TestDaemonsAndDoctorRefuseTLSThatLeavesZooKeeperOpen(t *testing.T) {
	u := newUser(t)
	plain := u.startZooKeeper()
	dir := path.Join(u.dir, "certs")
	u.storm("certs", "init", "--dir", dir).Expect(0)
	u.storm("certs", "node", "127.0.0.1", "--dir", dir).Expect(0)
	for _, command := range []string{"nimbus", "supervisor", "doctor"} {
		refused := u.storm(command, "-c", "gale.tls.dir="+path.Join(dir, "nodes", "127.0.0.1"))
		refused.Await("gale.tls.dir needs storm.zookeeper.auth.payload")
		refused.Expect(1)
	}
	exists, _, err := plain.Exists("/storm")
	if exists || err != nil {
		t.Errorf("the root exists: %v, %v", exists, err)
	}
}
