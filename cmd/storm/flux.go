package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/cmd/storm/internal/flux"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/submit"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/worker"
)

// fluxClass is the main class by which scripts ask for Flux.
const fluxClass = "org.apache.storm.flux.Flux"

// fluxOptions are Flux's flags, and what storm jar or storm local was told.
type fluxOptions struct {
	launch.Client
	source                                      flux.Source
	inactive, dryRun, fromEnv, noDetail, remote bool
	sleepMillis                                 int64
}

func (o *fluxOptions) declare(flags *pflag.FlagSet) {
	flags.BoolVarP(&o.Local, "local", "l", o.Local, "run in this process, with no cluster, until Ctrl-C")
	flags.Int64VarP(&o.sleepMillis, "sleep", "s", 0, "stop a local run after `MILLISECONDS`")
	flags.BoolVarP(&o.remote, "remote", "r", false, "submit to the cluster, which is the default")
	flags.BoolVarP(&o.inactive, "inactive", "i", false, "submit with the spouts paused, until storm activate")
	flags.BoolVarP(&o.dryRun, "dry-run", "d", false, "check and describe the topology, and run nothing")
	flags.StringVarP(&o.source.Properties, "filter", "f", "", "fill each ${key} from this properties `FILE`")
	flags.BoolVarP(&o.fromEnv, "env-filter", "e", false, "fill each ${ENV-NAME} from the environment")
	flags.BoolVarP(&o.source.InBundle, "resource", "R", false, "FILE is inside the bundle")
	flags.BoolVarP(&o.noDetail, "no-detail", "q", false, "do not describe the topology")
	flags.BoolP("no-splash", "n", false, "accepted for Storm's sake; there is no splash screen")
	flags.StringP("zookeeper", "z", "", "accepted for Storm's sake; a local run needs no ZooKeeper at `HOST:PORT`")
}

func (a *app) flux() *cobra.Command {
	var options fluxOptions
	command := &cobra.Command{
		Use:   "flux FILE",
		Short: "Submit a topology of shell components that is written in YAML",
		Long: `Submit the topology in a Flux file, with the resources/ folder beside it, or run it here with --local.
To take the resources from a jar, a zip or another folder, use: storm jar BUNDLE ` + fluxClass + ` FILE`,
		Example: "  storm flux --local examples/python/wordcount.yaml",
		Args:    needs("a Flux file", false),
		RunE: func(command *cobra.Command, arguments []string) error {
			options.Jar, options.source.File = filepath.Dir(arguments[0]), arguments[0]
			if options.source.InBundle {
				return errors.New("--resource needs a bundle: use storm jar BUNDLE " + fluxClass + " --resource FILE")
			}
			if err := checkReplaceWait(command.Flags(), options.Replace); err != nil {
				return err
			}
			return a.runFlux(command.Context(), options)
		},
	}
	options.declare(command.Flags())
	command.Flags().BoolVar(&options.Replace, "replace", false, "if it is running, put this in its place, and roll back unless it comes up")
	command.Flags().BoolVar(&options.DropState, "drop-state", false, "delete the state that a checkpointed topology has left under its name")
	declareReplaceWait(command, command.Flags())
	return command
}

// fluxInJar is storm jar or storm local, given the arguments after Flux's class.
func (a *app) fluxInJar(command *cobra.Command, jar string, arguments []string, client launch.Client) error {
	client.Jar = jar
	options, flags := fluxOptions{Client: client}, pflag.NewFlagSet(fluxClass, pflag.ContinueOnError)
	options.declare(flags)
	declareReplaceWait(command, flags)
	flags.Usage = func() {}
	// Scripts put a -- between the flags of storm and those of the class.
	switch err := flags.Parse(slices.DeleteFunc(arguments, func(argument string) bool { return argument == "--" })); {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Printf("Usage: %s BUNDLE %s [flags] FILE\n\n%s", command.CommandPath(), fluxClass, flags.FlagUsages())
		return nil
	case err != nil:
		return err
	case flags.NArg() != 1:
		return fmt.Errorf("%s needs one Flux file, but was given %q", fluxClass, flags.Args())
	}
	if err := checkReplaceWait(flags, options.Replace); err != nil {
		return err
	}
	options.source.File = flags.Arg(0)
	return a.runFlux(command.Context(), options)
}

