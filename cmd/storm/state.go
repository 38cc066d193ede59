package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/export"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

// stateCommands holds what the subcommands of storm state share.
type stateCommands struct {
	*app
	asJSON bool
}

func (a *app) state() *cobra.Command {
	s := &stateCommands{app: a}
	command := &cobra.Command{
		Use:   "state",
		Short: "See, save, restore, export or delete the state of checkpointed topologies",
		Long:  "See, save, restore, export or delete the state of checkpointed topologies. State goes by the topology's name, and outlives a kill.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("state needs list, get, save, restore, export or drop")
		},
	}
	for _, sub := range []*cobra.Command{s.list(), s.get(), s.save(), s.restore(), s.export(), s.drop()} {
		sub.Flags().BoolVar(&s.asJSON, "json", false, "print JSON")
		command.AddCommand(sub)
	}
	return command
}

// takes accepts from least to most arguments, none of them empty. An unset variable in a script must not turn the drop
// of one savepoint into that of everything.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) < least || len(arguments) > most || slices.Contains(arguments, "") {
			return fmt.Errorf("write `storm state %s`, and not the arguments %q", command.Use, arguments)
		}
		return nil
	}
}

// optionalArgument returns "" for one that was left out.
func optionalArgument(arguments []string, place int) string {
	if place < len(arguments) {
		return arguments[place]
	}
	return ""
}

// A stateOutcome is what a subcommand that changes something prints as JSON.
type stateOutcome struct {
	Name       string               `json:"name"`
	Savepoint  string               `json:"savepoint,omitempty"`
	Folder     string               `json:"folder,omitempty"`
	Checkpoint *manifest.Checkpoint `json:"checkpoint,omitempty"`
}

func (s *stateCommands) report(outcome stateOutcome, format string, args ...any) error {
	if s.asJSON {
		return printJSON(outcome)
	}
	fmt.Println(printable(fmt.Sprintf(format, args...)))
	return nil
}

func (s *stateCommands) list() *cobra.Command {
	return &cobra.Command{
		Use:   "list [NAME]",
		Short: "List the states and their savepoints, those of killed topologies too",
		Args:  takes(0, 1),
		RunE: s.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			states, err := nimbus.States(ctx)
			if err != nil {
				return err
			}
			states = slices.DeleteFunc(states, func(state thriftapi.StateSummary) bool { return len(names) > 0 && state.Name != names[0] })
			switch {
			case s.asJSON:
				return printJSON(states)
			case len(states) == 0:
				fmt.Println("No state.")
			}
			printTable("NAME\tTOPOLOGY\tWHAT\tCHECKPOINT\tAGE\tSIZE", func(w io.Writer) {
				for _, state := range states {
					printState(w, state)
				}
			})
			for _, state := range states {
				if state.TopologyID == "" {
					noteUndelivered(state.Name, state.Committed)
				}
			}
			return nil
		}),
	}
}

func printState(w io.Writer, state thriftapi.StateSummary) {
	row := func(what string, c *manifest.Checkpoint) {
		figures := "-\t-\t-"
		if c != nil {
			figures = fmt.Sprintf("%d\t%v\t%s", c.Number, max(0, time.Since(c.Time)).Round(time.Second), stats.Size(c.Bytes))
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", printable(state.Name), printable(cmp.Or(state.TopologyID, "-")), printable(what), figures)
	}
	row("last checkpoint", state.Committed)
	for _, savepoint := range slices.Sorted(maps.Keys(state.Savepoints)) {
		row("savepoint "+savepoint, new(state.Savepoints[savepoint]))
	}
	for _, id := range state.Forgotten {
		row("forgotten "+id, nil)
	}
}

func (s *stateCommands) save() *cobra.Command {
	return &cobra.Command{
		Use:   "save NAME [SAVEPOINT]",
		Short: "Keep the last checkpoint as a savepoint, until it is dropped",
		Long:  "Keep the last checkpoint as a savepoint, until it is dropped. Its name is the date and time, unless you give one.",
		Args:  takes(1, 2),
		RunE: s.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, arguments []string) error {
			name, savepoint := arguments[0], cmp.Or(optionalArgument(arguments, 1), thriftapi.SavepointAt(time.Now()))
			saved, err := nimbus.SaveState(ctx, name, savepoint)
			if err != nil {
				return err
			}
			return s.report(stateOutcome{Name: name, Savepoint: savepoint, Checkpoint: &saved},
				"Saved %s of %s as the savepoint %s", saved.Describe(time.Now()), name, savepoint)
		}),
	}
}

