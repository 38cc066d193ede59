package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// A Target says where a sink puts its files, and how often. As a parameter tagged `embed:"" prefix:"out-"`, it gives a
// topology the flags --out-dir, --out-roll-bytes and --out-roll-age.
type Target struct {
	// Dir is created if it is missing. On a cluster it must be absolute, and the same folder on every machine.
	Dir string `help:"Folder for the files. On a cluster, every machine must share it." required:"" placeholder:"DIR"`
	// Each task writes its rows when they take RollBytes, or the first is RollAge old. Zero means 64 MiB, and one minute.
	RollBytes int64         `help:"Write a task's rows when they take this many bytes; 64 MiB by default."`
	RollAge   time.Duration `help:"Write a task's rows when the first is this old; 1m by default."`
}

const (
	defaultRollBytes = 64 << 20
	defaultRollAge   = time.Minute
)

// An Encoding is a kind of file that [Sink] can write.
type Encoding[T any] struct {
	// Extension ends each file's name, as ".csv" does.
	Extension string
	// NewEncoder starts a file. It is also called at submit, so it should fail if it cannot write a T.
	NewEncoder func(io.Writer) (Encoder[T], error)
}

// An Encoder writes one file.
type Encoder[T any] interface {
	// Encode adds a row. Any error but the writer's refuses the row for good. The file is then thrown away, but Encode is
	// still given the other rows, to find all the bad ones.
	Encode(row T) error
	// Close ends the file, and does not close the writer.
	Close() error
}

// Sink returns a sink that writes each row to exactly one file. Each of the folders is one level below the one before.
// A file appears whole, under a name that is never used again, and may then be moved or deleted.
func Sink[T any](to Target, encoding Encoding[T], folders ...Folder[T]) func() sink.Sink[T] {
	return func() sink.Sink[T] { return &fileSink[T]{target: to, encoding: encoding, folders: folders} }
}

type fileSink[T any] struct {
	target   Target
	encoding Encoding[T]
	folders  []Folder[T]
	// sweptAt is when the sink last looked for what other writers have left.
	sweptAt time.Time
	// task is nil in a sink that has not been opened.
	task *topology.Task
}

var (
	sinkExtension = regexp.MustCompile(`^(\.[A-Za-z0-9]+)+$`)
	writerSyntax  = regexp.MustCompile(`^[a-z0-9-]{1,100}$`)
)

func (s *fileSink[T]) Check() error {
	var mistakes []error
	if s.target.Dir == "" {
		mistakes = append(mistakes, errors.New("its Target needs a Dir"))
	}
	if s.target.RollBytes < 0 || s.target.RollAge < 0 {
		mistakes = append(mistakes, errors.New("its RollBytes and RollAge cannot be negative"))
	}
	mistakes = append(mistakes, checkSinkFolders(s.folders))
	if s.encoding.NewEncoder == nil || !sinkExtension.MatchString(s.encoding.Extension) {
		return errors.Join(append(mistakes, errors.New(`its Encoding needs a NewEncoder, and an Extension such as ".txt"`))...)
	}
	encoder, err := s.encoding.NewEncoder(io.Discard)
	if err == nil {
		err = encoder.Close()
	}
	return errors.Join(append(mistakes, err)...)
}

func (s *fileSink[T]) Open(_ context.Context, task *topology.Task) error {
	if !task.IsLocal() && !filepath.IsAbs(s.target.Dir) {
		return topology.Permanent(fmt.Errorf("the folder %q would be inside the worker's own, which is deleted with it: "+
			"on a cluster, give an absolute path that every machine shares", s.target.Dir))
	}
	s.task = task
	return nil
}

func (s *fileSink[T]) Roll() (int64, time.Duration) {
	return cmp.Or(s.target.RollBytes, defaultRollBytes), cmp.Or(s.target.RollAge, defaultRollAge)
}

func (s *fileSink[T]) Write(ctx context.Context, batch *sink.Batch[T]) error {
	if !writerSyntax.MatchString(batch.Writer) {
		return fmt.Errorf("%q is not a writer's name", batch.Writer)
	}
	err := s.write(ctx, batch, &writerFolder{root: s.target.Dir, writer: batch.Writer})
	if err != nil {
		return fmt.Errorf("writing files in %s: %w", s.target.Dir, err)
	}
	s.sweep()
	return nil
}

func (s *fileSink[T]) write(ctx context.Context, batch *sink.Batch[T], w *writerFolder) error {
	last, err := w.recover()
	if err != nil || batch.Number <= last.number {
		return err
	}
	// Only the marker tells how it went: another worker may have stored the batch meanwhile and removed this one's stage,
	// and on a network disk a commit that fails may still have happened.
	failure := s.stageAndCommit(ctx, batch, w, last)
	last, err = w.recover()
	if err != nil || batch.Number <= last.number {
		return err
	}
	return failure
}

func (s *fileSink[T]) stageAndCommit(ctx context.Context, batch *sink.Batch[T], w *writerFolder, last stageID) error {
	staged, err := w.newStage(batch.Number)
	if err != nil {
		return err
	}
	isSealed := false
	defer func() {
		if !isSealed {
			_ = staged.remove() // or else it goes when the batch has been stored
		}
	}()
	name := fmt.Sprintf("%s-%012d%s", batch.Writer, batch.Number, s.encoding.Extension)
	err = s.fill(ctx, staged, name, batch)
	if err != nil || len(batch.Refused()) > 0 {
		return err
	}
	err = staged.seal()
	if err != nil {
		return err
	}
	isSealed = true
	return w.commit(last, staged.id)
}

// sweepEvery is how often a sink looks for what other writers have left.
const sweepEvery = time.Hour

// sweep tidies up after writers that will never run again. A failure there is no reason to hold up this sink's rows.
func (s *fileSink[T]) sweep() {
	if time.Since(s.sweptAt) < sweepEvery {
		return
	}
	s.sweptAt = time.Now()
	err := sweepWriters(s.target.Dir)
	if err != nil && s.task != nil {
		s.task.Logger().Warn("cannot remove the temporary files of other writers", "dir", s.target.Dir, "error", err)
	}
}