func (o *fluxOptions) check() error {
	switch {
	case o.Local && (o.remote || o.inactive || o.Replace):
		return errors.New("--remote, --inactive and --replace are for a cluster, and not for a local run")
	case o.sleepMillis < 0:
		return errors.New("--sleep must not be negative")
	case o.sleepMillis > 0:
		// For "for ever", streamparse gives the largest number that there is.
		o.LocalTTL = time.Duration(min(o.sleepMillis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	}
	if o.fromEnv {
		o.source.LookupEnv = os.LookupEnv
	}
	return nil
}

func (a *app) runFlux(ctx context.Context, options fluxOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	loaded, err := a.load(config.Client)
	if err != nil {
		return err
	}
	jar, err := openFluxBundle(options.Jar)
	if err != nil {
		return err
	}
	defer jar.close()
	options.source.Bundle = jar.files()
	t, warnings, err := flux.Read(options.source)
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	if err != nil {
		return err
	}
	t.Config = config.Overlay(t.Config, loaded.Options)
	if _, err := submit.Check(t.Name, t.Graph, t.Config); err != nil {
		return fmt.Errorf("%s: %w", options.source.File, err)
	}
	if !options.noDetail {
		describeFlux(t)
	}
	switch {
	case options.dryRun:
		return nil
	case options.Local:
		return runFluxLocally(ctx, t, jar, loaded.File, options.LocalTTL)
	}
	outcome, err := submit.Run(ctx, submit.Request{
		Name: t.Name, Graph: t.Graph, Config: t.Config, Settings: loaded.File, Code: jar.code(), Inactive: options.inactive, Replace: options.Replace,
		State: thriftapi.StateChoice{Resume: options.Resume, Fresh: options.Fresh, Drop: options.DropState},
	})
	if err == nil {
		fmt.Println(outcome)
	}
	return err
}

// runFluxLocally lets the submitter's settings stand in for nimbus's.
func runFluxLocally(ctx context.Context, t flux.Topology, jar *fluxBundle, settings config.Config, lifetime time.Duration) error {
	resources, err := jar.unpacked()
	if err != nil {
		return err
	}
	conf := config.Merge(config.WithoutSecrets(settings), t.Config)
	local, err := worker.OpenLocal(t.Name, t.Plan(resources), conf, slog.Default(), worker.LocalOptions{})
	if err != nil {
		return err
	}
	return local.Run(ctx, lifetime)
}

// describeFlux leaves out the configuration, which may have been filled with passwords.
func describeFlux(t flux.Topology) {
	fmt.Println("Topology", t.Name)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	tasks := t.Graph.Tasks(t.Config)
	for _, c := range t.Graph.Components {
		kind := map[bool]string{true: "spout", false: "bolt"}[c.Spout]
		fmt.Fprintf(table, "  %s\t%s\ttasks: %d\t%s\n", kind, c.ID, tasks[c.ID].Len(), describeCode(c))
	}
	for _, c := range t.Graph.Components {
		for _, in := range c.Inputs {
			grouping := string(in.Grouping)
			if len(in.Fields) > 0 {
				grouping += fmt.Sprint(" ", in.Fields)
			}
			fmt.Fprintf(table, "  stream\t%s -> %s\t%s\t%s\n", in.Source, c.ID, in.Stream, grouping)
		}
	}
}

func describeCode(c graph.Component) string {
	switch c.Code.Language {
	case graph.LogInfo:
		return "logs its tuples"
	case graph.DRPCSpout:
		return "takes the calls of " + config.DRPCFunction.Get(c.Config)
	case graph.ReturnResults:
		return "answers calls"
	default:
		return c.Code.Command + " " + c.Code.Script
	}
}
