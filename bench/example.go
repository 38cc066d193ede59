package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/internal/wait"
)

// examplePipe is the shipped word count's input. It reads a file once, and a real one would need many gigabytes.
const examplePipe = "lines.pipe"

// example measures the shipped word count, which knows nothing of the meter, or its peer.
func (t *trial) example(ctx context.Context) error {
	if t.outcome.System != gale {
		return t.examplePeer(ctx)
	}
	f, err := newFeeder(filepath.Join(t.meter.dir, examplePipe))
	if err != nil {
		return err
	}
	feedingCtx, stop := context.WithCancel(ctx)
	var feeding errgroup.Group
	feeding.Go(func() error { return f.feed(feedingCtx) })
	err = t.exampleThroughput(ctx, f)
	stop()
	if err := errors.Join(err, feeding.Wait(), f.pipe.Close()); err != nil {
		return err
	}
	want := workload.WordCounts(f.lines.Load())
	_, err = t.meter.await(ctx, "the files have the right count for each word", func(reading) bool { return maps.Equal(readCounts(t.meter.dir), want) })
	return err
}

func (t *trial) exampleThroughput(ctx context.Context, f *feeder) error {
	if err := t.submit(ctx, fullSpeed); err != nil {
		return err
	}
	const beyondThePipe = 10 * workload.Lines
	if _, err := t.meter.await(ctx, "the spout reads", func(reading) bool { return f.lines.Load() > beyondThePipe }); err != nil {
		return err
	}
	return t.throughput(ctx, func(context.Context) (mark, error) { return mark{f.lines.Load(), time.Now()}, nil })
}

// readCounts leaves out what it cannot read, which the comparison then misses.
func readCounts(dir string) map[string]int64 {
	counts := map[string]int64{}
	files, _ := filepath.Glob(filepath.Join(dir, "count-*.tsv"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			var word string
			var count int64
			_, _ = fmt.Sscan(line, &word, &count)
			counts[word] += count
		}
	}
	return counts
}

// A feeder keeps a named pipe full of the word count's lines.
type feeder struct {
	pipe  *os.File
	lines atomic.Int64
}

const pipeBytes = 1 << 20

func newFeeder(path string) (*feeder, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0) // to open it only for writing would wait for the reader
	if err != nil {
		return nil, err
	}
	if err := growPipe(pipe); err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	return &feeder{pipe: pipe}, nil
}

// feed writes all the lines whenever they fit. A write that blocked would be woken for each page that is read.
func (f *feeder) feed(ctx context.Context) error {
	text := textOf(workload.Sentences())
	for ctx.Err() == nil {
		unread, err := unreadBytes(f.pipe)
		if err != nil {
			return err
		}
		if unread+len(text)+4*os.Getpagesize() > pipeBytes {
			_ = wait.For(ctx, time.Millisecond)
			continue
		}
		if _, err := f.pipe.Write(text); err != nil {
			return err
		}
		f.lines.Add(workload.Lines)
	}
	return nil
}

// examplePeer measures bench/peers/flink/WordCount.java, and checks the digest that it describes.
func (t *trial) examplePeer(ctx context.Context) error {
	if err := t.submit(ctx, fullSpeed); err != nil {
		return err
	}
	if _, err := t.meter.await(ctx, "a word is counted", func(r reading) bool { return r.seen > 0 }); err != nil {
		return err
	}
	if err := t.throughput(ctx, t.seenDone(workload.WordsPerLine)); err != nil {
		return err
	}
	if err := t.meter.setRate(ctx, stopped); err != nil {
		return err
	}
	var lines int64
	_, err := t.meter.await(ctx, "the job has drained", func(r reading) bool {
		isSteady := r.sources[0].next == lines
		lines = r.sources[0].next
		return isSteady && r.seen >= lines*workload.WordsPerLine
	})
	if err := errors.Join(err, t.meter.setRate(ctx, stopped)); err != nil {
		return err
	}
	var want workload.Sum
	for word, count := range workload.WordCounts(lines) {
		want.Add(workload.Sum{Rows: count, Hash: uint64(len(word)) * uint64(count*(count+1)/2)})
	}
	got, err := t.meter.digest(1)
	if err == nil {
		_, err = agree(got, []workload.Sum{want})
	}
	return err
}

// seenDone measures progress at the last bolt.
func (t *trial) seenDone(seenPerTuple int64) func(context.Context) (mark, error) {
	return func(context.Context) (mark, error) {
		r, err := t.meter.read()
		return mark{r.seen / seenPerTuple, time.Now()}, err
	}
}
