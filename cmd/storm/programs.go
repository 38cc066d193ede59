package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/cmd/storm/internal/runner"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
)

const aboutPrograms = `

PROGRAM is a bundle, an executable or a Go package folder. The arguments after it are the program's, except for the
flags below, which may stand anywhere before a --. "PROGRAM --help" lists its definitions.
With ` + fluxClass + ` for DEFINITION, what follows is as for "storm flux", and PROGRAM has the resources.`

func (a *app) jar() *cobra.Command {
	command := &cobra.Command{
		Use:   "jar PROGRAM DEFINITION NAME [--parameter value]...",
		Short: "Submit a topology to the cluster",
		Long: "Run a topology's program, which submits the topology to the cluster under NAME.\nWithout a NAME, the program runs it in local mode, until Ctrl-C.\n" +
			"Give -w, --resume, --fresh and --drop-state before PROGRAM if the program has such a flag, or a main, of its own." + aboutPrograms,
		Example: "  storm jar ./examples exclaim demo -c topology.workers=3",
	}
	var client launch.Client
	command.Flags().BoolVar(&client.Replace, "replace", false, "if NAME is running, put this in its place, and roll back unless it comes up")
	declareReplaceWait(command, command.Flags())
	command.Flags().BoolVar(&client.Resume, "resume", false, "take over the state that NAME has, though the parameters differ")
	command.Flags().BoolVar(&client.Fresh, "fresh", false, "start without the state that NAME has, and delete it; savepoints stay")
	command.Flags().BoolVar(&client.DropState, "drop-state", false, "delete those states of NAME that the topology no longer declares")
	return a.runProgram(command, func() launch.Client { return client })
}

func (a *app) local() *cobra.Command {
	command := &cobra.Command{
		Use:     "local PROGRAM DEFINITION [NAME] [--parameter value]...",
		Short:   "Run a topology in one process, with no cluster",
		Long:    "Run a topology's program so that what it submits runs in its own process, with no cluster." + aboutPrograms,
		Example: "  storm local ./examples exclaim --local-ttl 5",
	}
	seconds := command.Flags().Uint32("local-ttl", 20, "stop after `SECS`; 0 runs until Ctrl-C")
	return a.runProgram(command, func() launch.Client {
		return launch.Client{Local: true, LocalTTL: time.Duration(*seconds) * time.Second}
	})
}

// runProgram completes a command that runs a user's program. It calls mode once the flags are parsed.
func (a *app) runProgram(command *cobra.Command, mode func() launch.Client) *cobra.Command {
	command.DisableFlagParsing = true
	command.RunE = func(command *cobra.Command, arguments []string) error {
		command.Flags().AddFlagSet(command.InheritedFlags())
		rest, err := takeFlags(command.Flags(), arguments)
		switch {
		case err != nil:
			return err
		case len(rest) == 0:
			return fmt.Errorf("%s needs a program: a bundle, an executable or a Go package folder", command.Name())
		case rest[0] == "-h" || rest[0] == "--help":
			return command.Help()
		case strings.HasPrefix(rest[0], "-"):
			return fmt.Errorf("unknown flag %s: the program comes before its own flags", rest[0])
		}
		client := mode()
		if err := checkReplaceWait(command.Flags(), client.Replace); err != nil {
			return err
		}
		if len(rest) > 1 && rest[1] == fluxClass {
			return a.fluxInJar(command, rest[0], rest[2:], client)
		}
		loaded, err := a.load(config.Client)
		if err != nil {
			return err
		}
		client.Settings, client.Options = loaded.File, loaded.Options
		if client.Replace {
			return runReplacing(command.Context(), loaded.Merged(), rest[0], rest[1:], client)
		}
		return runner.Run(command.Context(), rest[0], rest[1:], client)
	}
	return command
}

// takeFlags sets storm's own flags, and returns all other arguments untouched.
// It knows no -cVALUE, which could be a program's -count.
func takeFlags(flags *pflag.FlagSet, arguments []string) (rest []string, err error) {
	for len(arguments) > 0 && arguments[0] != "--" {
		argument := arguments[0]
		arguments = arguments[1:]
		name, value, hasValue := strings.Cut(argument, "=")
		var flag *pflag.Flag
		switch name {
		case "-c":
			flag = flags.ShorthandLookup("c")
		case "--config", "--option", "--local-ttl", "--replace":
			flag = flags.Lookup(name[2:])
		case "-w", "--wait":
			if len(rest) == 0 { // after the program, it may be one of the program's own
				flag = flags.Lookup("wait")
			}
		case "--resume", "--fresh", "--drop-state":
			if len(rest) == 0 { // after the program, gale.Main takes them unless they are parameters
				flag = flags.Lookup(name[2:])
			}
		}
		if flag == nil {
			rest = append(rest, argument)
			continue
		}
		if !hasValue && flag.NoOptDefVal != "" {
			value = flag.NoOptDefVal
		} else if !hasValue {
			if len(arguments) == 0 {
				return nil, fmt.Errorf("%s needs a value", name)
			}
			value, arguments = arguments[0], arguments[1:]
		}
		if err := flags.Set(flag.Name, value); err != nil {
			return nil, err
		}
	}
	return append(rest, arguments...), nil
}
