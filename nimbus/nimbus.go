// Package nimbus is the cluster's master. It takes topologies from clients, decides where they run, and moves what has
// died. Several can run: one leads, and all answer questions.
package nimbus

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/internal/systemd"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/roll"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/nimbus/internal/store"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// A daemon is a running nimbus. It is the [thriftapi.Nimbus] that clients call.
type daemon struct {
	conf  config.Config
	log   *slog.Logger
	self  zkstate.Nimbus
	state *zkstate.Client
	lock  store.Lock
	inbox *store.Inbox
	dist  *shelf
	blobs *blobStore
	// policy is how this nimbus schedules when it leads.
	policy scheduler.Policy
	// vault reaches the checkpoints that supervisors keep.
	vault *vault.Remote
	// roll knows which daemons have left the cluster.
	roll roll.Roll
	// scalingReports has the autoscaler's latest [datedReport], by topology id.
	scalingReports sync.Map

	mu   sync.Mutex
	term *leader.Term
	// elected closes when the next term begins.
	elected chan struct{}
}

// Run is nimbus until ctx ends. It needs no ZooKeeper to start, and outlasts any outage of it.
func Run(ctx context.Context, conf config.Config, log *slog.Logger) error {
	conf, err := config.Normalize(conf)
	if err != nil {
		return err
	}
	// The port comes first: holding it shows that no earlier nimbus still runs at this address.
	listener, err := network.Listen(ctx, conf, config.NimbusPort.Get(conf))
	if err != nil {
		return err
	}
	defer listener.Close()
	d := &daemon{conf: conf, log: log, elected: make(chan struct{})}
	d.policy = scheduler.PolicyOf(conf)
	d.self = zkstate.Nimbus{
		Host: config.LocalHostname.Get(conf), Port: config.NimbusPort.Get(conf), Release: release.Version, Started: time.Now(),
	}
	closeFolder, err := d.openFolder()
	if err != nil {
		return err
	}
	defer closeFolder()
	httpListener, err := network.ListenHTTP(ctx, conf, config.NimbusHTTPPort, log)
	if err != nil {
		return err
	}
	defer httpListener.Close()
	if d.state, err = zkstate.Connect(ctx, conf, log); err != nil {
		return err
	}
	defer d.state.Close()
	d.vault = vault.ForReader(conf, d.state.StatePeers)
	defer d.vault.Close()

	log.Info("nimbus is listening", "address", d.self.Address(), "http", httpListener.Addr().String(), "version", release.Version)
	return d.run(ctx, listener, httpListener)
}

// run gives each part its own goroutine, and ends them all if one fails.
func (d *daemon) run(ctx context.Context, thriftListener, httpListener net.Listener) error {
	parts, ctx := errgroup.WithContext(ctx)
	spawn := func(part func()) {
		parts.Go(func() error {
			part()
			return nil
		})
	}
	monitoring := web.Server{Routes: web.Monitoring("nimbus", d.conf, d.health, d.collect), Config: d.conf, Log: d.log}
	hasAllFiles := make(chan struct{})
	parts.Go(func() error { return thriftapi.Serve(ctx, thriftListener, d, d.conf, d.log) })
	parts.Go(func() error { return monitoring.Serve(ctx, httpListener) })
	parts.Go(func() error {
		defer d.state.Close() // so that a standby need not wait for the calls and copies under way to end
		return d.campaign(ctx, hasAllFiles)
	})
	spawn(func() { systemd.Notify(ctx, d.health) })
	spawn(func() { d.keepCopies(ctx, d.dist, d.syncCopies, sync.OnceFunc(func() { close(hasAllFiles) })) })
	spawn(func() { d.keepCopies(ctx, d.blobs.contents, d.syncBlobs, func() {}) })
	spawn(func() { d.keepClean(ctx) })
	spawn(func() { d.keepRoll(ctx) })
	return parts.Wait()
}