func (s *stateCommands) restore() *cobra.Command {
	var folder, forgotten string
	var isMove, isCopy bool
	command := &cobra.Command{
		Use:   "restore NAME [SAVEPOINT | --from FOLDER]",
		Short: "Set the state that the next topology of a name starts from",
		Long: `Set the state that the next topology of a name starts from, in place of its last checkpoint: a savepoint, or a folder
that "storm state export" wrote, or that a program kept with --gale-state. With neither, it is the state that supervisors
hold and that ZooKeeper has forgotten. No topology may have the name.

If the folder has rows that a sink may not have written, say whether this is a --move or a --copy.`,
		Args: func(command *cobra.Command, arguments []string) error {
			if len(arguments) > 1 && (command.Flags().Changed("from") || command.Flags().Changed("forgotten")) {
				return errors.New("restore takes one of a savepoint, --from and --forgotten")
			}
			if command.Flags().Changed("from") && folder == "" {
				return errors.New("--from needs a folder")
			}
			if (isMove || isCopy) && folder == "" {
				return errors.New("--move and --copy go only with --from")
			}
			return takes(1, 2)(command, arguments)
		},
		RunE: s.withCluster(func(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, arguments []string) (err error) {
			name, savepoint := arguments[0], optionalArgument(arguments, 1)
			discardRows := config.DiscardRows.Get(conf)
			var restored manifest.Checkpoint
			if folder != "" {
				options := export.Options{Purpose: purposeOf(isMove, isCopy), DiscardRows: discardRows}
				restored, err = export.Restore(ctx, nimbus, name, folder, options)
			} else {
				source := thriftapi.StateSource{Savepoint: savepoint, Forgotten: forgotten, DiscardRows: discardRows}
				restored, err = nimbus.RestoreState(ctx, name, source)
			}
			if err != nil {
				return err
			}
			return s.report(stateOutcome{Name: name, Savepoint: savepoint, Folder: folder, Checkpoint: &restored},
				"The next topology called %s starts from %s", name, restored.Describe(time.Now()))
		}),
	}
	command.Flags().StringVar(&folder, "from", "", "restore an exported `FOLDER`, or one of --gale-state")
	command.Flags().StringVar(&forgotten, "forgotten", "", "restore the forgotten state with this `ID`, if there are several")
	command.Flags().BoolVar(&isMove, "move", false, "the folder's topology has stopped for good, and this one takes its place")
	command.Flags().BoolVar(&isCopy, "copy", false, "the folder's topology, or another restore of the folder, may run beside this one")
	command.MarkFlagsMutuallyExclusive("from", "forgotten")
	command.MarkFlagsMutuallyExclusive("move", "copy")
	return command
}

func purposeOf(isMove, isCopy bool) export.Purpose {
	switch {
	case isMove:
		return export.Move
	case isCopy:
		return export.Copy
	}
	return export.Unstated
}

func (s *stateCommands) export() *cobra.Command {
	var savepoint string
	command := &cobra.Command{
		Use:   "export NAME FOLDER",
		Short: "Copy the last checkpoint to a new folder on this machine",
		Args:  takes(2, 2),
		RunE: s.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, arguments []string) error {
			name, folder := arguments[0], arguments[1]
			exported, err := export.Write(ctx, nimbus, name, savepoint, folder)
			if err != nil {
				return err
			}
			return s.report(stateOutcome{Name: name, Savepoint: savepoint, Folder: folder, Checkpoint: &exported},
				"Exported %s of %s to %s", exported.Describe(time.Now()), name, folder)
		}),
	}
	command.Flags().StringVar(&savepoint, "savepoint", "", "copy the savepoint of this `NAME` instead")
	return command
}

func (s *stateCommands) drop() *cobra.Command {
	return &cobra.Command{
		Use:   "drop NAME [SAVEPOINT]",
		Short: "Delete one savepoint, or all the state of a name that no topology has",
		Args:  takes(1, 2),
		RunE: s.withCluster(func(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, arguments []string) error {
			outcome := stateOutcome{Name: arguments[0], Savepoint: optionalArgument(arguments, 1)}
			if err := nimbus.DropState(ctx, outcome.Name, outcome.Savepoint, config.DiscardRows.Get(conf)); err != nil {
				return err
			}
			if outcome.Savepoint != "" {
				return s.report(outcome, "Dropped the savepoint %s of %s", outcome.Savepoint, outcome.Name)
			}
			return s.report(outcome, "Dropped the state of %s, with its savepoints", outcome.Name)
		}),
	}
}
