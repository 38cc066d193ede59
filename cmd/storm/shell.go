package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/runner"
	"github.com/galestream/gale/internal/submit"
	"github.com/galestream/gale/thriftapi"
)

func (a *app) shell() *cobra.Command {
	return &cobra.Command{
		Use:   "shell RESOURCES_FOLDER COMMAND [ARGUMENT]...",
		Short: "Upload a folder, and run a command that submits a topology over Thrift",
		Long: `Upload a folder as a topology's resources/, and run COMMAND with three more arguments: the leading nimbus's host, its
port, and the location of the upload. Put -- before a COMMAND that has a -c or --config of its own.`,
		Example:            "  storm shell resources/ python3 topology.py wordcount",
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, arguments []string) error {
			command.Flags().AddFlagSet(command.InheritedFlags())
			rest, err := takeFlags(command.Flags(), arguments)
			if i := slices.Index(rest, "--"); i >= 0 {
				rest = slices.Delete(rest, i, i+1)
			}
			switch {
			case err != nil:
				return err
			case len(rest) > 0 && (rest[0] == "-h" || rest[0] == "--help"):
				return command.Help()
			case len(rest) < 2:
				return errors.New("shell needs a folder and a command")
			}
			return a.withNimbus(uploadAndRun)(command, rest)
		},
	}
}

func uploadAndRun(ctx context.Context, nimbus *thriftapi.Client, arguments []string) error {
	if _, err := exec.LookPath(arguments[1]); err != nil {
		return err
	}
	location, err := submit.Upload(ctx, nimbus, submit.Folder(filepath.Clean(arguments[0])))
	if err != nil {
		return err
	}
	leader, err := nimbus.Leader(ctx)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, arguments[1], slices.Concat(arguments[2:], []string{leader.Host, strconv.Itoa(leader.Port), location})...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	err = command.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && exit.Exited() {
		return runner.ExitError{Status: exit.ExitCode()}
	}
	return err
}
