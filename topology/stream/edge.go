package stream

import (
	"fmt"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream/internal/pack"
)

// The tuples of a link are grouped by their first field.
const (
	keyField    = "key"
	recordField = "record"
)

var linkFields = []string{keyField, "event_millis", recordField}

// A sender emits a link's tuples.
type sender[T any] struct {
	task   *task
	stream flow.Collector
	codec  *pack.Codec[T]
}

func newSender[T any](t *task, l *link, codec *pack.Codec[T]) *sender[T] {
	return &sender[T]{t, t.out.OnStream(l.stream()), codec}
}

// send emits a record with its event time. The values so far are its key. After an error nothing has been sent.
func (s *sender[T]) send(values []byte, at int64, record *T) error {
	t := s.task
	hash := value.Hash(0, values)
	values, err := s.codec.Append(value.AppendInt(values, at), record, hash)
	if err == nil {
		err = s.stream.EmitEncoded(values, hash, t.id)
	}
	if err != nil {
		return topology.Permanent(err)
	}
	if cap(values) <= maxScratchBytes {
		t.encoded = values
	}
	t.id = nil
	return nil
}

const maxScratchBytes = 1 << 20

// laneLink returns a link to a head that has no key of its own, such as a sink.
//
// Its tuples are grouped by a number, the lane, and one lane's records stay in order. After a keyed operator the lane is
// the hash of that operator's key, so each key keeps its order. Elsewhere each sending task has one lane, unless it must
// deal its records over more tasks than its own component has.
func laneLink[T any](in *Stream[T], to *node) *link {
	in.needCodec(to)
	return &link{open: func(t *task, l *link) any {
		c, out, nextLane := t.caller(l.to), newSender(t, l, in.codec), lanesOf(t, l.to)
		return eachRecord(c, in, func(record *T, at int64) error {
			return out.send(value.AppendInt(t.encoded[:0], nextLane()), at, record)
		})
	}}
}

// lanesOf returns a function that gives the lane of each record that a task sends to a head.
func lanesOf(t *task, to *node) func() int64 {
	if t.component.hasLanes {
		return func() int64 { return t.lane }
	}
	lanes := laneOfEachTask(len(t.public.TasksOf(to.name)))
	place := t.public.Index() % len(lanes)
	if to.keepsOrder || len(lanes) <= len(t.public.TasksOf(t.public.Component())) {
		return func() int64 { return lanes[place] }
	}
	return func() int64 {
		place = (place + 1) % len(lanes)
		return lanes[place]
	}
}

// laneOfEachTask returns, for each of that many tasks, a number that a fields grouping sends there.
func laneOfEachTask(tasks int) []int64 {
	lanes := make([]int64, tasks)
	for lane, found := int64(1), 0; found < tasks; lane++ {
		owner := keyspace.Owner(value.HashInt(lane), tasks)
		if lanes[owner] == 0 {
			lanes[owner] = lane
			found++
		}
	}
	return lanes
}

// An arrival is a link's tuple, taken apart. It refers to the tuple.
type arrival struct {
	key, record value.Value
	at          int64
}

func (a *arrival) read(in *flow.Tuple) {
	values := in.Values()
	at := values.Next()
	keySize := len(values) - len(at)
	a.key, a.at, a.record = values[:keySize:keySize], at.Int(), at.Next()
}

// hash returns that of the key. The sender's serves, unless the tuple has been stored to await a retry.
func (a *arrival) hash() uint64 {
	if a.record.Kind() != value.Packed {
		return value.Hash(0, a.key)
	}
	_, hash := a.record.Record()
	return hash
}

// decode reads an arrival's record. It can fail only for one that earlier code has stored.
func decode[T any](codec *pack.Codec[T], a *arrival, record *T) error {
	if err := codec.Decode(a.record, record); err != nil {
		return topology.Permanent(fmt.Errorf("a record that awaited a retry no longer fits its type: %w", err))
	}
	return nil
}

// relayed returns a handler that gives the records of a [laneLink] to next.
func relayed[T any](t *task, codec *pack.Codec[T], next func(*T)) handler {
	record := new(T)
	return handler{execute: func(in *flow.Tuple) error {
		var a arrival
		a.read(in)
		if err := decode(codec, &a, record); err != nil {
			return err
		}
		t.at, t.lane = a.at, a.key.Int()
		next(record)
		return nil
	}}
}

// newHop returns a head that passes records like those of s to its consumers.
func newHop[T any](s *Stream[T], name string) *node {
	n := s.node.pipeline.add(name, s.node.place)
	n.role, n.timing = hopRole, s.node.timing
	n.newHop, n.newLink = s.node.newHop, s.node.newLink
	n.runAsBolt(nil, func(t *task) handler {
		readers := openReaders[T](t, n)
		return relayed(t, s.codec, func(record *T) { readers(alone(record), alone(&t.at)) })
	})
	return n
}
