package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

const topologyName = "wordcount"

// A tally sums the latest heartbeats of the wordcount topology. Its figures come from different moments.
type tally struct {
	// From the spout. Elapsed is 0 until it has read the whole file.
	lines, bytes int64
	elapsed      time.Duration
	// From the splitting tasks, and from the counting ones.
	splitLines, words int64
	countedWords      int64
	// From the coordinator of checkpoints.
	rollbacks int64
}

func tallyOf(info thriftapi.TopologyInfo) (t tally) {
	for _, executor := range info.Executors {
		for _, task := range executor.Stats {
			t.add(executor.Component, task)
		}
	}
	return t
}

func (t *tally) add(component string, task stats.Task) {
	for _, in := range task.Inputs {
		switch in.Source {
		case "lines":
			t.splitLines += in.Acked
		case "split":
			t.countedWords += in.Acked
		}
	}
	for _, out := range task.Outputs {
		switch component {
		case "lines":
			t.lines += out.Emitted
		case "split":
			t.words += out.Emitted
		}
	}
	t.bytes += int64(task.Metrics["read_bytes"])
	t.elapsed += time.Duration(task.Metrics["finished_after_secs"] * float64(time.Second))
	if task.Checkpoints != nil {
		t.rollbacks = task.Checkpoints.Rollbacks
	}
}

// isFinal reports whether every line is counted, and every task has reported since.
func (t tally) isFinal() bool {
	return t.elapsed > 0 && t.splitLines == t.lines && t.countedWords == t.words
}

// doubt returns what, since the tally before, may have had lines read twice. The counts would still be right, but the
// tally could no longer tell when they are complete.
func (t tally) doubt(before tally, info thriftapi.TopologyInfo) error {
	for _, component := range slices.Sorted(maps.Keys(info.Errors)) {
		if reported := info.Errors[component]; len(reported) > 0 {
			return fmt.Errorf("%s reported: %s", component, reported[0].Text)
		}
	}
	switch {
	case t.rollbacks > 0:
		return errors.New("the topology was rolled back")
	case t.lines < before.lines, t.splitLines < before.splitLines, t.countedWords < before.countedWords:
		return errors.New("a worker was restarted")
	}
	return nil
}

// follow shows the topology's progress through a file of size bytes, and returns its final tally.
func follow(ctx context.Context, nimbus *thriftapi.Client, size int64) (tally, error) {
	show, clearProgress := newProgress(size)
	defer clearProgress()
	var latest tally
	for !latest.isFinal() {
		before := latest
		err := poll(ctx, "the topology to make progress", func() (bool, error) {
			info, err := nimbus.TopologyInfoByName(ctx, topologyName)
			if err != nil {
				return false, err
			}
			latest = tallyOf(info)
			if err := latest.doubt(before, info); err != nil {
				return false, fmt.Errorf("stopped, because the totals might not be exact: %w", err)
			}
			return latest != before, nil
		})
		if err != nil {
			return latest, err
		}
		show(min(latest.bytes, size)) // Text from a UTF-16 file can be larger than the file.
	}
	return latest, nil
}
