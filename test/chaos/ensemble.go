package main

import (
	"context"
	"fmt"
	"log"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// commitPatience is how long an ensemble whose servers all serve may take to commit a write. It covers a few elections.
const commitPatience = 15 * time.Second

// awaitEnsemble waits until ZooKeeper is whole and commits. None of Gale's code takes part, so a later failure is Gale's.
//
// ZooKeeper 3.8.0 can get stuck by itself, when both followers rejoin a leader that has proposals outstanding. Every
// server then says that it serves, but nothing commits again. The suite restarts the leader, as an operator would.
func (t *trial) awaitEnsemble() {
	t.await("ZooKeeper's quorum", t.checkQuorum)
	if t.checkCommits() == nil {
		return
	}
	for _, h := range t.zooKeepers {
		if t.modeOf(h) == "leader" {
			log.Printf("cluster %d: ZooKeeper commits nothing, so its leader, %s, is restarted", t.id, h.name)
			revive := t.strike(syscall.SIGKILL, h)
			revive()
			break
		}
	}
	t.await("ZooKeeper's quorum", t.checkQuorum)
	t.await("ZooKeeper to commit", t.checkCommits)
}

func (t *trial) checkQuorum() error {
	for _, h := range t.zooKeepers {
		t.check(context.Cause(h.running))
		if t.modeOf(h) == "" {
			return fmt.Errorf("%s does not serve", h.name)
		}
	}
	return nil
}

func (t *trial) checkCommits() error {
	var servers []string
	for _, h := range t.zooKeepers {
		servers = append(servers, t.zooKeeperAddress(h))
	}
	ctx, cancel := context.WithTimeout(t.ctx, commitPatience)
	defer cancel()
	return zktest.AwaitSession(ctx, servers...)
}

func (t *trial) modeOf(h *host) string { return zktest.Mode(t.ctx, t.zooKeeperAddress(h)) }

func (t *trial) zooKeeperAddress(h *host) string {
	return network.Address(h.address, config.ZooKeeperPort.Get(t.conf))
}
