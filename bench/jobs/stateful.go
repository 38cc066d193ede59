package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

type stateParams struct {
	Meter string `help:"folder of the meter's files" required:"" type:"path"`
	Keys  int64  `help:"keys, which the tuples take in turn" required:""`
	Size  int    `help:"bytes of data beside each key's count, a multiple of 8"`
	Fill  int64  `help:"tuples to emit at full speed first, whatever the meter asks"`
	Tasks int    `help:"tasks of each bolt" default:"2"`
}

// A tally is a key's state. Its data is random, so that nothing could compress it, and ends with the number of its tuple.
type tally struct {
	Count int64
	Data  []byte
}

var (
	position = state.NewTable[int64]("position")
	tallies  = state.NewValue[tally]("tallies")
)

var stateFields = []string{"key", "number", "due"}

// stateful counts by key, in state. Both groupings are by key, so each key's tuples stay in order.
var stateful = topology.Define("stateful", func(b *topology.Builder, p stateParams) error {
	shared := shareMeter(p.Meter)
	b.Spout("numbers", func() topology.Spout { return &positionedSpout{stateParams: p, shared: shared} }).Keeps(position)
	b.BasicBolt("relay", topology.Func(forwardNumber, stateFields...)).Parallelism(p.Tasks).FieldsGrouping("numbers", "key")
	b.BasicBolt("count", func() topology.BasicBolt { return &tallier{stateParams: p, sink: sink{shared: shared}} }).
		Parallelism(p.Tasks).FieldsGrouping("relay", "key").Keeps(tallies)
	return nil
})

// timedPerSecond is about the most tuples that carry their due time, since timing one costs more than counting it.
const timedPerSecond = 10_000

// A positionedSpout is a pacedSpout whose position is in state, and is what the meter shows as emitted.
type positionedSpout struct {
	topology.BaseSpout
	stateParams
	shared sharedMeter

	out        *topology.SpoutCollector
	meter      *meter
	phase      *phase
	next, sent int64
}

var _ topology.CheckpointSpout = (*positionedSpout)(nil)

func (*positionedSpout) Outputs() []topology.Stream { return topology.Fields(stateFields...) }

func (s *positionedSpout) Open(ctx context.Context, _ *topology.Task, out *topology.SpoutCollector) (err error) {
	if s.meter, err = s.shared.Get(ctx); err != nil {
		return err
	}
	s.out, s.next = out, position.Get(ctx, "next")
	s.meter.emitted.n = s.next
	return nil
}

func (s *positionedSpout) NextTuple(context.Context) error {
	if current := s.meter.phase.Load(); current != s.phase {
		s.phase, s.sent = current, 0
	}
	switch rate := s.phase.rate; {
	case rate == 0 || s.next < s.Fill:
		s.emit(0)
	case rate > 0:
		due := s.phase.start + time.Duration(s.sent*int64(time.Second)/rate)
		if due > now() {
			return nil
		}
		var dueNanos int64 // by the wall clock, which the other workers share
		if s.sent%(1+rate/timedPerSecond) == 0 {
			dueNanos = started.Add(due).UnixNano()
		}
		s.emit(dueNanos)
		s.sent++
	}
	return nil
}

func (s *positionedSpout) emit(dueNanos int64) {
	s.out.Emit(s.next%s.Keys, s.next, dueNanos)
	s.next++
	s.meter.emitted.add()
}

func (s *positionedSpout) BeforeCheckpoint(ctx context.Context, _ int64) error {
	position.Set(ctx, "next", s.next)
	return nil
}

func (*positionedSpout) AfterCommit(context.Context, int64) {}

func forwardNumber(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	out.Emit(in.Int(0), in.Int(1), in.Int(2))
	return nil
}

// A tallier knows from each tuple's number what its key's state must be. In the meter's folder, it writes the file wrong
// if that is not so, and the times of each task's first and last tuple to first-INDEX and last-INDEX.
type tallier struct {
	sink
	stateParams
	meter     *meter
	index     int
	hasBegun  bool
	lastTimed time.Time
}

func (t *tallier) Prepare(ctx context.Context, task *topology.Task) (err error) {
	t.index = task.Index()
	t.meter, err = t.shared.Get(ctx)
	return errors.Join(err, t.sink.Prepare(ctx, task))
}

func (t *tallier) Execute(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	number, kept := in.Int(1), tallies.Edit(state.KeyOf(in))
	if !t.isRight(kept, number) {
		return t.write("wrong", fmt.Sprintf("tuple %d found a count of %d, and %d bytes", number, kept.Count, len(kept.Data)))
	}
	kept.Count++
	if t.Size > 0 {
		kept.Data = t.dataOf(number)
	}
	t.seen.add()
	if due := in.Int(2); due != 0 {
		t.lastTimed = time.Now()
		t.meter.arrived(time.Unix(0, due).Sub(started))
	}
	if t.hasBegun {
		return nil
	}
	t.hasBegun = true
	return t.write(fmt.Sprint("first-", t.index), time.Now().UnixNano())
}

func (t *tallier) isRight(kept *tally, number int64) bool {
	if kept.Count != number/t.Keys {
		return false
	}
	if kept.Count == 0 || t.Size == 0 {
		return len(kept.Data) == 0
	}
	return len(kept.Data) == t.Size && binary.LittleEndian.Uint64(kept.Data[t.Size-8:]) == uint64(number-t.Keys)
}

func (t *tallier) dataOf(number int64) []byte {
	data := make([]byte, 0, t.Size)
	for len(data) < t.Size-8 {
		data = binary.LittleEndian.AppendUint64(data, rand.Uint64())
	}
	return binary.LittleEndian.AppendUint64(data, uint64(number))
}

func (t *tallier) write(name string, content any) error {
	return os.WriteFile(filepath.Join(t.Meter, name), fmt.Appendln(nil, content), 0o600)
}

func (t *tallier) Cleanup(context.Context) error {
	if t.lastTimed.IsZero() {
		return nil
	}
	return t.write(fmt.Sprint("last-", t.index), t.lastTimed.UnixNano())
}
