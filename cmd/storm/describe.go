package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi"
)

func (a *app) describe() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "describe NAME",
		Short: "Show how a topology is doing, and name its bottleneck",
		Args:  needs(aName, false),
		RunE: a.withCluster(func(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, names []string) error {
			info, graph, err := findTopology(ctx, nimbus, names[0])
			if err != nil {
				return err
			}
			cluster, err := nimbus.Cluster(ctx)
			if err != nil {
				return err
			}
			view := info.Diagnose(graph)
			values := view.Values(nodeapi.NewClient(conf).Values(ctx, info.Workers("")))
			if asJSON {
				return printJSON(struct {
					diagnosis.Topology
					Wait            *shownWait          `json:"wait"`
					Finished        bool                `json:"finished"`
					ClusterProblems []diagnosis.Problem `json:"cluster_problems"`
					Values          diagnosis.Values    `json:"values"`
				}{view, showWait(info.Wait), info.Finished, cluster.Problems(), values})
			}
			printStanding(info, slices.Concat(cluster.Problems(), view.Problems))
			printDiagnosis(view)
			printValues(view, values)
			printLatestErrors(info)
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print every figure, down to the tasks, as JSON")
	return command
}

func printStanding(info thriftapi.TopologyInfo, problems []diagnosis.Problem) {
	fmt.Printf("%s is %s, on %d worker(s), and was submitted %v ago.\n", printable(info.Name), info.Status, len(info.Workers("")), info.Uptime)
	if wait := showWait(info.Wait); wait != nil {
		fmt.Println("It is", wait)
	}
	if info.Finished {
		fmt.Println("It", hasFinished)
	}
	diagnosis.SortProblems(problems)
	for _, problem := range problems {
		label := "Warning:"
		if problem.Severity == diagnosis.Critical {
			label = "PROBLEM:"
		}
		fmt.Println(label, printable(problem.Text))
	}
}

// printThroughput gives only the figures that are known and mean something, as the topology's page does.
func printThroughput(t diagnosis.Topology) {
	isReportingSpout := func(c diagnosis.Component) bool { return c.Spout && c.SilentTasks < c.TaskCount }
	if !slices.ContainsFunc(t.Components, isReportingSpout) {
		fmt.Println("No spout is reporting, so the throughput is not known.")
		return
	}
	if t.Guarantee != nil && t.Total.Acked+t.Total.Failed == 0 && t.Pending == 0 { // its spouts send no message ids
		fmt.Printf("Spouts' tuples: %s emitted/s.\n", figure(t.Rate.Emitted))
		return
	}
	settled := "Trees"
	if t.Guarantee != nil { // a checkpointed topology has no trees
		settled = "Spouts' tuples"
	}
	fmt.Printf("%s: %s acked/s, %s failed/s, %d pending.", settled, figure(t.Rate.Acked), figure(t.Rate.Failed), t.Pending)
	if t.P99Millis > 0 {
		fmt.Printf(" Complete latency: p50 %s ms, p99 %s ms.", figure(t.P50Millis), figure(t.P99Millis))
	}
	fmt.Println()
}

func printDiagnosis(t diagnosis.Topology) {
	printThroughput(t)
	printCheckpoints(os.Stdout, t)
	printWatermark(os.Stdout, t.Watermark)
	if t.Bottleneck != nil {
		fmt.Printf("\nBottleneck: %s\n  %s\n", printable(t.Bottleneck.Component), printable(t.Bottleneck.Reason))
	}
	printScaling(os.Stdout, t.Scaling)
	printTable("COMPONENT\tTASKS\tTUPLES/S\tFAILED/S\tBUSY\tWAITING\tEXECUTE MS\tQUEUED\tUNACKED\tSKEW\tRESTARTS", func(w io.Writer) {
		for _, c := range t.Components {
			printComponent(w, c)
		}
	})
	printHoldings(t.Components)
	printTable("OPERATOR\tCOMPONENT\tRECORDS/S\tTOTAL", func(w io.Writer) {
		for _, c := range t.Components {
			for _, o := range c.Operators {
				fmt.Fprintf(w, "%s\t%s\t%s\t%.0f\n", printable(o.Name), printable(c.ID), figure(o.Rate), o.Total)
			}
		}
	})
	printTable("FAILURE\tTREES/S\tTOTAL", func(w io.Writer) {
		for _, f := range t.Failures {
			fmt.Fprintf(w, "%s\t%s\t%d\n", printable(f.Cause), figure(f.Rate), f.Total)
		}
	})
	printTable("METRIC\tCOMPONENT\tVALUE", func(w io.Writer) {
		for _, c := range t.Components {
			for _, name := range slices.Sorted(maps.Keys(c.Metrics)) {
				fmt.Fprintf(w, "%s\t%s\t%s\n", printable(name), printable(c.ID), figure(c.Metrics[name]))
			}
		}
	})
}

func printComponent(w io.Writer, c diagnosis.Component) {
	if c.SilentTasks == c.TaskCount {
		fmt.Fprintf(w, "%s\t%d%s\t%d\n", printable(c.ID), c.TaskCount, strings.Repeat("\t"+unknown, 8), c.Restarts)
		return
	}
	busy, execute, skew := unknown, unknown, unknown
	if !c.Spout {
		busy = fmt.Sprintf("%.0f%%", 100*c.Busy)
	}
	if c.ExecuteMillis > 0 {
		execute = figure(c.ExecuteMillis)
	}
	if c.Skew > 0 {
		skew = fmt.Sprintf("%.1f", c.Skew)
	}
	unacked := max(float64(c.Pending), c.Total.Executed-c.Total.Acked-c.Total.Failed) // a spout's, or a bolt's
	fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%.0f%%\t%s\t%d\t%.0f\t%s\t%d\n", printable(c.ID), c.TaskCount, figure(c.Throughput(c.Spout)),
		figure(c.Rate.Failed), busy, 100*c.Blocked, execute, c.Queued, unacked, skew, c.Restarts)
}
