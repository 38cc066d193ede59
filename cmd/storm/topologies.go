package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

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
			"wait": showWait(t.Wait), "finished": t.Finished,
		}
	}
	return printJSON(list)
}

// hasFinished follows a topology's name, or "It".
const hasFinished = "has finished: all its spouts have ended, and its sinks have delivered. It keeps its workers until it is killed."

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
		if t.Finished {
			fmt.Fprintln(os.Stderr, printable(t.Name), hasFinished)
		}
	}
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
		wait := givenWait(command.Flags(), seconds)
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
	declareWait(command.Flags(), &seconds, "wait `SECS` between stopping the spouts and removing the topology")
	command.Flags().BoolVarP(&ignoreErrors, "ignore-errors", "i", false, "go on to the other names after a failure")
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
