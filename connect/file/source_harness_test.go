package file

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

// A rig runs a source at a pace that the test sets, and keeps what it reads in state, where a crash undoes it.
type rig[T any] struct {
	newSource func() stream.Source[T]
	// eventTime makes the stream timed, and isStrict leaves bad records no way out.
	eventTime func(T) time.Time
	isStrict  bool
	// calls is how many more times Next may be called.
	calls atomic.Int64
	// late counts the records that were behind an earlier watermark, and watermark is the latest in Unix seconds.
	late, watermark atomic.Int64
	run             *galetest.Run
}

var recordsRead = state.NewList[string]("read")

func newRig[T any](newSource func() stream.Source[T]) *rig[T] {
	r := &rig[T]{newSource: newSource}
	r.resume()
	return r
}

func (r *rig[T]) test(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	keep := func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		recordsRead.Append(state.KeyOf(in), in.Values()[0].(string))
		return nil
	}
	definition := topology.Define("rig", func(b *topology.Builder, _ struct{}) error {
		b.Spout("in", func() topology.Spout { return &rigSpout[T]{rig: r, Source: r.newSource()} })
		b.BasicBolt("keep", topology.Func(keep)).GlobalGrouping("in").Keeps(recordsRead)
		return nil
	})
	galetest.Topology(definition.With(struct{}{})).Test(t, func(t *testing.T, run *galetest.Run) {
		r.run = run
		test(t)
	})
}

func (r *rig[T]) pause()  { r.calls.Store(0) }
func (r *rig[T]) resume() { r.calls.Store(math.MaxInt64) }

// poll lets a followed source look at its files.
func (r *rig[T]) poll() { r.run.Advance(pollInterval + 20*time.Millisecond) }

// step allows some calls of Next, and then pauses.
func (r *rig[T]) step(calls int) {
	r.calls.Store(int64(calls))
	r.poll()
	r.pause()
}

func (r *rig[T]) read() []string { return slices.Collect(recordsRead.All(r.run.Key("keep"))) }

func (r *rig[T]) expect(t *testing.T, want ...string) {
	t.Helper()
	r.poll()
	if got := r.read(); !slices.Equal(got, want) {
		t.Fatalf("got %.200q; want %.200q", got, want)
	}
}

func (r *rig[T]) expectInAnyOrder(t *testing.T, want []string) {
	t.Helper()
	r.run.Advance(time.Second)
	surplus := map[string]int{}
	for _, record := range r.read() {
		surplus[record]++
	}
	for _, record := range want {
		surplus[record]--
	}
	for record, count := range surplus {
		if count != 0 {
			t.Fatalf("got %d records, and want %d: the count of %.80q is off by %d", len(r.read()), len(want), record, count)
		}
	}
}

type rigSpout[T any] struct {
	stream.Source[T]
	rig       *rig[T]
	out       *topology.SpoutCollector
	watermark time.Time
}

func (*rigSpout[T]) Outputs() []topology.Stream { return topology.Fields("record") }
func (s *rigSpout[T]) Keeps() []topology.State  { return s.Source.(topology.Keeper).Keeps() }

func (s *rigSpout[T]) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return s.Source.Open(ctx, task, s)
}

func (s *rigSpout[T]) NextTuple(ctx context.Context) error {
	if s.rig.calls.Add(-1) < 0 {
		return nil
	}
	err := s.Next(ctx)
	if s.rig.eventTime == nil {
		return err
	}
	watermark, _ := s.Source.(stream.TimedSource).Watermark(ctx)
	if watermark.After(s.watermark) {
		s.watermark = watermark
		s.rig.watermark.Store(watermark.Unix())
	}
	return err
}

func (s *rigSpout[T]) BeforeCheckpoint(ctx context.Context, checkpoint int64) error {
	if listener, listens := s.Source.(topology.CheckpointSpout); listens {
		return listener.BeforeCheckpoint(ctx, checkpoint)
	}
	return nil
}

func (s *rigSpout[T]) AfterCommit(ctx context.Context, checkpoint int64) {
	if listener, listens := s.Source.(topology.CheckpointSpout); listens {
		listener.AfterCommit(ctx, checkpoint)
	}
}

func (s *rigSpout[T]) Emit(record T) (eventTime time.Time) {
	s.out.Emit(fmt.Sprint(record))
	if s.rig.eventTime != nil {
		eventTime = s.rig.eventTime(record)
	}
	if eventTime.Before(s.watermark) {
		s.rig.late.Add(1)
	}
	return eventTime
}

func (s *rigSpout[T]) Reject(bad stream.BadRecord) error {
	if s.rig.isStrict {
		return fmt.Errorf("%s: %w", bad.Place, bad.Cause)
	}
	s.out.Emit("bad " + filepath.Base(bad.Place))
	return nil
}

func (*rigSpout[T]) EmitAll([]T)                               { panic("the source needs the time of each record") }
func (*rigSpout[T]) EmitTracked(any, T) time.Time              { panic("the source has a position") }
func (*rigSpout[T]) RejectTracked(any, stream.BadRecord) error { panic("the source has a position") }

// An inputFolder changes files far faster than their clock ticks, so it gives each change a later time itself.
type inputFolder struct {
	t       *testing.T
	dir     string
	changes int64
}

func newInputFolder(t *testing.T) *inputFolder { return &inputFolder{t: t, dir: t.TempDir()} }

func (f *inputFolder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *inputFolder) write(name, text string)  { f.change(name, text, os.O_TRUNC) }
func (f *inputFolder) append(name, text string) { f.change(name, text, os.O_APPEND) }

func (f *inputFolder) change(name, text string, mode int) {
	testenv.Must(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|mode, 0o600)
	testenv.Must(f.t, err)
	_, err = file.WriteString(text)
	testenv.Must(f.t, err)
	testenv.Must(f.t, file.Close())
	f.changes++
	testenv.Must(f.t, os.Chtimes(f.path(name), time.Time{}, time.Unix(1e9+f.changes, 0)))
}

func (f *inputFolder) text(name string) string {
	text, err := os.ReadFile(f.path(name))
	testenv.Must(f.t, err)
	return string(text)
}

func (f *inputFolder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

func (f *inputFolder) rename(from, to string) { testenv.Must(f.t, os.Rename(f.path(from), f.path(to))) }
func (f *inputFolder) remove(name string)     { testenv.Must(f.t, os.Remove(f.path(name))) }

func gzipText(text string) string {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = packer.Write([]byte(text))
	_ = packer.Close()
	return packed.String()
}

// numberedLines returns lines that differ from those of any other prefix or range, and their text.
func numberedLines(prefix string, from, count int) (lines []string, text string) {
	var all bytes.Buffer
	for n := from; n < from+count; n++ {
		lines = append(lines, fmt.Sprintf("%s %06d", prefix, n))
		all.WriteString(lines[len(lines)-1] + "\n")
	}
	return lines, all.String()
}
