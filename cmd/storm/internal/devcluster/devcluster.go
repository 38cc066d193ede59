// Package devcluster runs a whole cluster on this machine, each daemon as a child process.
package devcluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/drpc"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/logging"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/supervisor"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/ui"
)

const (
	startTimeout = time.Minute
	pollInterval = 10 * time.Millisecond
)

// Options shape the cluster.
type Options struct {
	// Dir holds the daemons' folders and the logs.
	Dir         string
	Supervisors int
}

// Ready describes a cluster that accepts topologies.
type Ready struct {
	Nimbus, UI, LogDir string
	Supervisors, Slots int
	// DRPC says where calls are taken.
	DRPC string
}

// Run runs a cluster until ctx ends or a daemon stops, and leaves no process behind. It calls ready at most once.
func Run(ctx context.Context, conf config.Config, options Options, ready func(Ready)) error {
	if err := network.Check(conf); err != nil {
		return err
	}
	l, err := newLayout(conf, options)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.logDir, 0o755); err != nil {
		return unwritable(err)
	}
	lock := flock.New(filepath.Join(l.dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return unwritable(err)
	}
	if !locked {
		return fmt.Errorf("another storm dev is running in %s: stop it, or give this one its own --dir and ports", l.dir)
	}
	defer lock.Close()

	// A run that was killed has left its workers on the slots' ports.
	if err := l.killWorkers(ctx); err != nil {
		return err
	}
	if err := l.checkPorts(ctx); err != nil {
		return err
	}
	c := &cluster{layout: l}
	if c.uiListener, err = listenUI(ctx, conf); err != nil {
		return err
	}
	defer c.uiListener.Close()
	if err := c.listenDRPC(ctx); err != nil {
		return err
	}
	defer c.drpc.Close()
	err = c.run(ctx, ready)
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, c.stop(ctx))
}

// A cluster is a layout, and those of its daemons that have been started.
type cluster struct {
	*layout
	masters, workerHosts []*child
	uiListener           net.Listener
	drpc                 *drpc.Server
}

// listenUI takes any free port if the default one, which many programs use, is taken.
func listenUI(ctx context.Context, conf config.Config) (net.Listener, error) {
	listener, err := network.ListenUI(ctx, conf)
	if _, isSet := config.UIPort.Lookup(conf); !isSet && errors.Is(err, syscall.EADDRINUSE) {
		return network.ListenUI(ctx, config.Merge(conf, config.Config{config.UIPort.Name: 0}))
	}
	return listener, err
}

func (c *cluster) serveUI(ctx context.Context) error {
	log, err := os.Create(filepath.Join(c.logDir, "ui.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	return ui.Serve(ctx, c.uiListener, c.nimbus.conf, slog.New(logging.NewHandler(log, c.nimbus.conf, nil)))
}

// run returns why the cluster must stop.
func (c *cluster) run(ctx context.Context, ready func(Ready)) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	starting, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the cluster was not ready in %v: see the logs in %s", startTimeout, c.logDir))
	defer cancel()
	start := func(group *[]*child, n node) {
		if started, err := c.start(n, fail); err != nil {
			fail(err)
		} else {
			*group = append(*group, started)
		}
	}

	// The others would wait for ZooKeeper by themselves, but a second at a time.
	start(&c.masters, c.zooKeeper)
	if err := await(starting, c.zooKeeperListens); err != nil {
		return err
	}
	start(&c.masters, c.nimbus)
	serving.Go(func() { fail(c.serveDRPC(ctx)) })
	slots := 0
	for _, n := range c.supervisors {
		start(&c.workerHosts, n)
		slots += len(n.ports)
	}
	if err := await(starting, c.supervisorsRegistered); err != nil {
		return err
	}
	serving.Go(func() { fail(c.serveUI(ctx)) })
	ready(Ready{
		Nimbus: c.nimbus.address(), UI: network.Scheme(c.nimbus.conf) + "://" + c.uiListener.Addr().String(),
		LogDir: c.logDir, Supervisors: len(c.supervisors), Slots: slots, DRPC: c.describeDRPC(),
	})
	<-ctx.Done()
	return context.Cause(ctx)
}

// stop ends the supervisors first, or they would restart the workers, and ZooKeeper last, which the others say goodbye to.
func (c *cluster) stop(ctx context.Context) error {
	var stopping sync.WaitGroup
	for _, started := range c.workerHosts {
		stopping.Go(started.stop)
	}
	stopping.Wait()
	err := c.killWorkers(context.WithoutCancel(ctx))
	for _, started := range slices.Backward(c.masters) {
		started.stop()
	}
	return err
}

// killWorkers covers every supervisor's folder, since an earlier run may have had more of them.
func (l *layout) killWorkers(ctx context.Context) error {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	var killing errgroup.Group
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), supervisorPrefix) {
			conf := config.Merge(l.supervisors[0].conf, config.Config{config.LocalDir.Name: filepath.Join(l.dir, entry.Name())})
			killing.Go(func() error { return supervisor.KillWorkers(ctx, conf, log) })
		}
	}
	return killing.Wait()
}

func (l *layout) zooKeeperListens(ctx context.Context) bool {
	conn, err := network.Dial(ctx, l.zooKeeper.address())
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (l *layout) supervisorsRegistered(ctx context.Context) bool {
	nimbus, err := thriftapi.Dial(ctx, l.nimbus.conf)
	if err != nil {
		return false
	}
	defer nimbus.Close()
	summary, err := nimbus.Cluster(ctx)
	return err == nil && len(summary.Supervisors) >= len(l.supervisors)
}

func await(ctx context.Context, holds func(context.Context) bool) error {
	for !holds(ctx) {
		if err := wait.For(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

func unwritable(err error) error {
	return fmt.Errorf("%w: give --dir a folder that this user can write", err)
}
