package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/cmd/storm/internal/runner"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/submit"
	"github.com/galestream/gale/thriftapi"
)

// declareReplaceWait adds the -w of --replace to the flags of a command.
func declareReplaceWait(command *cobra.Command, flags *pflag.FlagSet) {
	flags.VarP(&replaceWait{command: command}, "wait", "w", "with --replace, pause the spouts for `SECS`, rather than until the topology has drained")
}

// replaceWait stands for a -c option. A program built with any release passes those on to nimbus.
type replaceWait struct {
	wholeSeconds
	command *cobra.Command
}

func (w *replaceWait) Set(text string) error {
	if err := w.wholeSeconds.Set(text); err != nil {
		return err
	}
	return w.command.Root().PersistentFlags().Set("option", config.ReplaceWait.Name+"="+w.String())
}

func checkReplaceWait(flags *pflag.FlagSet, replace bool) error {
	if flags.Changed("wait") && !replace {
		return errors.New("-w is the wait of a replace: add --replace, or leave it out")
	}
	return nil
}

// runReplacing runs a program for storm jar --replace, and prints what it changed in the topologies that its arguments
// name. A program that can print that itself does so, since it knows its parameters' types. One built with the first
// release cannot.
func runReplacing(ctx context.Context, conf config.Config, jar string, arguments []string, client launch.Client) error {
	nimbus, err := thriftapi.Dial(ctx, conf)
	if err != nil {
		// The program may know of another cluster. If not, it reports this failure itself.
		return runner.Run(ctx, jar, arguments, client)
	}
	defer nimbus.Close()
	before := submit.TakeSnapshots(ctx, nimbus, arguments)
	compared, err := os.CreateTemp("", "gale-compared-")
	if err != nil {
		return err
	}
	defer os.Remove(compared.Name())
	defer compared.Close()
	client.ComparedFile = compared.Name()
	if err := runner.Run(ctx, jar, arguments, client); err != nil {
		return err
	}
	before.Forget(client.ComparedFile)
	before.LogDifferences(ctx, nimbus, nil)
	return nil
}
