package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/galestream/gale/topology/stream"
)

// maxOpenFiles is how many files one task keeps open, to merge them by event time.
const maxOpenFiles = 256

// A cursor reads the records of an open file.
type cursor[T any] struct {
	*openFile
	decode  decoder[T]
	attempt readAttempt
	// refused is a bad record for which the topology had no way out. It is offered again before any other line.
	refused *textLine
}

// readFrom passes on up to that many lines of a file, and moves its position past them.
func (s *fileSource[T]) readFrom(ctx context.Context, t *trackedFile, lines int) error {
	if !t.isUnsaved {
		t.isUnsaved = true
		s.touched = append(s.touched, t)
	}
	c := s.cursors[t]
	if c == nil {
		var err error
		c, err = s.openCursor(ctx, t)
		if err != nil {
			return s.stopReading(ctx, t, c, err)
		}
	}
	for range lines {
		line, err := c.nextLine()
		if err != nil && isEnd(err) {
			line, err = s.passStrayQuote(t, c, err)
		}
		if err != nil {
			return s.stopReading(ctx, t, c, err)
		}
		eventTime, err := passOn(s.out, c.decode, c.found.path, line)
		if err != nil {
			c.refused = new(line)
			return s.forGood(err)
		}
		t.mark = c.mark()
		s.times.note(s.task, &t.inputTime, place{c.found.path, line.number}, eventTime)
	}
	return nil
}

// passOn emits a line's record, or rejects it. It returns an error if it could do neither.
func passOn[T any](out stream.Output[T], decode decoder[T], name string, line textLine) (time.Time, error) {
	record, err := decode.record(line)
	if err == nil {
		return out.Emit(record), nil
	}
	if errors.Is(err, errNoRecord) {
		return time.Time{}, nil
	}
	return time.Time{}, out.Reject(stream.BadRecord{Place: fmt.Sprintf("%s:%d", name, line.number), Raw: slices.Clone(line.text), Cause: err})
}

func (c *cursor[T]) nextLine() (textLine, error) {
	if c.refused == nil {
		return c.next()
	}
	line := *c.refused
	c.refused = nil
	return line, nil
}

// openCursor opens a file at its position. Even with an error, the cursor says what was attempted.
func (s *fileSource[T]) openCursor(ctx context.Context, t *trackedFile) (*cursor[T], error) {
	s.makeRoomForCursor()
	c := &cursor[T]{attempt: s.attemptAt(t.file)}
	open, err := openFound(ctx, t.file, s.options)
	if err != nil {
		return c, err
	}
	c.openFile = open
	c.isWhole = c.attempt.isWhole
	s.cursors[t] = c
	if !t.head.begins(c.head) {
		return c, errFileChanged
	}
	c.decode, err = s.format.open(c.scanner, s.options)
	if err != nil {
		return c, err
	}
	found, err := c.goTo(t.position)
	if err == nil && (found == differs || found == endsEarly) {
		err = errFileChanged
	}
	return c, err
}

// makeRoomForCursor closes the file that will be needed last, if too many are open.
func (s *fileSource[T]) makeRoomForCursor() {
	if len(s.cursors) < maxOpenFiles {
		return
	}
	var last *trackedFile
	for t := range s.cursors {
		if t.file != nil && (last == nil || last.isBefore(t)) {
			last = t
		}
	}
	s.closeCursor(last)
}

func (s *fileSource[T]) closeCursor(t *trackedFile) {
	if c := s.cursors[t]; c != nil {
		c.close()
		delete(s.cursors, t)
	}
}

// stopReading closes a file that has no more lines, for the given cause. It returns an error if the source cannot go on.
func (s *fileSource[T]) stopReading(ctx context.Context, t *trackedFile, c *cursor[T], cause error) error {
	path := s.fileOf(t).path
	s.closeCursor(t)
	t.busyAt = s.scannedAt
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(cause, errFileChanged):
		t.doubt()
		return cause
	case isEnd(cause) && !c.hasRest:
		t.isFinished = t.version == c.attempt.version
		t.obstacle = ""
	case isEnd(cause):
		t.obstacle = fmt.Sprintf("line %d of %s waits for its line break or a closing quote: if files are complete when they appear, use file.Whole()", c.lines+1, path)
	case !s.isFollowed:
		return s.forGood(cannotRead(path, cause))
	default:
		s.noteUnreadable(t, cannotRead(path, cause), cause)
	}
	t.tried = c.attempt
	_, t.mayRecover = errors.AsType[*fs.PathError](cause)
	return nil
}

// noteUnreadable reports a followed file's problem once. The other files are read on.
func (s *fileSource[T]) noteUnreadable(t *trackedFile, problem, cause error) {
	if t.obstacle != problem.Error() && !errors.Is(cause, io.ErrUnexpectedEOF) {
		s.task.ReportError(problem)
	}
	t.obstacle = problem.Error()
}
