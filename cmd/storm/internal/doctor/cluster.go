package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	patience     = 5 * time.Second
	checksAtOnce = 64
)

// A check calls one address.
type check = func(context.Context) Finding

// runAll reports in the order of the checks, none of which delays another.
func (e exam) runAll(ctx context.Context, checks []check) {
	findings := make([]Finding, len(checks))
	var group errgroup.Group
	group.SetLimit(checksAtOnce)
	for i, c := range checks {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			findings[i] = c(ctx)
			return nil
		})
	}
	_ = group.Wait()
	for _, f := range findings {
		e.report(f)
	}
}

// checkZooKeeper has a session with each server, since a daemon is content with any one.
func (e exam) checkZooKeeper(ctx context.Context) {
	var checks []check
	for _, server := range config.ZooKeeperServers.Get(e.conf) {
		checks = append(checks, func(ctx context.Context) Finding {
			return examineZooKeeper(ctx, "ZooKeeper at "+server, config.Merge(e.conf, config.Config{config.ZooKeeperServers.Name: []string{server}}))
		})
	}
	e.runAll(ctx, checks)
}

func examineZooKeeper(ctx context.Context, subject string, conf config.Config) Finding {
	state, err := zkstate.Connect(ctx, conf, slog.New(slog.DiscardHandler))
	if err != nil {
		return Finding{Failed, subject, err.Error(), ""}
	}
	defer state.Close()
	err = awaitHealth(ctx, state)
	if errors.Is(err, zkstate.ErrForeignRoot) || errors.Is(err, zkstate.ErrCredentials) {
		return Finding{Failed, subject, err.Error(), ""}
	}
	var isOpen bool
	if err == nil {
		isOpen, err = state.IsOpen(ctx)
	}
	if isOpen {
		return Finding{Warned, subject, "serves, but whoever can reach it can change the cluster", "Set " + config.ZooKeeperAuthPayload.Name + " on every node."}
	}
	return judge(subject, err, "serves", "Start it and most of its ensemble, or correct storm.zookeeper.servers, .port and .ssl.enable.")
}

func awaitHealth(ctx context.Context, state *zkstate.Client) error {
	for {
		changed := state.Changed()
		if err := state.Health(); err == nil || errors.Is(err, zkstate.ErrForeignRoot) {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state.Health()
		}
	}
}

func (e exam) checkCluster(ctx context.Context) {
	nimbus, err := thriftapi.Dial(ctx, e.conf)
	if err != nil {
		e.report(Finding{Failed, "leader", err.Error(), ""})
		return
	}
	defer nimbus.Close()
	cluster, err := nimbus.Cluster(ctx)
	e.report(judge("leader", err, "answers", "See its log."))
	if err != nil {
		return
	}
	if len(cluster.Supervisors) == 0 {
		e.report(Finding{Failed, "supervisors", "none is registered", "Run `storm supervisor`, with the same storm.zookeeper keys as nimbus."})
	}
	secure := network.Secure(e.conf, network.Dial)
	checks := e.ownNimbus(cluster.Nimbuses)
	for _, n := range cluster.Nimbuses {
		checks = append(checks, reach(secure, "nimbus", n.Host, n.Port))
	}
	for _, s := range cluster.Supervisors {
		checks = append(checks, func(ctx context.Context) Finding {
			err := nodeapi.NewClient(e.conf).Health(ctx, s.Logviewer())
			return judge("supervisor at "+s.Logviewer(), err, fmt.Sprintf("%d of %d slots in use", s.UsedSlots, s.Slots), unreachable)
		})
	}
	if e.isNode() && config.StateURL.Get(e.conf) != "" && len(cluster.Supervisors) > 0 {
		checks = append(checks, e.examineSharedStore)
	}
	for _, t := range cluster.Topologies {
		info, err := nimbus.TopologyInfoByName(ctx, t.Name)
		if err != nil || t.SchedulerStatus != "" {
			e.report(Finding{Warned, "topology " + t.Name, cmp.Or(t.SchedulerStatus, fmt.Sprint(err)), "See `storm describe`."})
		}
		for _, w := range info.Workers("") {
			checks = append(checks, reach(secure, "worker of "+t.Name, w.Host, w.Port))
		}
	}
	e.runAll(ctx, checks)
}

// examineSharedStore has the supervisors list their states, which they refuse if the store is down or is another cluster's.
func (e exam) examineSharedStore(ctx context.Context) Finding {
	subject := config.StateURL.Name
	state, err := zkstate.Connect(ctx, e.conf, slog.New(slog.DiscardHandler))
	if err != nil {
		return Finding{Failed, subject, err.Error(), ""}
	}
	defer state.Close()
	remote := vault.ForReader(e.conf, state.StatePeers)
	defer remote.Close()
	_, err = remote.States(ctx)
	if err != nil && ctx.Err() != nil {
		return Finding{Warned, subject, "the store was not listed in time", "It is large, slow or down: see the supervisors' logs."}
	}
	return judge(subject, err, "the supervisors can read their store", "")
}

const unreachable = "Check that it runs, that its storm.local.hostname leads there from here, and that no firewall blocks the port."

func reach(dial network.Dialer, what, host string, port int) check {
	return func(ctx context.Context) Finding {
		conn, err := dial(ctx, network.Address(host, port))
		if err == nil {
			_ = conn.Close()
		}
		return judge(what+" at "+network.Address(host, port), err, "reached", unreachable)
	}
}
