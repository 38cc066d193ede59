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
)

const (
	saveInterval = time.Second
	countsFile   = "count-%d.tsv"
)

// A counter counts the words that the fields grouping sends to its task, and saves them at each tick.
type counter struct {
	topology.BaseBasicBolt
	dir string

	path     string
	counts   map[string]int64
	nextSave time.Time
}

func (c *counter) Prepare(_ context.Context, task *topology.Task) error {
	c.path = filepath.Join(c.dir, fmt.Sprintf(countsFile, task.Index()))
	c.counts = map[string]int64{}
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return err
	}
	if err := removeSurplusFiles(c.dir, len(task.TasksOf(task.Component()))); err != nil {
		return err
	}
	return c.save()
}

func (c *counter) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if !in.IsTick() {
		c.counts[in.String(0)]++
	} else if time.Now().After(c.nextSave) {
		return c.save()
	}
	return nil
}

func (c *counter) Cleanup(context.Context) error { return c.save() }

// save replaces the file by a rename, so that a reader never sees half of it.
func (c *counter) save() error {
	started := time.Now()
	var table bytes.Buffer
	for word, count := range c.counts {
		fmt.Fprintf(&table, "%s\t%d\n", word, count)
	}
	err := renameio.WriteFile(c.path, table.Bytes(), 0o644, renameio.WithTempDir(c.dir))
	// Millions of words take longer to save than a tick lasts. Skipping ticks then leaves most of the time for counting.
	c.nextSave = time.Now().Add(2 * time.Since(started))
	return err
}

// removeSurplusFiles removes what an earlier run with more tasks left in dir. All the tasks may try at once.
func removeSurplusFiles(dir string, tasks int) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var index int
		_, _ = fmt.Sscanf(entry.Name(), countsFile, &index)
		if index < tasks || entry.Name() != fmt.Sprintf(countsFile, index) {
			continue
		}
		if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
