package main

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/stats"
)

func printWatermark(w io.Writer, held *diagnosis.HeldWatermark) {
	if held == nil {
		return
	}
	switch {
	case held.Time.IsZero():
		fmt.Fprint(w, "Watermark: none yet.")
	default:
		fmt.Fprintf(w, "Watermark: %s, %v behind the clock.", held.Time.Format(time.RFC3339), roughly(millis(held.LagMillis)))
	}
	switch {
	case held.Idle:
		fmt.Fprintln(w, " Every source is idle or has ended.")
	case held.Holder != "":
		fmt.Fprintf(w, " It is held by task %d of %s, which waits for %s.\n", held.Task, printable(held.Component), printable(held.Holder))
	default:
		fmt.Fprintf(w, " It is held by task %d of %s.\n", held.Task, printable(held.Component))
	}
}

func printHoldings(components []diagnosis.Component) {
	printTable("STATE AND TIME OF\tKEYS\tSIZE\tWATERMARK LAG\tBACKLOG\tUNDELIVERED", func(w io.Writer) {
		for _, c := range components {
			if c.Holdings == (diagnosis.Holdings{}) {
				continue
			}
			keys, size := showState(c.State)
			undelivered := unknown
			if c.Undelivered != nil {
				undelivered = fmt.Sprintf("%.0f rows", *c.Undelivered)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\n", printable(c.ID), keys, size, showLag(c.Watermark), showBacklog(c.Backlog), undelivered)
		}
	})
}

func showState(s *diagnosis.State) (keys, size string) {
	keys, size = unknown, unknown
	if s == nil {
		return keys, size
	}
	if s.Keys != nil {
		keys = strconv.FormatInt(*s.Keys, 10)
	}
	if s.KeysEstimated {
		keys = "about " + keys
	}
	if s.Bytes != nil {
		size = stats.Size(*s.Bytes)
	}
	return keys, size
}

func showLag(w *stats.Watermark) string {
	switch {
	case w == nil:
		return unknown
	case w.Idle:
		return "idle"
	case w.Time.IsZero():
		return "none yet"
	}
	return roughly(millis(w.LagMillis)).String()
}

func showBacklog(b *diagnosis.Backlog) string {
	switch {
	case b == nil:
		return unknown
	case b.Records != nil:
		return fmt.Sprintf("%.0f records", *b.Records)
	}
	return stats.Size(int64(*b.Bytes))
}

func printValues(t diagnosis.Topology, values diagnosis.Values) {
	printTable("HOT KEY OF\tTASK\tSHARE\tKEY", func(w io.Writer) {
		for _, c := range t.Components {
			for _, hot := range values.HotKeys[c.ID] {
				fmt.Fprintf(w, "%s\t%d\t%.0f%%\t%.120s\n", printable(c.ID), hot.Task, 100*hot.Share, printable(hot.Key))
			}
		}
	})
	printTable("BLOCKING TUPLE OF\tTASK\tVALUES", func(w io.Writer) {
		for _, b := range values.Blockers {
			fmt.Fprintf(w, "%s\t%d\t%.500s\n", printable(b.Component), b.Task, printable(b.Tuple))
		}
	})
	if len(t.Blockers) > len(values.Blockers) && len(values.Warnings) > 0 {
		fmt.Println("\nThe blocking tuple cannot be shown:", printable(values.Warnings[0]))
	}
}
