package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

const (
	stdinName = "standard input"
	// maxKeptBytes bounds the lines that are kept until a checkpoint covers them. Each counts lineOverhead more than its text.
	maxKeptBytes = 64 << 20
	lineOverhead = 64
	// readAheadBytes bounds what is taken from standard input before the source asks for it, beyond one line.
	readAheadBytes = 1 << 20

	// The entries in storedNumbers: which process's input was read, and how many of its lines.
	stdinInputKey = "input"
	stdinLinesKey = "lines"
)

// stdinOwner holds the id of the one source that may read standard input.
var stdinOwner = topology.Share(func(ctx context.Context) (string, error) { return topology.TaskFrom(ctx).Component(), nil }, nil)

// Stdin returns a source that reads standard input, gzipped or not, and ends when that does. It keeps each line until a
// checkpoint covers it, so a rollback loses none. It works in local mode only, and only its first task reads.
func Stdin[T any](format Format[T], options ...Option) func() stream.Source[T] {
	settings := newReadOptions(options)
	shared := topology.Share(
		func(context.Context) (*pipedInput[T], error) { return startPipedInput(os.Stdin, format, settings), nil },
		(*pipedInput[T]).stop,
	)
	return func() stream.Source[T] { return &stdinSource[T]{format: format, options: settings, shared: shared} }
}

type stdinSource[T any] struct {
	topology.BaseSpout
	format  Format[T]
	options *readOptions
	shared  *topology.Shared[*pipedInput[T]]

	task *topology.Task
	out  stream.Output[T]
	// input is nil except in the first task.
	input *pipedInput[T]
	// emitted counts the lines that were passed on, and sealed those that the checkpoint sealedIn covers.
	emitted, sealed, sealedIn int64

	disorder time.Duration
	times    timeJudge
	reached  inputTime
}

var (
	_ topology.CheckpointSpout = (*stdinSource[string])(nil)
	_ stream.TimedSource       = (*stdinSource[string])(nil)
)

func (*stdinSource[T]) Keeps() []topology.State { return []topology.State{storedNumbers} }

func (s *stdinSource[T]) Check(topology.Node, map[string]topology.Node) []string {
	return s.format.problems(s.options)
}

func (s *stdinSource[T]) Open(ctx context.Context, task *topology.Task, out stream.Output[T]) error {
	if !task.IsLocal() {
		return topology.Permanent(errors.New("a cluster's workers have no standard input: run the program in local mode, or read files, HTTP or Kafka"))
	}
	s.task, s.out, s.times = task, out, newTimeJudge(task, s.disorder)
	if task.Index() > 0 {
		return nil
	}
	owner, err := stdinOwner.Get(ctx)
	if err != nil {
		return err
	}
	if owner != task.Component() {
		return topology.Permanent(fmt.Errorf("%q reads standard input already: use its stream twice", owner))
	}
	s.input, err = s.shared.Get(ctx)
	if err != nil {
		return err
	}
	if storedNumbers.Get(ctx, stdinInputKey) == s.input.id {
		s.emitted = storedNumbers.Get(ctx, stdinLinesKey)
	}
	s.input.forget(s.emitted)
	return nil
}

func (s *stdinSource[T]) Next(ctx context.Context) error {
	if s.input == nil {
		return topology.ErrEnd
	}
	before := s.emitted
	err := s.emitSome()
	if s.emitted > before {
		storedNumbers.Set(ctx, stdinInputKey, s.input.id)
		storedNumbers.Set(ctx, stdinLinesKey, s.emitted)
	}
	if s.input.keptBytes >= maxKeptBytes/2 && s.sealedIn == 0 {
		s.task.WantCheckpoint()
	}
	return err
}

func (s *stdinSource[T]) emitSome() error {
	for range linesPerCall {
		line, isReady, err := s.input.line(s.emitted)
		if isEnd(err) {
			return topology.ErrEnd
		}
		if err != nil {
			return topology.Permanent(cannotRead(stdinName, err))
		}
		if !isReady {
			return nil
		}
		eventTime, err := passOn(s.out, s.input.decode, stdinName, line)
		if err != nil {
			return topology.Permanent(err)
		}
		s.times.note(s.task, &s.reached, place{stdinName, line.number}, eventTime)
		s.emitted++
	}
	return nil
}

