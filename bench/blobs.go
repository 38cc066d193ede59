package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
)

const (
	// blobTarget is the longest that an update may take, from the start of its upload until the last bolt has read it.
	blobTarget = time.Second
	blobKey    = "model"
	// blobReaders is the number of bolts, of workers and of supervisors.
	blobReaders = 2
)

// A blobTrial is a cluster whose bolts wait for the updates of one blob.
type blobTrial struct {
	nimbus *thriftapi.Client
	notes  string
}

// blobs measures how long an update takes to reach the bolts, on a cluster with default settings and a standby nimbus.
func (b *bench) blobs(ctx context.Context) (err error) {
	bundle, err := b.workspace.Build(ctx, "bench/jobs")
	if err != nil {
		return err
	}
	options := cluster.Options{Slots: slices.Repeat([]int{1}, blobReaders), Standbys: 1}
	c, err := b.workspace.Start(ctx, options, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	t := blobTrial{notes: c.Dir}
	t.nimbus, err = thriftapi.Dial(ctx, c.Config)
	if err != nil {
		return err
	}
	defer t.nimbus.Close()
	if err := t.nimbus.CreateBlob(ctx, blobKey, thriftapi.BlobSettings{}, bytes.NewReader(nil)); err != nil {
		return err
	}
	submit := c.Storm(ctx, "jar", bundle, "reload", "reload", "--notes", t.notes, "--tasks", fmt.Sprint(blobReaders), "-c", fmt.Sprint("topology.workers=", blobReaders))
	if err := execute(submit); err != nil {
		return err
	}
	if _, err := t.awaitReaders(ctx); err != nil {
		return err
	}
	return t.printTable(ctx, b.Quick)
}

// printTable measures each size, and fails if one misses the target. A quick run only shows that it works.
func (t blobTrial) printTable(ctx context.Context, isQuick bool) error {
	updates := 20
	if isQuick {
		updates = 1
	}
	fmt.Println("| Blob | Updates | Median | Slowest | Target |\n|---|---|---|---|---|")
	var misses []error
	for _, kib := range []int{1, 1 << 10, 16 << 10} {
		delays := make([]time.Duration, updates)
		for i := range delays {
			delay, err := t.update(ctx, kib<<10)
			if err != nil {
				return err
			}
			delays[i] = delay.Round(time.Millisecond)
		}
		slices.Sort(delays)
		slowest := delays[updates-1]
		fmt.Printf("| %d KiB | %d | %v | %v | %v |\n", kib, updates, delays[updates/2], slowest, blobTarget)
		if slowest > blobTarget && !isQuick {
			misses = append(misses, fmt.Errorf("an update of %d KiB took %v", kib, slowest))
		}
	}
	return errors.Join(misses...)
}

func (t blobTrial) update(ctx context.Context, size int) (time.Duration, error) {
	contents := make([]byte, size)
	rand.Read(contents)
	began := time.Now()
	if err := t.nimbus.UpdateBlob(ctx, blobKey, bytes.NewReader(contents)); err != nil {
		return 0, err
	}
	last, err := t.awaitReaders(ctx)
	return last.Sub(began), err
}

// awaitReaders returns when the last bolt had read the blob's present version.
func (t blobTrial) awaitReaders(ctx context.Context) (time.Time, error) {
	info, err := t.nimbus.DescribeBlob(ctx, blobKey)
	if err != nil {
		return time.Time{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	times := make([]int64, blobReaders)
	for task := range times {
		err := testenv.Poll(ctx, func() bool {
			note, _ := os.ReadFile(filepath.Join(t.notes, fmt.Sprint(info.Version, "-", task)))
			_, err := fmt.Sscanln(string(note), &times[task])
			return err == nil
		})
		if err != nil {
			return time.Time{}, fmt.Errorf("waiting for a bolt to read the blob: %w", err)
		}
	}
	return time.Unix(0, slices.Max(times)), nil
}
