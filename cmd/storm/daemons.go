package main

import (
	"context"
	"fmt"
	"log/slog"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/devcluster"
	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/logging"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/nimbus"
	"github.com/galestream/gale/supervisor"
	"github.com/galestream/gale/ui"
	"github.com/galestream/gale/zkstate/devserver"
)

func (a *app) nimbus() *cobra.Command {
	return a.daemon("nimbus", "Run nimbus, which accepts topologies and assigns their tasks", nimbus.Run)
}

func (a *app) ui() *cobra.Command {
	return a.daemon("ui", "Run the web UI and the REST API", ui.Run)
}

// logviewer lets a set-up that starts Storm's work as it is.
func (a *app) logviewer() *cobra.Command {
	command := a.daemon("logviewer", "Do nothing, until stopped", func(ctx context.Context, _ config.Config, log *slog.Logger) error {
		log.Info("Gale needs no logviewer: the supervisor serves the logs, on logviewer.port")
		<-ctx.Done()
		return nil
	})
	command.Hidden = true
	return command
}

func (a *app) killWorkers() *cobra.Command {
	return a.daemon("kill_workers", "Stop the workers that this node's supervisor started", supervisor.KillWorkers)
}

func (a *app) devZooKeeper() *cobra.Command {
	return a.daemon("dev-zookeeper", "Run an in-memory ZooKeeper for development, on loopback only",
		func(ctx context.Context, conf config.Config, log *slog.Logger) error {
			listener, err := network.Listen(ctx, devcluster.ZooKeeperNode(conf), config.ZooKeeperPort.Get(conf))
			if err != nil {
				return err
			}
			log.Info("The development ZooKeeper is listening; it forgets everything when it stops", "address", listener.Addr())
			return devserver.Serve(ctx, access.AdminsOnly(listener, conf, log), log)
		})
}

func (a *app) daemon(name, summary string, run func(context.Context, config.Config, *slog.Logger) error) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: summary,
		Args:  cobra.NoArgs,
		RunE: a.withConfig(config.Daemon, func(ctx context.Context, conf config.Config, _ []string) error {
			return run(ctx, conf, logging.ForDaemon(conf))
		}),
	}
}

func (a *app) dev() *cobra.Command {
	var options devcluster.Options
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster on this machine, until Ctrl-C",
		Long: `Run a whole cluster on this machine: the development ZooKeeper, nimbus and some supervisors, each a process of
its own, with the UI and a DRPC server. Ctrl-C stops them all, and their workers.

The ports of supervisor.slots.ports are dealt out among the supervisors. If it is unset, each gets four, from 6700 up.`,
		Args: cobra.NoArgs,
		RunE: a.withConfig(config.Daemon, func(ctx context.Context, conf config.Config, _ []string) error {
			// Workers must not outlive a closed terminal either.
			if !signal.Ignored(syscall.SIGHUP) {
				var stop context.CancelFunc
				ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
				defer stop()
			}
			if options.Dir == "" {
				options.Dir = filepath.Join(config.LocalDir.Get(conf), "dev")
			}
			return devcluster.Run(ctx, conf, options, printReady)
		}),
	}
	command.RunE = a.belowFirstProcess(command.RunE, nil)
	command.Flags().IntVar(&options.Supervisors, "supervisors", 2, "run `N` supervisors")
	command.Flags().StringVar(&options.Dir, "dir", "", "keep the cluster's files and logs in `DIR` (default {storm.local.dir}/dev)")
	return command
}

func printReady(cluster devcluster.Ready) {
	fmt.Printf("The cluster is ready: nimbus at %s, %d supervisor(s), %d slot(s).\n"+
		"The UI is at %s\nDRPC is at %s\nLogs are in %s\nSubmit with `storm jar` from another terminal. Ctrl-C stops everything.\n",
		cluster.Nimbus, cluster.Supervisors, cluster.Slots, cluster.UI, cluster.DRPC, cluster.LogDir)
}
