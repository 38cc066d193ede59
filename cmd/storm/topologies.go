package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/thriftapi"
)

// What these commands print is Storm's, to the letter, since scripts read it.

const aName = "a topology's name"

func (a *app) list() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List the running topologies",
		Args:  cobra.NoArgs,
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, _ []string) error {
			topologies, err := nimbus.Topologies(ctx)
			if err != nil {
				return err
			}
			slices.SortFunc(topologies, func(a, b thriftapi.TopologySummary) int { return strings.Compare(a.Name, b.Name) })
			if asJSON {
				return printTopologiesAsJSON(topologies)
			}
			printTopologies(topologies)
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON list")
	return command
}

func printTopologiesAsJSON(topologies []thriftapi.TopologySummary) error {
	list := make([]map[string]any, len(topologies))
	for i, t := range topologies {
		list[i] = map[string]any{
			"name": t.Name, "id": t.ID, "status": t.Status, "owner": t.Owner, "uptime_secs": int(t.Uptime.Seconds()),
			"tasks": t.Tasks, "executors": t.Executors, "workers": t.Workers, "replicas": t.Replicas, "scheduler_status": t.SchedulerStatus,
			"wait": showWait(t.Wait),
		}
	}
	return printJSON(list)
}

func printTopologies(topologies []thriftapi.TopologySummary) {
	if len(topologies) == 0 {
		fmt.Println("No topologies running.")
		return
	}
	const row = "%-20s %-10s %-10v %-12v %-12v %-20s %-20s\n"
	fmt.Printf(row, "Topology_name", "Status", "Num_tasks", "Num_workers", "Uptime_secs", "Topology_Id", "Owner")
	fmt.Println(strings.Repeat("-", 88))
	for _, t := range topologies {
		if t.Owner == "" {
			t.Owner = "null"
		}
		fmt.Printf(row, printable(t.Name), t.Status, t.Tasks, t.Workers, int(t.Uptime.Seconds()), printable(t.ID), printable(t.Owner))
	}
	for _, t := range topologies {
		if t.SchedulerStatus != "" {
			fmt.Fprintf(os.Stderr, "warning: %s: %s\n", printable(t.Name), printable(t.SchedulerStatus))
		}
		if wait := showWait(t.Wait); wait != nil {
			fmt.Fprintln(os.Stderr, printable(t.Name), "is", wait)
		}
	}
}

// printable keeps another user's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (a *app) kill() *cobra.Command {
	var seconds wholeSeconds
	var ignoreErrors bool
	command := &cobra.Command{
		Use:   "kill NAME...",
		Short: "Stop a topology's spouts, let its tuples finish, and remove it",
		Args:  needs(aName, true),
	}
	command.RunE = a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
		var wait *time.Duration
		if command.Flags().Changed("wait") {
			wait = new(time.Duration(seconds) * time.Second)
		}
		var killed []string
		var failures []error
		for _, name := range names {
			err := nimbus.Kill(ctx, name, wait)
			if err == nil {
				fmt.Println("Killed topology:", name)
				killed = append(killed, name)
				continue
			}
			failures = append(failures, err)
			if !ignoreErrors {
				break
			}
		}
		noteUndeliveredAfterKill(ctx, nimbus, killed)
		return errors.Join(failures...)
	})
	command.Flags().VarP(&seconds, "wait", "w", "wait `SECS` between stopping the spouts and removing the topology")
	command.Flags().BoolVarP(&ignoreErrors, "ignore-errors", "i", false, "go on to the other names after a failure")
	command.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "wait-time-secs", "wait", 1))
	})
	return command
}

func (a *app) activate() *cobra.Command {
	return a.setActive("activate NAME", "Let a topology's spouts run again", "Activated topology:", true)
}

func (a *app) deactivate() *cobra.Command {
	return a.setActive("deactivate NAME", "Pause a topology's spouts", "Deactivated topology:", false)
}

func (a *app) setActive(use, summary, done string, active bool) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: summary,
		Args:  needs(aName, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			err := nimbus.SetActive(ctx, names[0], active)
			if err == nil {
				fmt.Println(done, names[0])
			}
			return err
		}),
	}
}

func (a *app) getErrors() *cobra.Command {
	var inFull bool
	command := &cobra.Command{
		Use:   "get-errors NAME",
		Short: "Print the latest error of each of a topology's components, as JSON",
		Args:  needs(aName, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			info, err := nimbus.TopologyInfoByName(ctx, names[0])
			switch {
			case errors.Is(err, thriftapi.ErrNotAlive) && !inFull:
				return printJSON(map[string]any{"Failure": "No topologies running with name " + names[0]})
			case err != nil:
				return err
			case inFull:
				return printAllErrors(info)
			}
			latest := map[string]string{}
			for component, reports := range info.Errors {
				if len(reports) > 0 {
					latest[component] = reports[0].Text
				}
			}
			return printJSON(map[string]any{"Topology Name": info.Name, "Comp-Errors": latest})
		}),
	}
	command.Flags().BoolVar(&inFull, "json", false, "print every stored error with its count, times and worker, and fail if there is no such topology")
	return command
}

func printAllErrors(info thriftapi.TopologyInfo) error {
	list := []map[string]any{}
	for _, component := range componentsOf(info) {
		for _, e := range info.Errors[component] {
			e = e.Completed()
			list = append(list, map[string]any{
				"component": component, "error": e.Text, "time": e.Time.UTC(), "host": e.Host, "port": e.Port,
				"count": e.Count, "first": e.First.UTC(), "crash": e.Crash, "varies": e.Varies,
			})
		}
	}
	return printJSON(list)
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
