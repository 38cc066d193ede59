package main

import (
	"fmt"
	"io"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/stats"
)

// printCheckpoints prints nothing for a tracked topology.
func printCheckpoints(w io.Writer, t diagnosis.Topology) {
	if t.Guarantee == nil {
		return
	}
	fmt.Fprintf(w, "Guarantee for state: %s.\n", t.Guarantee.Level)
	for _, limit := range t.Guarantee.Limits {
		fmt.Fprintf(w, "  %s\n", printable(limit.Reason))
	}
	c := t.Checkpoints
	if c == nil {
		fmt.Fprintln(w, "Checkpoints: the worker with task 1 has not reported. `storm state list` shows the last one.")
		return
	}
	printLastCheckpoint(w, c)
	if c.Open > 0 {
		fmt.Fprintf(w, "Checkpoint %d has been open for %v.\n", c.Open, millis(c.OpenAgeMillis))
		printAwaited(w, c.WaitingFor)
	}
	if len(c.Starting) > 0 {
		fmt.Fprintln(w, "No tuples flow until the next run starts.")
		printAwaited(w, c.Starting)
	}
	if c.Rollbacks > 0 {
		fmt.Fprintf(w, "Rollbacks: %d. The latest cause: %s\n", c.Rollbacks, printable(c.LastCause))
	}
	for _, rollback := range c.RecentRollbacks {
		fmt.Fprintf(w, "  %s: %.160s\n", ago(rollback.Time), printable(rollback.Cause))
	}
}

func printLastCheckpoint(w io.Writer, c *stats.Checkpoints) {
	if c.Last == 0 {
		fmt.Fprintln(w, "Last checkpoint: none yet.")
		return
	}
	fmt.Fprintf(w, "Last checkpoint: number %d, %v ago, with %s of state.", c.Last, millis(c.AgeMillis), stats.Size(c.Bytes))
	if c.DurationMillis > 0 {
		fmt.Fprintf(w, " It took %v.", millis(c.DurationMillis))
	}
	if c.Shared {
		fmt.Fprint(w, " It is in the shared store.")
	} else if c.Copies > 0 {
		fmt.Fprintf(w, " Copies: %d.", c.Copies)
	}
	fmt.Fprintln(w)
}

func printAwaited(w io.Writer, awaited []string) {
	for _, what := range awaited {
		fmt.Fprintf(w, "  Waiting: %s\n", printable(what))
	}
}
