// Storm is Gale's one binary: the daemons of a cluster, and the commands that manage it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/runner"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
)

// The exit statuses are Storm's.
const (
	statusFailed = 1
	statusUsage  = 2
)

func main() { os.Exit(run(os.Args[1:])) }

func run(arguments []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(arguments) == 2 && arguments[0] == launch.WorkerFlag {
		return runWorker(ctx, arguments[1])
	}
	a := new(app)
	root := a.root()
	if len(arguments) == 0 {
		fmt.Fprint(os.Stderr, root.UsageString())
		return statusFailed
	}
	if slices.Contains(lacking, arguments[0]) {
		fmt.Fprintf(os.Stderr, "error: this version of Gale does not have Storm's %s command\n", arguments[0])
		return statusUsage
	}
	if slices.Equal(arguments, []string{"--version"}) {
		arguments = []string{"version"}
	}
	root.SetArgs(shortenOptions(arguments))
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if exited, isProgram := errors.AsType[runner.ExitError](err); isProgram {
		return exited.Status
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if errors.Is(err, thriftapi.ErrNotAlive) {
		fmt.Fprintln(os.Stderr, "See `storm list` for the topologies that are")
	}
	if !a.parsed {
		fmt.Fprintf(os.Stderr, "See `%s --help`\n", command.CommandPath())
		return statusUsage
	}
	return statusFailed
}

// lacking are the commands of Storm's that Gale does not have.
var lacking = []string{
	"admin", "classpath", "heartbeats",
	"pacemaker", "repl", "server_classpath", "sql", "upload-credentials",
}

// shortenOptions replaces Storm's long form of -c, whose single dash pflag cannot express.
func shortenOptions(arguments []string) []string {
	short := slices.Clone(arguments)
	for i, argument := range short {
		if argument == "--" {
			break
		} else if argument == "-storm_config_opts" {
			short[i] = "-c"
		}
	}
	return short
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "storm",
		Short:         "Gale: Apache Storm's cluster in Go",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.configFile, "config", "", "read `FILE` in place of storm.yaml")
	root.PersistentFlags().StringArrayVarP(&a.options, "option", "c", nil, "set a configuration key, as `key=value`; repeatable")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run a topology:", a.newProject(), a.jar(), a.local(), a.flux(), a.bundle(), a.shell(), a.drpcClient())
	group("Manage topologies:", a.list(), a.kill(), a.activate(), a.deactivate(), a.rebalance(), a.setLogLevel(), a.state(), a.transactions(), a.blobstore())
	group("Watch a topology:", a.describe(), a.logs(), a.tap(), a.profile(), a.getErrors(), a.monitor())
	group("Run a cluster:", a.dev(), a.nimbus(), a.supervisor(), a.ui(), a.drpc(), a.logviewer(), a.certs(), a.doctor(), a.health(), a.devZooKeeper(), a.killWorkers())
	group("Manage machines:", a.nodes(), a.drain(), a.undrain(), a.nodeHealthCheck())
	root.AddCommand(a.localConfValue(), a.remoteConfValue(), version())
	a.completeArguments(root)
	return root
}
