package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/thriftapi"
)

const defaultStateEntries = 100

func (s *stateCommands) get() *cobra.Command {
	var query thriftapi.StateQuery
	command := &cobra.Command{
		Use:   "get NAME [COMPONENT [STATE [KEY]...]]",
		Short: "Show what the last checkpoint holds",
		Long: `Show what the last checkpoint holds. It stops no task, and works for a killed topology too.
Give one KEY for each field of the grouping, or the name of a table's entry. A KEY is read as JSON if it can be, so write
'"42"' for the text 42. Write a time, bytes or a struct as the listing shows it. Put -- before a negative number.`,
		Example: "  storm state get demo count counts storm",
		Args: func(command *cobra.Command, arguments []string) error {
			if query.Limit < 1 || query.Limit > thriftapi.MaxStateEntries {
				return fmt.Errorf("--limit must be from 1 to %d", thriftapi.MaxStateEntries)
			}
			const beforeKey = 3 // a key may be the empty text
			return takes(1, beforeKey)(command, arguments[:min(len(arguments), beforeKey)])
		},
		RunE: s.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, arguments []string) error {
			query.Component, query.State = optionalArgument(arguments, 1), optionalArgument(arguments, 2)
			for _, field := range arguments[min(len(arguments), 3):] {
				query.Key = append(query.Key, thriftapi.KeyField(field))
			}
			found, err := nimbus.StateEntries(ctx, arguments[0], query)
			if err != nil {
				return err
			}
			if s.asJSON {
				return printJSON(found)
			}
			printEntries(found)
			return nil
		}),
	}
	command.Flags().StringVar(&query.Savepoint, "savepoint", "", "read the savepoint of this `NAME` instead")
	command.Flags().IntVar(&query.Limit, "limit", defaultStateEntries, "show at most `N` entries")
	return command
}

func printEntries(found thriftapi.StateEntries) {
	fmt.Printf("%d entries in %s.\n", len(found.Entries), found.Checkpoint.Describe(time.Now()))
	printTable("COMPONENT\tSTATE\tKEY\tVALUE", func(w io.Writer) {
		for _, e := range found.Entries {
			value := string(e.Value)
			if e.Subkey != nil {
				value = string(e.Subkey) + ": " + value
			}
			if !e.Expires.IsZero() {
				value += " (expires " + e.Expires.Format(time.RFC3339) + ")"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", printable(e.Component), printable(e.State), printable(string(e.Key)), printable(value))
		}
	})
	if found.More {
		fmt.Fprintln(os.Stderr, "warning: there are more entries: name a component, a state or a key, or raise --limit")
	}
}
