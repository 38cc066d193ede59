// Package keeper is a supervisor's part in keeping topologies' state. It serves the files in supervisor/state/, deletes
// those that no checkpoint needs, and copies those that have lost a copy. With gale.state.url it also passes calls on to
// that store. Package vault is its client.
package keeper

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// Setup is what a [Keeper] needs of its supervisor.
type Setup struct {
	// Dir is the state folder. It is created when the first file comes.
	Dir     string
	Self    vault.Peer
	Config  config.Config
	Cluster *zkstate.Client
	// IsRunHere reports whether a worker on this node may be using the state of that name.
	IsRunHere func(name string) bool
	// HasWorkers reports whether this node may have any worker, and IsUnhealthy whether its checks fail.
	HasWorkers, IsUnhealthy func() bool
	// ReportHandover tells nimbus how far a drain has got.
	ReportHandover func(zkstate.Handover)
	Log            *slog.Logger
}

// A Keeper looks after one supervisor's state folder.
type Keeper struct {
	Setup
	own disk
	// shared is nil without gale.state.url.
	shared *ownedStore
	remote *vault.Remote
	puts   turns
}

// New checks the settings. It does not reach for a shared store, which need not be up yet.
func New(s Setup) (*Keeper, error) {
	shared, err := openShared(s.Config)
	if err != nil {
		return nil, err
	}
	remote := vault.ForSupervisor(s.Config, s.Self, s.Cluster.StatePeers)
	k := &Keeper{Setup: s, own: disk{root: s.Dir}, remote: remote}
	if shared != nil {
		k.shared = newOwnedStore(shared, s)
	}
	return k, nil
}

// Run sweeps and repairs until ctx ends. Each has its own goroutine, so that a long repair does not let a disk fill.
func (k *Keeper) Run(ctx context.Context) {
	defer k.remote.Close()
	ownSweep := &growthWatch{list: k.own.listAll, sweep: (&sweeper{Keeper: k, shelf: k.own}).pass}
	repairs := &repairer{Keeper: k}
	var loops sync.WaitGroup
	loops.Go(func() {
		look := max(config.StateSweepInterval.Get(k.Config)/looksPerSweep, time.Millisecond)
		k.repeat(ctx, look, "cannot delete all old files of state", ownSweep.look)
	})
	loops.Go(func() {
		k.repeat(ctx, config.StateRepairInterval.Get(k.Config), "cannot give every file of state its copies", repairs.pass)
	})
	loops.Go(func() {
		k.repeat(ctx, config.StateSweepInterval.Get(k.Config), "cannot note which states the cluster has", k.updateKnown)
	})
	loops.Go(func() {
		k.repeat(ctx, handoverInterval, "cannot copy all of this node's state to others", (&leaver{Keeper: k}).pass)
	})
	if k.shared != nil {
		sharedSweep := &sweeper{Keeper: k, shelf: k.shared}
		loops.Go(func() { k.keepOwning(ctx) })
		loops.Go(func() {
			k.repeat(ctx, config.StateRepairInterval.Get(k.Config), "cannot delete all old files in the shared store", sharedSweep.passIfChosen)
		})
	}
	loops.Wait()
}

// keepOwning begins at once, so that a supervisor has its proof even if it runs only for a moment.
func (k *Keeper) keepOwning(ctx context.Context) {
	first, cancel := context.WithTimeout(ctx, passTimeout)
	_ = k.shared.keepProof(first) // a failure that lasts is logged below
	cancel()
	k.repeat(ctx, config.StateSweepInterval.Get(k.Config), "cannot use the shared store", k.shared.keepProof)
}

const (
	// passTimeout ends a pass that hangs. The next one goes on from what it had done.
	passTimeout = 10 * time.Minute
	// warningInterval is how often a lasting problem is logged.
	warningInterval = 10 * time.Minute
)

// repeat calls pass at each interval. One failure alone is not logged, since a pass can lose a race with a commit.
func (k *Keeper) repeat(ctx context.Context, interval time.Duration, warning string, pass func(context.Context) error) {
	var hadFailed bool
	var warned time.Time
	ticks := time.Tick(interval)
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		passing, cancel := context.WithTimeout(ctx, passTimeout)
		err := pass(passing)
		cancel()
		if errors.Is(err, errNotDue) {
			continue
		}
		if err == nil {
			warned = time.Time{}
		} else if hadFailed && ctx.Err() == nil && time.Since(warned) > warningInterval {
			k.Log.Warn(warning+"; will keep trying", "error", err)
			warned = time.Now()
		}
		hadFailed = err != nil
	}
}
