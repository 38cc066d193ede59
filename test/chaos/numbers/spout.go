package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/topology"
)

const (
	pollInterval = 25 * time.Millisecond
	// pollLimit is the most that one poll takes from a backlog, in the time that it took to appear.
	pollLimit = 20 * pollInterval
)

// pollEnd is where a poll that starts at next stops.
func (p params) pollEnd(next int64) int64 {
	limit := next + 1 + int64(pollLimit.Seconds()*float64(p.Source.Rate))
	return min(limit, int64(p.Source.Length(time.Now())))
}

// A spout reads the source as one reads Kafka. It stores the lowest number that is not acked, starts there, and emits
// again whatever fails.
type spout struct {
	topology.BaseSpout
	params
	out          *topology.SpoutCollector
	ledger       *ledger.File
	positionFile *os.File

	stored, position, next int64
	// done has the acked numbers above the position.
	done map[int64]bool
}

type attempt struct{ number, id int64 }

func (*spout) Outputs() []topology.Stream { return topology.Fields(messageFields...) }

func (s *spout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) (err error) {
	if s.ledger, err = s.openLedger(); err != nil {
		return err
	}
	if s.positionFile, err = os.OpenFile(filepath.Join(s.Dir, "position"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if err := binary.Read(s.positionFile, binary.LittleEndian, &s.stored); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s.out, s.position, s.next, s.done = out, s.stored, s.stored, map[int64]bool{}
	s.note(ledger.Opened, attempt{number: int64(s.Edition)})
	return nil
}

// note panics if it must, since the suite would draw false conclusions from a ledger with a gap.
func (s *spout) note(event ledger.Event, a attempt) {
	if err := s.ledger.Append(ledger.Record{Event: event, Number: a.number, Attempt: a.id}); err != nil {
		panic(err)
	}
}

func (s *spout) NextTuple(context.Context) error {
	time.Sleep(pollInterval)
	for end := s.pollEnd(s.next); s.next < end; s.next++ {
		s.emit(s.next)
	}
	return s.store()
}

func (s *spout) emit(number int64) {
	a := attempt{number, rand.Int64()}
	s.note(ledger.Emitted, a)
	s.out.EmitTracked(a, a.number, a.id)
}

func (s *spout) Ack(_ context.Context, id any) {
	s.note(ledger.Acked, id.(attempt))
	s.finish(id.(attempt).number)
}

func (s *spout) Fail(_ context.Context, id any, cause error) {
	a, event := id.(attempt), ledger.Failed
	if errors.Is(cause, topology.ErrTimeout) {
		event = ledger.TimedOut
	}
	s.note(event, a)
	if s.Flaw == "spout" && s.Edition > 0 {
		s.finish(a.number)
	} else {
		s.emit(a.number)
	}
}

func (s *spout) finish(number int64) {
	for s.done[number] = true; s.done[s.position]; s.position++ {
		delete(s.done, s.position)
	}
}

// store needs no lock against a second copy of the spout: either's position is below all that is not acked.
func (s *spout) store() error {
	if s.position == s.stored {
		return nil
	}
	s.stored = s.position
	s.note(ledger.Stored, attempt{number: s.stored})
	return binary.Write(io.NewOffsetWriter(s.positionFile, 0), binary.LittleEndian, s.stored)
}

func (s *spout) Close(context.Context) error {
	return errors.Join(s.store(), s.positionFile.Close(), s.ledger.Close())
}
