package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/export"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/healthcheck"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/thriftapi"
)

const aNode = "a supervisor's host or id"

func (a *app) nodes() *cobra.Command {
	return &cobra.Command{
		Use:   "nodes",
		Short: "List the supervisors, with what they have in use and whether they are in service",
		Args:  cobra.NoArgs,
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, _ []string) error {
			cluster, err := nimbus.Cluster(ctx)
			if err != nil {
				return err
			}
			return printNodes(cluster)
		}),
	}
}

func printNodes(cluster thriftapi.Cluster) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tRACK\tSLOTS\tCPU %\tMEMORY MB\tOTHER\tID\tSERVICE")
	slices.SortStableFunc(cluster.Supervisors, func(a, b thriftapi.SupervisorSummary) int { return strings.Compare(a.Host, b.Host) })
	for _, s := range cluster.Supervisors {
		offered, used := s.Offered.Map(), s.Used.Map()
		usedOf := func(name string) string {
			if s.Offered.IsZero() {
				return resource.Figure(used[name]) + "/?"
			}
			return resource.Figure(used[name]) + "/" + resource.Figure(offered[name])
		}
		var named []string
		for _, name := range (resource.Amounts{Named: s.Offered.Named}).Names() {
			named = append(named, name+" "+usedOf(name))
		}
		service, reason := cluster.ServiceOf(s)
		if reason != "" {
			service += ": " + reason
		}
		fmt.Fprintf(table, "%s\t%s\t%d/%d\t%s\t%s\t%s\t%s\t%s\n", printable(s.Host), printable(s.Rack), s.UsedSlots, s.Slots,
			usedOf(resource.CPU), usedOf(resource.Memory), printable(strings.Join(named, ", ")), printable(s.ID), printable(service))
	}
	for _, drain := range cluster.Drains {
		if drain.Stage == thriftapi.Stopped {
			fmt.Fprintf(table, "%s\t\t\t\t\t\t\tdrained, and its supervisor is not running\n", printable(drain.Host))
		}
	}
	return table.Flush()
}

func (a *app) drain() *cobra.Command {
	var seconds wholeSeconds
	command := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a machine's workers and state to others, and wait until it may be switched off",
		Long: `Take a machine out of service. Its topologies let their tuples finish and restart elsewhere, and its copies of state go
to other machines. NODE is a supervisor's host or id. The command exits with 0 once the machine may be switched off.
The drain goes on if the command is interrupted, and lasts until storm undrain.`,
		Args: needs(aNode, false),
	}
	command.Flags().VarP(&seconds, "wait", "w", "exit with 1 if it has not finished in `SECS`")
	command.RunE = a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, nodes []string) error {
		host, err := nimbus.SetDrained(ctx, nodes[0], true)
		if err != nil {
			return err
		}
		fmt.Printf("Draining %s\n", printable(host))
		var deadline time.Time
		if command.Flags().Changed("wait") {
			deadline = time.Now().Add(time.Duration(seconds) * time.Second)
		}
		return awaitDrain(ctx, nimbus, host, deadline)
	})
	return command
}

const drainPollInterval = 200 * time.Millisecond

// awaitDrain prints what the drain of host waits for, whenever that changes. A zero deadline is none.
func awaitDrain(ctx context.Context, nimbus *thriftapi.Client, host string, deadline time.Time) error {
	goesOn := fmt.Sprintf("%s is still draining, so leave it on: repeat the command to wait again, or `storm undrain` it", printable(host))
	var shown []string
	for {
		cluster, err := nimbus.Cluster(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", goesOn, err)
		}
		drain, isDrained := cluster.DrainOf(host)
		switch {
		case !isDrained:
			return fmt.Errorf("%s has been undrained by someone else", printable(host))
		case drain.Stage == thriftapi.Stopped:
			return finishStoppedDrain(ctx, nimbus, cluster, host)
		case drain.Stage == thriftapi.Drained:
			warnOfOneHost(cluster)
			fmt.Printf("%s is drained, and may be switched off\n", printable(host))
			return nil
		}
		for _, line := range drain.WaitsFor {
			if !slices.Contains(shown, line) {
				fmt.Println("  " + printable(line))
			}
		}
		shown = drain.WaitsFor
		isLate := !deadline.IsZero() && time.Now().After(deadline)
		if isLate || wait.For(ctx, drainPollInterval) != nil {
			return errors.New(goesOn)
		}
	}
}

// reachAttempts allows for a running topology that deletes a checkpoint's files while they are being checked.
const reachAttempts = 3

// finishStoppedDrain ends the drain of a host whose supervisor is not running, and so cannot hand over its state.
// Success lets a script wipe the machine, so it needs all state to be readable without that host.
func finishStoppedDrain(ctx context.Context, nimbus *thriftapi.Client, cluster thriftapi.Cluster, host string) error {
	var err error
	for range reachAttempts {
		err = export.CheckReachable(ctx, nimbus)
		if err == nil {
			warnOfOneHost(cluster)
			fmt.Printf("%s is drained, and may be switched off: its supervisor is not running, and no state depends on it\n", printable(host))
			return nil
		}
	}
	return fmt.Errorf("%s gets no more work, but keep its disk, which may have the only copy of some state: "+
		"start its supervisor, and repeat the command (%w)", printable(host), err)
}

func warnOfOneHost(cluster thriftapi.Cluster) {
	hosts := map[string]bool{}
	for _, s := range cluster.Supervisors {
		if s.InService() {
			hosts[s.Host] = true
		}
	}
	if len(hosts) == 1 {
		fmt.Fprintf(os.Stderr, "warning: only one host is still in service, so without %s any state has one copy\n", config.StateURL.Name)
	}
}

func (a *app) undrain() *cobra.Command {
	return &cobra.Command{
		Use:   "undrain NODE",
		Short: "Let a drained machine have workers and state again",
		Args:  needs(aNode, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, nodes []string) error {
			host, err := nimbus.SetDrained(ctx, nodes[0], false)
			if err != nil {
				return err
			}
			fmt.Printf("%s is not drained\n", printable(host))
			return nil
		}),
	}
}

func (a *app) nodeHealthCheck() *cobra.Command {
	return &cobra.Command{
		Use:   "node-health-check",
		Short: "Run this machine's health-check scripts once, and exit with 1 if one fails",
		Args:  cobra.NoArgs,
		RunE: a.withConfig(config.Daemon, func(ctx context.Context, conf config.Config, _ []string) error {
			results := healthcheck.Run(ctx, conf)
			if len(results) == 0 {
				fmt.Printf("There are no healthcheck scripts in %s\n", healthcheck.Dir(conf))
			}
			for _, result := range results {
				fmt.Printf("The healthcheck script [ %s ] exited with status: %s\n", printable(result.Path), result.Status)
			}
			if problems := healthcheck.Problems(results); problems != "" {
				return errors.New("this machine is unhealthy: " + printable(problems))
			}
			return ctx.Err()
		}),
	}
}
