// Package gale runs topologies: on a cluster, or in this process.
//
// A topology's program is also its worker. Most programs leave their main to [Main]:
//
//	func main() { gale.Main(wordcount) }
//
// A program with a command line of its own calls [Init] first, and then [Submit] or [NewLocalCluster].
// Package [github.com/galestream/gale/topology] defines the topologies.
package gale

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// A process is what [Init] learned about this program.
type process struct {
	definitions []*program.Definition
	// client is nil unless storm jar or storm local started the program.
	client *launch.Client
	// source is nil unless the program's source is on this machine.
	source *bundle.Source
}

var initialized atomic.Pointer[process]

// Init names the topologies that this program can submit. Call it first in main: a supervisor starts the same program
// as a worker, and then Init runs the topology's tasks and never returns. Whatever precedes it runs in every worker.
//
// Init ends the program with a message if two definitions share a name.
func Init(definitions ...topology.AnyDefinition) {
	p, err := newProcess(definitions)
	if err != nil {
		exit(err)
	}
	if len(os.Args) == 3 && os.Args[1] == launch.WorkerFlag {
		exit(p.runWorker(os.Args[2]))
	}
	p.source = findSource()
	initialized.Store(p)
}

func newProcess(definitions []topology.AnyDefinition) (*process, error) {
	p := new(process)
	for _, d := range definitions {
		definition := program.DefinitionOf(d)
		if p.definition(definition.Name()) != nil {
			return nil, fmt.Errorf("two definitions are called %q: a worker finds its topology by that name", definition.Name())
		}
		p.definitions = append(p.definitions, definition)
	}
	if len(p.definitions) == 0 {
		return nil, errors.New("gale.Main or gale.Init was given no definition: pass what topology.Define returned")
	}
	var err error
	if earlier := initialized.Load(); earlier != nil {
		p.client = earlier.client
	} else {
		p.client, err = launch.TakeClient()
	}
	return p, err
}

// definition returns the one called name, or nil.
func (p *process) definition(name string) *program.Definition {
	if i := slices.IndexFunc(p.definitions, func(d *program.Definition) bool { return d.Name() == name }); i >= 0 {
		return p.definitions[i]
	}
	return nil
}

func (p *process) runWorker(launchFile string) error {
	ctx, stop := untilInterrupted(context.Background())
	defer stop()
	spec, err := launch.ReadWorker(launchFile)
	if err != nil {
		return err
	}
	return worker.Run(ctx, spec, p.definitions)
}

var interrupts = []os.Signal{os.Interrupt, syscall.SIGTERM}

func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, interrupts...)
}

// exit ends the program: with status 0, 2 for a mistake on the command line, or else 1.
func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		os.Exit(2)
	}
	os.Exit(1)
}
