// Package shell declares spouts and bolts that are written in other languages. Each task runs one child process, which
// speaks Storm's multilang protocol on its standard input and output, as pystorm, storm.py and storm.js do.
//
// A child runs in the bundle's resources folder. If it dies, hangs or breaks the protocol, it is killed with all that
// it started, the tuples that it held are failed, and its task starts another.
package shell

import (
	"context"
	"errors"
	"maps"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/topology"
)

// A Command is the program of a shell component.
type Command struct {
	// Args are the program and its arguments, such as {"python3", "split.py"}. No shell reads them.
	Args []string
	// Outputs declares the streams that it emits on.
	Outputs []topology.Stream
	// Env is added to the worker's environment. A PATH in it is appended to the worker's.
	Env map[string]string
}

// Spout makes a spout of a command, for [topology.Builder.Spout].
func Spout(command Command) func() topology.Spout {
	return func() topology.Spout { return spout{declaration: declaration{command}} }
}

// Bolt makes a bolt of a command, for [topology.Builder.Bolt].
func Bolt(command Command) func() topology.Bolt {
	return func() topology.Bolt { return bolt{declaration{command}} }
}

// A declaration is all that there is of a shell component in Go: the worker runs its command, and never calls it.
type declaration struct{ command Command }

func (d declaration) Outputs() []topology.Stream { return d.command.Outputs }

func (d declaration) ShellCode() graph.Code {
	code, _ := graph.ShellCode(d.command.Args)
	return code
}

func (d declaration) Config() topology.Config {
	_, needed := graph.ShellCode(d.command.Args)
	conf := config.Merge(needed)
	if len(d.command.Env) > 0 {
		conf[config.Environment.Name] = maps.Clone(d.command.Env)
	}
	return topology.Config(conf)
}

var errWrapped = errors.New("a shell component cannot be called from a Go one: give it to the builder as it is")

type spout struct {
	declaration
	topology.BaseSpout
}

func (spout) Open(context.Context, *topology.Task, *topology.SpoutCollector) error { return errWrapped }
func (spout) NextTuple(context.Context) error                                      { return errWrapped }

type bolt struct{ declaration }

func (bolt) Prepare(context.Context, *topology.Task, *topology.Collector) error { return errWrapped }
func (bolt) Execute(context.Context, *topology.Tuple)                           {}
func (bolt) Cleanup(context.Context) error                                      { return nil }