func (s *stdinSource[T]) UseEventTime(disorder time.Duration) { s.disorder = disorder }

func (s *stdinSource[T]) Watermark(context.Context) (watermark time.Time, idle bool) {
	return s.times.watermark(s.reached.latest, s.disorder), s.input == nil
}

func (s *stdinSource[T]) BeforeCheckpoint(_ context.Context, checkpoint int64) error {
	s.sealed, s.sealedIn = s.emitted, checkpoint
	return nil
}

func (s *stdinSource[T]) AfterCommit(_ context.Context, checkpoint int64) {
	if s.input != nil && s.sealedIn != 0 && checkpoint >= s.sealedIn {
		s.input.forget(s.sealed)
		s.sealedIn = 0
	}
}

// A pipedInput is a stream of lines that cannot be read twice. It outlives rollbacks, and one source at a time uses it.
type pipedInput[T any] struct {
	// id tells this input from that of an earlier process.
	id int64
	// kept are the lines from number first on, counted from 0.
	kept      []textLine
	first     int64
	keptBytes int

	// The reading goroutine sets decode before it sends a line, and err before it closes lines.
	lines   chan textLine
	decode  decoder[T]
	err     error
	room    *semaphore.Weighted
	stopped context.CancelFunc
}

func startPipedInput[T any](raw io.Reader, format Format[T], options *readOptions) *pipedInput[T] {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pipedInput[T]{id: rand.Int64(), lines: make(chan textLine, 16*linesPerCall), room: semaphore.NewWeighted(readAheadBytes), stopped: cancel}
	go func() {
		p.err = p.read(ctx, raw, format, options)
		close(p.lines)
	}()
	return p
}

func (p *pipedInput[T]) read(ctx context.Context, raw io.Reader, format Format[T], options *readOptions) (err error) {
	text := newTextScanner(raw, options)
	text.isWhole = true
	p.decode, err = format.open(text, options)
	if err != nil {
		return err
	}
	if format.isCSV && text.err == nil {
		var watch *quoteWatch
		watch, p.decode = watchQuotes(text, p.decode)
		defer watch.close()
	}
	for {
		line, err := text.next()
		if errors.Is(err, errQuoteOverdue) {
			text.err = nil
			line, err = text.takeStrayLine(), nil
		}
		if err != nil {
			return err
		}
		err = p.room.Acquire(ctx, roomFor(line))
		if err != nil {
			return err
		}
		line.text = slices.Clone(line.text)
		select {
		case p.lines <- line:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func roomFor(line textLine) int64 { return int64(min(len(line.text), readAheadBytes)) }

// stop does not wait for the goroutine, since nothing can interrupt a read of standard input. It ends after that read.
func (p *pipedInput[T]) stop() error {
	p.stopped()
	return nil
}

// line returns the line of that number, which is kept or comes next. It never waits.
func (p *pipedInput[T]) line(number int64) (line textLine, isReady bool, err error) {
	if index := int(number - p.first); index < len(p.kept) {
		return p.kept[index], true, nil
	}
	if p.keptBytes >= maxKeptBytes {
		return line, false, nil
	}
	select {
	case line, isReady = <-p.lines:
	default:
		return line, false, nil
	}
	if !isReady {
		return line, false, p.err
	}
	p.room.Release(roomFor(line))
	p.kept = append(p.kept, line)
	p.keptBytes += len(line.text) + lineOverhead
	return line, true, nil
}

// forget drops the lines before that number.
func (p *pipedInput[T]) forget(number int64) {
	count := int(number - p.first)
	for _, line := range p.kept[:count] {
		p.keptBytes -= len(line.text) + lineOverhead
	}
	p.kept, p.first = slices.Delete(p.kept, 0, count), number
}
