//go:build linux && releases

package test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-zookeeper/zk"
	"gopkg.in/yaml.v3"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// reconfigure gives nodes new settings, and restarts their daemons one at a time.
func (o *operator) reconfigure(conf config.Config, nodes ...*cluster.Node) {
	o.Helper()
	for _, node := range nodes {
		o.check(node.Configure(conf))
		o.check(node.Restart(o.Context(), syscall.SIGTERM))
		o.check(o.AwaitDaemons(o.Context()))
	}
}

func TestTheManualsWayChangesZooKeepersPasswordUnderRunningBundles(t *testing.T) {
	u := user{t}
	var during config.Config
	u.check(yaml.Unmarshal(testenv.CodeIn(t, "../docs/security.md", "yaml"), &during))
	const previousKey = "gale.zookeeper.auth.payload.previous"
	before := config.Config{config.ZooKeeperAuthPayload.Name: during[previousKey]}
	after := config.Merge(during, config.Config{previousKey: nil})
	bundles := map[string]string{"old": u.buildRelease(releases[0], "examples"), "new": u.build("examples")}

	o := startWith(t, cluster.Options{Slots: []int{2, 2}, Standbys: 1, Config: before})
	nimbuses := append([]*cluster.Node{o.Nimbus}, o.Standbys...)
	awaitWork := func() {
		t.Helper()
		for name := range bundles {
			o.eventually("a leader that knows "+name, func() bool {
				_, err := o.nimbus.TopologyInfoByName(t.Context(), name)
				return err == nil
			})
			o.awaitMoreAcks(name)
		}
	}
	for name, bundle := range bundles {
		o.succeeds(o.storm("jar", bundle, "exclaim", name, "-c", "topology.workers=2"))
	}
	awaitWork()
	first := pidsOf(o.workers())

	// A supervisor that is given the new password too early is refused, and leaves its workers alone.
	early := o.Supervisors[0]
	o.check(early.Configure(after))
	o.check(early.Restart(t.Context(), syscall.SIGTERM))
	o.eventually("the supervisor to be refused", func() bool {
		log, _ := os.ReadFile(filepath.Join(early.Dir, "supervisor.log"))
		return strings.Contains(string(log), previousKey) && strings.Contains(string(log), "leaving the workers")
	})
	o.reconfigure(before, early)

	o.reconfigure(during, nimbuses...)
	o.reconfigure(during, o.Supervisors...)
	awaitWork()
	o.equal("the workers' pids", pidsOf(o.workers()), first)

	o.reconfigure(after, o.Supervisors...)
	o.awaitNewWorkers(4, first...)
	second := pidsOf(o.workers())
	o.reconfigure(after, nimbuses...)
	awaitWork()
	o.equal("the workers' pids", pidsOf(o.workers()), second)

	o.check(o.zooKeeper.AddAuth("digest", []byte(config.ZooKeeperAuthPayload.Get(before))))
	o.eventually("the old password to be refused", func() bool {
		_, _, err := o.zooKeeper.Get("/storm/assignments/" + o.info("old").ID)
		return errors.Is(err, zk.ErrNoAuth)
	})
	o.check(o.zooKeeper.AddAuth("digest", []byte(config.ZooKeeperAuthPayload.Get(after))))
	for name := range bundles {
		o.succeeds(o.storm("kill", name, "-w", "0"))
	}
	o.awaitNoTrace()
}
