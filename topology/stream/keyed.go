package stream

import (
	"errors"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream/internal/pack"
)

// A Keyed is a stream whose records have keys. An operator that reads it has state for each key, and gets all of a key's
// records in one task, in the order in which each task before it sent them.
type Keyed[K comparable, T any] struct {
	stream *Stream[T]
	keyOf  func(T) K
	// keys is nil if K cannot be a key, and then the topology is refused.
	keys *pack.KeyCodec[K]
}

// KeyBy gives each record a key: a string, an integer, a boolean or a time, or a struct or an array of those. For one key
// for the whole stream, return struct{}{}.
func KeyBy[K comparable, T any](in *Stream[T], keyOf func(T) K) *Keyed[K, T] {
	keys, err := pack.ForKey[K]()
	call := &node{pipeline: in.node.pipeline, name: "KeyBy", place: callSite()}
	if err != nil {
		call.problem("has a bad key: %v", err)
	}
	call.needFunction(keyOf == nil)
	return &Keyed[K, T]{in, keyOf, keys}
}

// head adds an operator that keeps state for k's keys.
func (k *Keyed[K, T]) head(id, place string) *node {
	n := k.stream.node.pipeline.add(id, place)
	n.role, n.timing = keyedRole, k.stream.node.timing
	if k.keys != nil {
		n.keyType = k.keys.Type()
	}
	return n
}

// feed sends k's records to a head, on one of its sides.
func (k *Keyed[K, T]) feed(n *node, side string) *link {
	in := k.stream
	in.needCodec(n)
	l := &link{side: side, open: func(t *task, l *link) any {
		c, out, key := t.caller(n), newSender(t, l, in.codec), new(K)
		return eachRecord(c, in, func(record *T, at int64) error {
			*key = k.keyOf(*record)
			return out.send(k.keys.Append(t.encoded[:0], key), at, record)
		})
	}}
	n.read(in.node, l)
	return l
}

// A keyedTask is the part of a task that a keyed head needs.
type keyedTask[K comparable] struct {
	*task
	node  *node
	state *keyed.Task
	keys  *pack.KeyCodec[K]
	// key is that of the tuple or the timer in hand.
	key keyed.Key
	// heard is the task's watermark, in Unix milliseconds. The timers up to it have rung.
	heard int64
	late  *topology.Counter
	// arrival and keyBytes are scratch space.
	arrival  arrival
	keyBytes []byte
}

func newKeyedTask[K comparable](t *task, keys *pack.KeyCodec[K]) *keyedTask[K] {
	return &keyedTask[K]{task: t, node: t.component.head, state: windowing.TaskOf(t.ctx), keys: keys, heard: noTime}
}

// take makes a link's tuple the one in hand, and reads its record.
func take[K comparable, T any](k *keyedTask[K], in *flow.Tuple, codec *pack.Codec[T], record *T) error {
	a := &k.arrival
	a.read(in)
	key := a.key
	if !k.keys.IsOwnStateKey() {
		k.keyBytes = value.AppendKey(k.keyBytes[:0], key)
		key = k.keyBytes
	}
	k.key = keyed.NewKey(k.state, a.hash(), key)
	k.at, k.lane = a.at, int64(k.key.Hash)
	return decode(codec, a, record)
}

// takeTimer makes a timer's key the one in hand.
func (k *keyedTask[K]) takeTimer(timer *flow.Timer) {
	k.key = keyed.NewKey(k.state, timer.Hash, timer.Key)
	k.at, k.lane = timer.At.UnixMilli(), int64(timer.Hash)
}

func (k *keyedTask[K]) hear(watermark time.Time) time.Time {
	k.heard = max(k.heard, watermark.UnixMilli())
	return watermark
}

// lateMetric is the name that package window uses too.
const lateMetric = "window.late"

var errLate = errors.New("it is late: the watermark has passed it")

func (k *keyedTask[K]) countLate(records int64) {
	if k.late == nil {
		k.late = k.public.Counter(lateMetric)
	}
	k.late.Add(records)
}

// dropLate counts a late record of in, and sends it on if the stream's Timed says so.
func dropLate[K comparable, T any](k *keyedTask[K], in *Stream[T], record *T) error {
	k.countLate(1)
	if k.node.lateTo == "" {
		return nil
	}
	return k.catchers[k.node.lateTo](newFailure(k.node.name, k.node.place, in.show(record), errLate))
}

// needStorable refuses the topology if state cannot hold a T.
func needStorable[T any](n *node) {
	if _, err := schema.For[T](); err != nil {
		n.problem("cannot keep its state: %v", err)
	}
}

// needMillis refuses a negative duration, and one that was likely written without its unit.
func (n *node) needMillis(what string, d time.Duration) {
	if d < 0 || d%time.Millisecond != 0 {
		n.problem("has %s of %v, which must be whole milliseconds and not negative: write a unit, as in 5*time.Second", what, d)
	}
}
