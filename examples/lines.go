package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// A tuple's size is limited, so a line longer than this is emitted in pieces, and a longer word is an error.
const maxLineBytes = 16 << 20

// A bookmark says how far a file has been read, and tells that file from another.
type bookmark struct {
	FileSize int64
	// Bytes is how much of its text has been emitted, and CRC is the checksum of that.
	Bytes int64
	CRC   uint32
}

var bookmarks = state.NewTable[bookmark]("bookmarks")

const inputBookmark = "input"

// A lineSpout reads a file once. Its bookmark is in each checkpoint, and a new instance goes on from there.
type lineSpout struct {
	topology.BaseSpout
	path string

	task      *topology.Task
	out       *topology.SpoutCollector
	file      *os.File
	lines     *bufio.Scanner
	at        bookmark
	opened    time.Time
	readBytes *topology.Counter
	finished  bool
}

var _ topology.CheckpointSpout = (*lineSpout)(nil)

func (*lineSpout) Outputs() []topology.Stream { return topology.Fields("line") }

func (s *lineSpout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	s.task, s.out, s.file, s.opened = task, out, file, time.Now()
	s.readBytes = task.Counter("read_bytes")
	// Windows starts a file with a byte-order mark, which is no part of the text, and may announce UTF-16.
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	if err := s.skipTo(bookmarks.Get(ctx, inputBookmark), text); err != nil {
		return errors.Join(err, file.Close())
	}
	s.lines = bufio.NewScanner(text)
	s.lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	s.lines.Split(new(lineSplitter).split)
	return nil
}

// skipTo passes over the text that has been counted, and makes sure that it is still the same.
func (s *lineSpout) skipTo(saved bookmark, text io.Reader) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	skipped, err := io.Copy(sum, io.LimitReader(text, saved.Bytes))
	if err != nil {
		return err
	}
	s.at = bookmark{FileSize: info.Size(), Bytes: skipped, CRC: sum.Sum32()}
	if saved.Bytes > 0 && s.at != saved {
		return fmt.Errorf("%s is not the file whose words are in the counts: put that back, or start afresh with --fresh", s.path)
	}
	return nil
}

func (s *lineSpout) NextTuple(context.Context) error {
	switch {
	case s.lines.Err() != nil:
		return s.lines.Err()
	case s.lines.Scan():
		line := s.lines.Bytes()
		s.out.Emit(string(line))
		s.at.Bytes += int64(len(line))
		s.at.CRC = crc32.Update(s.at.CRC, crc32.IEEETable, line)
		s.readBytes.Add(int64(len(line)))
	case s.lines.Err() == nil && !s.finished:
		s.finished = true
		s.task.Gauge("finished_after_secs").Set(time.Since(s.opened).Seconds())
		s.task.Logger().Info("every line is read", "file", s.path)
	}
	return nil
}

// BeforeCheckpoint stores the bookmark, which is cheaper than doing so for each line.
func (s *lineSpout) BeforeCheckpoint(ctx context.Context, _ int64) error {
	bookmarks.Set(ctx, inputBookmark, s.at)
	return nil
}

func (*lineSpout) AfterCommit(context.Context, int64) {}

func (s *lineSpout) Close(context.Context) error { return s.file.Close() }

// A lineSplitter cuts text into lines. It keeps line endings, and breaks an overlong line between words.
type lineSplitter struct {
	// searched is how much of the next line is known to have no line ending. A scanner offers a long line again after
	// every read, and searching it from its start each time would take quadratic time.
	searched int
}

// split is a [bufio.SplitFunc].
func (l *lineSplitter) split(data []byte, atEOF bool) (size int, line []byte, err error) {
	ending := bytes.IndexByte(data[l.searched:], '\n')
	switch {
	case ending >= 0:
		size = l.searched + ending + 1
	case atEOF:
		size = len(data)
	case len(data) == maxLineBytes:
		size = bytes.LastIndexAny(data, " \t\r") + 1
		if size == 0 {
			return 0, nil, fmt.Errorf("found %d MiB without white space: the input must be text", maxLineBytes>>20)
		}
	}
	if size == 0 {
		l.searched = len(data)
		return 0, nil, nil
	}
	l.searched = 0
	return size, data[:size], nil
}
