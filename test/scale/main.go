// Command scale runs a real nimbus and a real ZooKeeper under simulated supervisors and workers, and prints how they
// bear it. It fails if a worker that was alive is reassigned. Run it from inside the repository, through make scale.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
)

type options struct {
	Supervisors int           `help:"Simulated supervisors." default:"2000"`
	Workers     int           `help:"Simulated workers, of all topologies together." default:"2000"`
	Tasks       int           `help:"Tasks, of all topologies together. Each has its own executor." default:"100000"`
	Topologies  int           `help:"Topologies, which share the workers and tasks equally." default:"10"`
	Readers     int           `help:"Supervisors that read the assignments, each for its share of the others too. One process cannot decode them for thousands." default:"50"`
	Duration    time.Duration `help:"How long to watch the full cluster." default:"5m"`
}

// Validate is called by the parser.
func (o options) Validate() error {
	if min(o.Supervisors, o.Topologies, o.Workers, o.Readers) < 1 || o.Workers%o.Topologies != 0 || o.Tasks%o.Topologies != 0 || o.Tasks < 2*o.Workers {
		return errors.New("give at least one of each, workers and tasks that divide by the topologies, and two tasks or more for each worker")
	}
	return nil
}

func main() {
	var o options
	kong.Parse(&o, kong.Description("Checks nimbus and ZooKeeper under a large simulated cluster."))
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	workspace, err := cluster.NewWorkspace()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, workspace.Close()) }()
	port, release, err := network.ReservePort(ctx)
	if err != nil {
		return err
	}
	defer release()
	stopZooKeeper, err := zktest.LaunchReal(ctx, port, workspace.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopZooKeeper()) }()
	return o.check(ctx, workspace, zktest.Config(port), os.Stdout)
}

// check starts nimbus with conf, which reaches a ZooKeeper, and prints the figures to out.
func (o options) check(ctx context.Context, workspace *cluster.Workspace, conf config.Config, out io.Writer) (err error) {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	conf = config.Merge(conf, config.Config{config.Scheduler.Name: config.ResourceAwareScheduler})
	daemons, err := workspace.Start(ctx, cluster.Options{Config: conf}, logger)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			daemons.WriteLogs(out)
		}
		err = errors.Join(err, daemons.Close())
	}()
	simulated := newFleet(ctx, daemons.Config, logger)
	defer func() { err = errors.Join(err, simulated.stop()) }()
	fmt.Fprintf(out, "%d supervisors, %d workers, %d tasks, %d topologies\n", o.Supervisors, o.Workers, o.Tasks, o.Topologies)
	return (&trial{options: o, daemons: daemons, fleet: simulated, out: out}).run(ctx, logger)
}
