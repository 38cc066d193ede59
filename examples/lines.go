package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/galestream/gale/topology"
)

// A tuple's size is limited, so a line longer than this is emitted in pieces, and a longer word is an error.
const maxLineBytes = 16 << 20

// A lineSpout reads a file once, and replays the lines that fail. It saves no position: a new instance starts over.
type lineSpout struct {
	topology.BaseSpout
	path string

	task       *topology.Task
	out        *topology.SpoutCollector
	file       *os.File
	lines      *bufio.Scanner
	opened     time.Time
	ackedBytes *topology.Counter
	pending    int
	finished   bool
}

func (*lineSpout) Outputs() []topology.Stream { return topology.Fields("line") }

func (s *lineSpout) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	file, err := os.Open(s.path)
	if err != nil {
		return err
	}
	s.task, s.out, s.file, s.opened = task, out, file, time.Now()
	s.ackedBytes = task.Counter("acked_bytes")
	// Windows starts a file with a byte-order mark, which is no part of the text, and may announce UTF-16.
	s.lines = bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	s.lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	s.lines.Split(scanLine)
	return nil
}

func (s *lineSpout) NextTuple(context.Context) error {
	switch {
	case s.lines.Err() != nil:
		return s.lines.Err()
	case s.lines.Scan():
		line := s.lines.Text()
		s.out.EmitTracked(line, line) // A line is its own id, which is all that Fail needs.
		s.pending++
	case s.lines.Err() == nil && s.pending == 0 && !s.finished:
		s.finished = true
		s.task.Gauge("finished_after_secs").Set(time.Since(s.opened).Seconds())
		s.task.Logger().Info("every line is counted", "file", s.path)
	}
	return nil
}

func (s *lineSpout) Ack(_ context.Context, line any) {
	s.pending--
	s.ackedBytes.Add(int64(len(line.(string))))
}

func (s *lineSpout) Fail(_ context.Context, line any, _ error) { s.out.EmitTracked(line, line) }

func (s *lineSpout) Close(context.Context) error { return s.file.Close() }

// scanLine is a [bufio.SplitFunc] that keeps line endings, and breaks an overlong line between words.
func scanLine(data []byte, atEOF bool) (size int, line []byte, err error) {
	size = bytes.IndexByte(data, '\n') + 1
	if size == 0 && atEOF {
		size = len(data)
	} else if size == 0 && len(data) == maxLineBytes {
		size = bytes.LastIndexAny(data, " \t\r") + 1
		if size == 0 {
			return 0, nil, fmt.Errorf("found %d MiB without white space: the input must be text", maxLineBytes>>20)
		}
	}
	if size == 0 {
		return 0, nil, nil
	}
	return size, data[:size], nil
}
