package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/test/internal/ledger"
)

type outcome struct {
	kind     *kind
	failed   bool
	measured time.Duration
	span     ledger.Span
}

// A report is a whole run's results.
type report struct {
	*options
	outcomes []outcome
	failures []error
	totals   ledger.Totals
	// exactStates counts the exported checkpoints that equalled the direct computation.
	exactStates int
	took        time.Duration
	// busy is the share of the machine's processor time that anything used meanwhile.
	busy float64
}

// write prints Markdown.
func (r *report) write(w io.Writer) {
	settings := "default settings"
	if r.Short {
		settings = "shortened timeouts"
	}
	fmt.Fprintf(w, "Seed %d, %s: %d faults in %s, of which %d failed. %d clusters ran side by side at %d messages a second each, "+
		"on %d cores that were %.0f%% busy.\n\n",
		r.Seed, settings, len(r.outcomes), r.took.Round(time.Second), len(r.failures), min(r.Clusters, len(r.outcomes)), r.Rate,
		runtime.NumCPU(), 100*r.busy)
	if r.Stateful {
		fmt.Fprintf(w, "The topology was stateful, and %d exported checkpoints equalled the direct computation.\n\n", r.exactStates)
	}
	fmt.Fprintln(w, "| Messages acked | Lost | Acked without reaching the sink | Second outcomes | Replayed | Duplicates |")
	fmt.Fprintln(w, "|--:|--:|--:|--:|--:|--:|")
	t := r.totals
	fmt.Fprintf(w, "| %d | %d | %d | %d | %d | %d |\n\n", t.Acked, t.Lost, t.FalseAcks, t.StrayOutcomes, t.Replayed, t.Duplicates)
	fmt.Fprintln(w, "| Fault | Passed | Measured | Median | Worst | Target | Within it | Replayed | Duplicates |")
	fmt.Fprintln(w, "|---|--:|---|--:|--:|--:|--:|--:|--:|")
	for _, k := range allKinds {
		r.writeRow(w, k)
	}
}

func (r *report) writeRow(w io.Writer, k *kind) {
	var times []time.Duration
	var count, replayed, duplicates int
	for _, o := range r.outcomes {
		if o.kind != k {
			continue
		}
		count++
		if !o.failed {
			times = append(times, o.measured)
			replayed, duplicates = replayed+o.span.Replayed, duplicates+o.span.Duplicates
		}
	}
	if count == 0 {
		return
	}
	slices.Sort(times)
	var median, worst, target, met string
	if n := len(times); n > 0 {
		median, worst = seconds((times[(n-1)/2]+times[n/2])/2), seconds(times[n-1])
	}
	if k.target != nil {
		limit := k.target(r.timeouts())
		under, _ := slices.BinarySearch(times, limit)
		target, met = fmt.Sprintf("%g s", limit.Seconds()), fmt.Sprintf("%d of %d", under, count)
	}
	fmt.Fprintf(w, "| `%s` | %d of %d | %s | %s | %s | %s | %s | %d | %d |\n",
		k.name, len(times), count, k.measure, median, worst, target, met, replayed, duplicates)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// watchProcessors returns a function that says how busy the machine has been since, from 0 to 1.
func watchProcessors() (busyShare func() (float64, error), err error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	before, beforeErr := proc.Stat()
	return func() (float64, error) {
		after, err := proc.Stat()
		idle := after.CPUTotal.Idle + after.CPUTotal.Iowait - before.CPUTotal.Idle - before.CPUTotal.Iowait
		return 1 - idle/time.Since(began).Seconds()/float64(len(after.CPU)), errors.Join(beforeErr, err)
	}, nil
}
