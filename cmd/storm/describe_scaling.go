package main

import (
	"fmt"
	"io"
	"time"

	"github.com/galestream/gale/internal/scaling"
)

// decisionsShown is how many of the autoscaler's decisions are printed. --json has all that are kept.
const decisionsShown = 5

// printScaling prints nothing for a topology that does not size itself, never has, and needs no advice.
func printScaling(w io.Writer, report *scaling.Report) {
	if report == nil {
		return
	}
	switch {
	case report.Enabled:
		fmt.Fprintf(w, "\nAutoscaling is on. %s\n", printable(report.Status))
	case report.Advice != nil || len(report.Holds) > 0 || len(report.Decisions) > 0:
		fmt.Fprintf(w, "\nAutoscaling is off. %s\n", printable(report.Status))
	}
	if advice := report.Advice; advice != nil {
		fmt.Fprintf(w, "  %s\n", printable(advice.Reason))
		if advice.Caution != "" {
			fmt.Fprintf(w, "  %s\n", printable(advice.Caution))
		}
		fmt.Fprintf(w, "    %s\n", printable(advice.Command))
	}
	for _, hold := range report.Holds {
		fmt.Fprintf(w, "  No more tasks for %s (%s): %s\n", printable(hold.Component), hold.Cause, printable(hold.Reason))
	}
	for _, d := range report.Decisions[:min(len(report.Decisions), decisionsShown)] {
		fmt.Fprintf(w, "  %s  %s: %s (%s)\n", d.Time.Local().Format(time.DateTime), d.Kind, printable(d.Summary()), d.Outcome)
		fmt.Fprintf(w, "      %s\n", printable(d.Reason))
		if d.Result != "" {
			fmt.Fprintf(w, "      %s\n", printable(d.Result))
		}
	}
}
