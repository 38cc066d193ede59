package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/test/internal/tally"
	"github.com/galestream/gale/topology"
)

// A positionedSpout reads the source from the position in its state, until the suite makes the file [ledger.EndFile].
type positionedSpout struct {
	topology.BaseSpout
	params
	out    *topology.SpoutCollector
	ledger *ledger.File

	// atBarrier is what next was at the latest barrier.
	next, atBarrier int64
	hasEnded        bool
	// repeatsOne is the flaw. The ledger is not told, so only the state can show it.
	repeatsOne bool
}

var (
	_ topology.CheckpointSpout = (*positionedSpout)(nil)
	_ topology.WatermarkSpout  = (*positionedSpout)(nil)
)

func (*positionedSpout) Outputs() []topology.Stream { return topology.Fields("number", "lane") }

func (s *positionedSpout) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) (err error) {
	if s.ledger, err = s.openLedger(); err != nil {
		return err
	}
	s.out, s.next = out, position.Get(ctx, "next")
	s.note(ledger.Opened, int64(s.Edition))
	s.note(ledger.Restored, s.next)
	s.repeatsOne = s.Flaw == "spout" && s.Edition > 0
	return nil
}

// note panics if it must, since the suite would draw false conclusions from a ledger with a gap.
func (s *positionedSpout) note(event ledger.Event, number int64) {
	if err := s.ledger.Append(ledger.Record{Event: event, Number: number, Attempt: number}); err != nil {
		panic(err)
	}
}

// announce writes a checkpoint's number to a file, by which the suite times its blows.
func (s *positionedSpout) announce(file string, checkpoint int64) {
	if err := os.WriteFile(filepath.Join(s.Dir, file), strconv.AppendInt(nil, checkpoint, 10), 0o600); err != nil {
		panic(err)
	}
}

func (s *positionedSpout) NextTuple(ctx context.Context) error {
	time.Sleep(pollInterval)
	if _, err := os.Stat(filepath.Join(s.Dir, ledger.EndFile)); err == nil {
		s.hasEnded = true
		return nil
	}
	if s.repeatsOne {
		s.repeatsOne = false
		s.emit(s.next - 1)
	}
	for end := s.pollEnd(s.next); s.next < end; s.next++ {
		s.note(ledger.Emitted, s.next)
		s.emit(s.next)
	}
	position.Set(ctx, "next", s.next)
	return nil
}

func (s *positionedSpout) emit(number int64) { s.out.Emit(number, number%tally.Accounts%lanes) }

func (s *positionedSpout) Watermark(context.Context) (watermark time.Time, idle bool) {
	if s.hasEnded {
		return eventTime(s.next + eventDelay), false
	}
	return eventTime(s.next), false
}

func (s *positionedSpout) BeforeCheckpoint(_ context.Context, checkpoint int64) error {
	s.atBarrier = s.next
	s.announce(ledger.BarrierFile, checkpoint)
	return nil
}

func (s *positionedSpout) AfterCommit(_ context.Context, checkpoint int64) {
	s.note(ledger.Committed, s.atBarrier)
	s.announce(ledger.CommitFile, checkpoint)
}

func (s *positionedSpout) Close(context.Context) error { return s.ledger.Close() }
