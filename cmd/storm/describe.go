package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/thriftapi"
)

func (a *app) describe() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "describe NAME",
		Short: "Show how a topology is doing, and name its bottleneck",
		Args:  needs(aName, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			info, err := nimbus.TopologyInfoByName(ctx, names[0])
			if err != nil {
				return err
			}
			graph, _, err := nimbus.Stored(ctx, info.ID)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(struct {
					diagnosis.Topology
					Wait *shownWait `json:"wait"`
				}{info.Diagnose(graph), showWait(info.Wait)})
			}
			printDiagnosis(info, info.Diagnose(graph))
			printLatestErrors(info)
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print every figure, down to the tasks, as JSON")
	return command
}

func printDiagnosis(info thriftapi.TopologyInfo, t diagnosis.Topology) {
	fmt.Printf("%s is %s, on %d worker(s), and was submitted %v ago.\n", printable(info.Name), info.Status, len(info.Workers("")), info.Uptime)
	if wait := showWait(info.Wait); wait != nil {
		fmt.Println("It is", wait)
	}
	settled := "Trees"
	if t.Guarantee != nil { // a checkpointed topology has no trees
		settled = "Spouts' tuples"
	}
	fmt.Printf("%s: %s acked/s, %s failed/s, %d pending. Complete latency: p50 %s ms, p99 %s ms.\n",
		settled, figure(t.Rate.Acked), figure(t.Rate.Failed), t.Pending, figure(t.P50Millis), figure(t.P99Millis))
	printCheckpoints(os.Stdout, t)
	if t.Bottleneck != nil {
		fmt.Printf("\nBottleneck: %s\n  %s\n", printable(t.Bottleneck.Component), printable(t.Bottleneck.Reason))
	}
	for _, warning := range append(t.Warnings, info.SchedulerStatus) {
		if warning != "" {
			fmt.Println("Warning:", printable(warning))
		}
	}
	printTable("COMPONENT\tTASKS\tTUPLES/S\tFAILED/S\tBUSY\tWAITING\tEXECUTE MS\tQUEUED\tUNACKED\tSKEW\tRESTARTS", func(w io.Writer) {
		for _, c := range t.Components {
			unacked := max(float64(c.Pending), c.Total.Executed-c.Total.Acked-c.Total.Failed) // a spout's, or a bolt's
			fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%.0f%%\t%.0f%%\t%s\t%d\t%.0f\t%.1f\t%d\n", printable(c.ID), c.TaskCount, figure(c.Throughput(c.Spout)),
				figure(c.Rate.Failed), 100*c.Busy, 100*c.Blocked, figure(c.ExecuteMillis), c.Queued, unacked, c.Skew, c.Restarts)
		}
	})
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

func printLatestErrors(info thriftapi.TopologyInfo) {
	printTable("LATEST ERROR OF\tAGO\tFIRST LINE (storm get-errors has the rest)", func(w io.Writer) {
		for _, component := range componentsOf(info) {
			if reports := info.Errors[component]; len(reports) > 0 {
				line, _, _ := strings.Cut(reports[0].Text, "\n")
				fmt.Fprintf(w, "%s\t%v\t%.120s\n", printable(component), time.Since(reports[0].Time).Round(time.Second), printable(line))
			}
		}
	})
}

// printTable prints nothing if there are no rows.
func printTable(heading string, write func(io.Writer)) {
	var rows strings.Builder
	write(&rows)
	if rows.Len() > 0 {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "\n%s\n%s", heading, &rows)
		_ = table.Flush()
	}
}

// figure has at least three digits that count.
func figure(n float64) string {
	if n >= 100 || n <= -100 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.3g", n)
}
