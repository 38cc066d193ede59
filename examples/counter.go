package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

const (
	saveInterval = time.Second
	countsFile   = "count-%d.tsv"
)

var counts = state.NewValue[int64]("counts")

// A counter counts the words that the fields grouping sends to its task. At each tick it writes them to its file, which is
// only for people to read: a new instance has its counts from the last checkpoint.
type counter struct {
	topology.BaseBasicBolt
	dir string

	path     string
	tasks    int
	nextSave time.Time
}

func (c *counter) Prepare(ctx context.Context, task *topology.Task) error {
	c.path = filepath.Join(c.dir, fmt.Sprintf(countsFile, task.Index()))
	c.tasks = len(task.TasksOf(task.Component()))
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return err
	}
	if err := removeUnfinishedFiles(c.dir, c.tasks, task.Index()); err != nil {
		return err
	}
	return c.save(ctx)
}

func (c *counter) Execute(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if !in.IsTick() {
		*counts.Edit(state.KeyOf(in))++
	} else if time.Now().After(c.nextSave) {
		return c.save(ctx)
	}
	return nil
}

func (c *counter) Cleanup(ctx context.Context) error { return c.save(ctx) }

// save replaces the file by a rename, so that a reader never sees half of it.
func (c *counter) save(ctx context.Context) error {
	started := time.Now()
	// This is done each time, since a task from before a rescale may write its file once more as it stops.
	if err := removeSurplusFiles(c.dir, c.tasks); err != nil {
		return err
	}
	var table bytes.Buffer
	for word, count := range counts.All(ctx) {
		fmt.Fprintf(&table, "%s\t%d\n", word.Value(0), count)
	}
	err := renameio.WriteFile(c.path, table.Bytes(), 0o644, renameio.WithTempDir(c.dir))
	// Millions of words take longer to save than a tick lasts. Skipping ticks then leaves most of the time for counting.
	c.nextSave = time.Now().Add(2 * time.Since(started))
	return err
}

// removeSurplusFiles removes what an earlier run with more tasks left in dir.
func removeSurplusFiles(dir string, tasks int) error {
	return removeFiles(dir, func(name string) bool {
		var index int
		_, _ = fmt.Sscanf(name, countsFile, &index)
		return index >= tasks && name == fmt.Sprintf(countsFile, index)
	})
}

// removeUnfinishedFiles removes what tasks were saving when they were killed. It leaves those of the other current tasks,
// which may be saving now.
func removeUnfinishedFiles(dir string, tasks, own int) error {
	return removeFiles(dir, func(name string) bool {
		var index, random int
		_, err := fmt.Sscanf(name, "."+countsFile+"%d", &index, &random)
		return err == nil && (index == own || index >= tasks)
	})
}

// removeFiles allows for all the tasks trying at once.
func removeFiles(dir string, matches func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !matches(entry.Name()) {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
