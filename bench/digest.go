package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
)

// digest sums the processes' results for each of the first stretches, as they were when the job was last stopped.
func (m *meter) digest(stretches int) ([]workload.Sum, error) {
	files, err := filepath.Glob(filepath.Join(m.dir, "*.digest"))
	if err != nil {
		return nil, err
	}
	sums := make([]workload.Sum, stretches)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var stretch uint
			var sum workload.Sum
			if _, err := fmt.Sscan(string(line), &stretch, &sum.Rows, &sum.Hash); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			if stretch < uint(stretches) {
				sums[stretch].Add(sum)
			}
		}
	}
	return sums, nil
}

// nextPrefix gives the lengths of the prefixes, in stretches. Each is an eighth longer than the last, which keeps their list short.
func nextPrefix(length int) int { return length + max(1, length/8) }

// prefixesOf returns the sums of ever longer runs of stretches, all from the first.
func prefixesOf(stretches []workload.Sum) (prefixes []workload.Sum) {
	var total workload.Sum
	length := nextPrefix(0)
	for i, sum := range stretches {
		total.Add(sum)
		if i+1 == length {
			prefixes = append(prefixes, total)
			length = nextPrefix(length)
		}
	}
	return prefixes
}

// agree compares the prefixes that two runs both have, and returns how many results that covers.
func agree(ours, theirs []workload.Sum) (rows int64, err error) {
	length := 0
	for i := range min(len(ours), len(theirs)) {
		length = nextPrefix(length)
		if ours[i] != theirs[i] {
			return 0, fmt.Errorf("the results of the first %d stretches differ: %d rows with the hash %x, and not %d with %x",
				length, ours[i].Rows, ours[i].Hash, theirs[i].Rows, theirs[i].Hash)
		}
		rows = ours[i].Rows
	}
	if rows == 0 {
		return 0, errors.New("the stretches that both have completed hold no result")
	}
	return rows, nil
}

// runBareLoop computes the first results of a job on events directly. Every system is then checked against them.
func (b *bench) runBareLoop(j job) error {
	compute := workload.Direct[j.definition]
	if compute == nil {
		return nil
	}
	events := int64(5_000_000)
	if b.Quick {
		events = leastEvents
	}
	o, digest := b.newOutcome(bareLoop, j), new(workload.Digest)
	began := time.Now()
	compute(events, digest)
	o.Figures[metricRate] = float64(events) / time.Since(began).Seconds()
	sums := make([]workload.Sum, workload.WholeStretches(events))
	copy(sums, digest.Sums())
	o.Prefixes = prefixesOf(sums)
	return b.record(o)
}
