package file

import (
	"container/heap"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

const (
	// linesPerCall bounds the work between two chances of a checkpoint.
	linesPerCall = 256
	// Followed files are looked at every pollInterval, or so seldom that it takes 1/scanShare of the time.
	pollInterval = 100 * time.Millisecond
	scanShare    = 20
	// settleTime is how long a file must stay the same before its writer is taken to have stopped.
	settleTime = 10 * time.Second
)

// Read returns a source that reads files once, and then ends. The pattern is a file's name, a folder with all that is
// below it, or a pattern of [filepath.Match]. Gzipped files are unpacked. The source's tasks share the files among them.
//
// It is an error if there is no such file, or if one is not in the format at all.
func Read[T any](pattern string, format Format[T], options ...Option) func() stream.Source[T] {
	return func() stream.Source[T] { return newFileSource(pattern, format, options) }
}

// Follow is like [Read], but never ends: it goes on with new files and new lines, and through the rotation of logs. A last
// line waits for its line break, unless the files are [Whole]. Only the source's first task reads.
func Follow[T any](pattern string, format Format[T], options ...Option) func() stream.Source[T] {
	return func() stream.Source[T] {
		s := newFileSource(pattern, format, options)
		s.isFollowed, s.hasOneReader = true, true
		return s
	}
}

// A fileSource always reads on in the file that is furthest behind in event time. Its tracker says which files there are.
type fileSource[T any] struct {
	topology.BaseSpout
	tracker
	format Format[T]
	// hasOneReader is set where tasks cannot share the files: they could not hand over one that is renamed.
	hasOneReader bool
	disorder     time.Duration
	times        timeJudge

	out stream.Output[T]
	// scannedAt is zero while the files need to be scanned before anything else is done.
	scannedAt, nextScan time.Time
	nextMeasure         time.Time
	queue               fileQueue
	cursors             map[*trackedFile]*cursor[T]
	// touched are the files that this call of Next has read from.
	touched []*trackedFile
}

var (
	_ stream.TimedSource = (*fileSource[string])(nil)
	_ topology.Keeper    = (*fileSource[string])(nil)
	_ topology.Checker   = (*fileSource[string])(nil)
)

func newFileSource[T any](pattern string, format Format[T], options []Option) *fileSource[T] {
	return &fileSource[T]{
		tracker: tracker{pattern: pattern, options: newReadOptions(options)},
		format:  format,
		cursors: map[*trackedFile]*cursor[T]{},
	}
}

func (*fileSource[T]) Keeps() []topology.State {
	return []topology.State{storedPositions, storedNumbers}
}

func (s *fileSource[T]) Check(topology.Node, map[string]topology.Node) []string {
	problems := s.format.problems(s.options)
	if s.pattern == "" {
		problems = append(problems, "needs the name of a file or a folder, or a pattern")
	}
	if slices.Contains(strings.Split(s.pattern, string(filepath.Separator)), "**") {
		problems = append(problems, "has ** in its pattern: name a folder to read all that is below it, or write a * for each level")
	}
	return problems
}

func (s *fileSource[T]) Open(ctx context.Context, task *topology.Task, out stream.Output[T]) error {
	s.task, s.out, s.times = task, out, newTimeJudge(task, s.disorder)
	s.readers = len(task.TasksOf(task.Component()))
	if s.hasOneReader {
		s.readers = 1
	}
	return s.restore(ctx)
}

func (s *fileSource[T]) isReader() bool { return s.task.Index() < s.readers }

func (s *fileSource[T]) Next(ctx context.Context) error {
	if !s.isReader() {
		return topology.ErrEnd
	}
	err := s.scanIfDue(ctx)
	if err == nil {
		err = s.readSome(ctx)
	}
	for _, t := range s.touched {
		s.save(ctx, t)
	}
	s.touched = s.touched[:0]
	s.measureBacklogIfDue()
	if errors.Is(err, errFileChanged) {
		s.scannedAt = time.Time{}
		return nil
	}
	if err == nil && len(s.queue) == 0 && !s.isFollowed {
		return topology.ErrEnd
	}
	return err
}

// scanIfDue brings the queue up to date with the files.
func (s *fileSource[T]) scanIfDue(ctx context.Context) error {
	now := time.Now()
	if !s.scannedAt.IsZero() && (!s.isFollowed || now.Before(s.nextScan)) {
		return nil
	}
	s.scannedAt = time.Time{}
	err := s.scan(ctx, func(t *trackedFile) bool { return s.cursors[t] != nil })
	if err != nil {
		return err
	}
	s.scannedAt = now
	s.queue = s.queue[:0]
	for _, t := range s.tracked {
		s.save(ctx, t)
		if t.mayRecover || t.isQuoteOverdue(now) {
			t.tried = readAttempt{}
		}
		if s.hasWork(t) {
			t.busyAt = now
			s.queue = append(s.queue, t)
		}
	}
	slices.SortFunc(s.queue, func(a, b *trackedFile) int { return compareFiles(s.fileOf(a), s.fileOf(b), s.isFollowed) })
	for rank, t := range s.queue {
		t.rank = rank
	}
	heap.Init(&s.queue)
	if s.isFollowed {
		s.task.SetWarning("files", s.warning(now))
		s.nextScan = time.Now().Add(max(pollInterval, scanShare*time.Since(now)))
	}
	return nil
}

func (s *fileSource[T]) hasWork(t *trackedFile) bool {
	return s.cursors[t] != nil || t.isMine && t.file != nil && !t.isFinished && t.tried != s.attemptAt(t.file)
}

// attemptAt takes a rotated file as whole once its writer has had time to move on to the new one.
func (s *fileSource[T]) attemptAt(f *foundFile) readAttempt {
	hasSettled := f.isRotated && s.scannedAt.Sub(f.foundAt) >= settleTime
	return readAttempt{version: f.version, isWhole: !s.isFollowed || s.options.areWhole || hasSettled}
}

// fileOf is for a file in the queue. One that was deleted can still be read while it is open.
func (s *fileSource[T]) fileOf(t *trackedFile) *foundFile {
	if t.file != nil {
		return t.file
	}
	return s.cursors[t].found
}

func (s *fileSource[T]) readSome(ctx context.Context) error {
	for budget := linesPerCall; budget > 0 && len(s.queue) > 0; budget-- {
		t := s.queue[0]
		// With more files than can be open, each gives many lines for the cost of opening it again.
		lines := 1
		if len(s.cursors) >= maxOpenFiles && s.cursors[t] == nil && !t.latest.IsZero() {
			lines, budget = linesPerCall, 0
		}
		hadReadPast := s.times.check.HasRealTimes()
		err := s.readFrom(ctx, t, lines)
		if s.hasWork(t) {
			heap.Fix(&s.queue, 0)
		} else {
			heap.Pop(&s.queue)
		}
		if s.times.check.HasRealTimes() != hadReadPast {
			heap.Init(&s.queue) // other files' times may have been taken back
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *fileSource[T]) UseEventTime(disorder time.Duration) { s.disorder = disorder }

// Watermark follows the file that is furthest behind, among those that have more to read or may soon have. Files are
// judged as of the last scan, so none seems idle because the source was held up.
func (s *fileSource[T]) Watermark(context.Context) (watermark time.Time, idle bool) {
	if !s.isReader() || s.scannedAt.IsZero() {
		return time.Time{}, !s.isReader()
	}
	var earliest, latest time.Time
	holder := ""
	for _, t := range s.tracked {
		if t.latest.After(latest) {
			latest = t.latest
		}
		mayGetMore := s.isFollowed && s.scannedAt.Sub(t.busyAt) < s.options.idleTimeout
		if !mayGetMore && !s.hasWork(t) && !t.waitsForQuote() {
			continue
		}
		if t.latest.IsZero() {
			s.task.SetWatermarkHolder(t.name)
			return time.Time{}, false
		}
		if earliest.IsZero() || t.latest.Before(earliest) {
			earliest, holder = t.latest, t.name
		}
	}
	s.task.SetWatermarkHolder(holder)
	if !earliest.IsZero() {
		return s.times.watermark(earliest, s.disorder), false
	}
	return s.times.watermark(latest, s.disorder), s.options.mayBeIdle
}

func (s *fileSource[T]) Close(context.Context) error {
	for t := range s.cursors {
		s.closeCursor(t)
	}
	return nil
}

// A fileQueue is a heap of the files that have something to read, with the one that is furthest behind on top.
type fileQueue []*trackedFile

func (q fileQueue) Len() int           { return len(q) }
func (q fileQueue) Less(i, j int) bool { return q[i].isBefore(q[j]) }
func (q fileQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *fileQueue) Push(t any)        { *q = append(*q, t.(*trackedFile)) }

func (q *fileQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (t *trackedFile) isBefore(other *trackedFile) bool {
	if t.latest.Equal(other.latest) {
		return t.rank < other.rank
	}
	return t.latest.Before(other.latest)
}
