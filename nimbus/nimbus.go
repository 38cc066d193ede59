// Package nimbus is the cluster's master. It takes topologies from clients, decides where they run, and moves what has
// died. Several can run: one leads, and all answer questions.
package nimbus

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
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
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return thriftapi.Serve(ctx, listener, d, conf, log) })
	group.Go(func() error {
		return web.Server{Routes: web.Monitoring("nimbus", conf, d.health, d.collect), Config: conf, Log: log}.Serve(ctx, httpListener)
	})
	group.Go(func() error {
		systemd.Notify(ctx, d.health)
		return nil
	})
	complete := make(chan struct{})
	group.Go(func() error {
		defer d.state.Close() // so that a standby need not wait for the calls and copies under way to end
		return d.campaign(ctx, complete)
	})
	group.Go(func() error {
		d.keepCopies(ctx, d.dist, d.syncCopies, sync.OnceFunc(func() { close(complete) }))
		return nil
	})
	group.Go(func() error {
		d.keepCopies(ctx, d.blobs.contents, d.syncBlobs, func() {})
		return nil
	})
	group.Go(func() error {
		d.keepClean(ctx)
		return nil
	})
	group.Go(func() error {
		d.keepRoll(ctx)
		return nil
	})
	return group.Wait()
}

// openFolder takes {storm.local.dir}/nimbus for this process alone.
func (d *daemon) openFolder() (closeFolder func(), err error) {
	dir, err := filepath.Abs(filepath.Join(config.LocalDir.Get(d.conf), "nimbus"))
	if err != nil {
		return nil, err
	}
	if err := config.CheckNotStorms(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, config.Unwritable(config.LocalDir, err)
	}
	lock := store.NewLock(dir)
	d.lock = lock
	if locked, err := lock.TryLock(); err != nil {
		return nil, config.Unwritable(config.LocalDir, err)
	} else if !locked {
		return nil, fmt.Errorf("another nimbus is using %s: give each its own %s", dir, config.LocalDir.Name)
	}
	announce := func(holdings zkstate.Holdings) { d.state.SetHoldings(holdings) }
	dist, err := store.OpenDist(filepath.Join(dir, "stormdist"), d.log, announce)
	d.dist = newShelf(dist, "a topology's files", "", (*zkstate.Client).Replicas)
	if err == nil {
		err = d.openBlobStore(filepath.Join(dir, "blobs"))
	}
	if err == nil {
		d.inbox, err = store.OpenInbox(filepath.Join(dir, "inbox"), d.conf)
	}
	if err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("cannot use %s: %w", config.LocalDir.Name, err)
	}
	return func() {
		d.inbox.Close()
		_ = lock.Close()
	}, nil
}
