package flow

import (
	"fmt"
	"time"
	"weak"

	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/value"
)

// A Delivery is a batch as its bolt sees it. A tuple can be held for ever, unless its batch goes to [Input.Recycle].
type Delivery struct {
	Tuples []Tuple
	data   []byte
	source *Component
	from   int
	// timer is set for the batch of one tuple that stands for it.
	timer *Timer

	// owner is the task that was given the batch. It is nil for a tuple that is only shown, and for a tick.
	owner  *Task
	origin Creditor
	// arrived is when the batch joined the owner's queue, and opened when it was taken from there.
	arrived, opened time.Duration

	// These are under the owner's mu. counts are the owner's, by the source's streams.
	counts []inputCounts
	// key finds the batch in the owner's ledger, if isRemembered. Then pending counts its tracked tuples that are not settled.
	key          weak.Pointer[Delivery]
	pending      int32
	isRemembered bool
	// charge takes the place of key in a checkpointed topology.
	charge *charge
	// wasExtended says that the bolt has reset the timeout of one of the tuples.
	wasExtended bool
	hasFailure  bool

	// holds counts the tuples that the owner's [Holder] has, under that one's mu.
	holds int32
	// copies are the tuples that have replaced some of these, by offset. It is written under both those locks.
	copies map[uint32]*Tuple
}

// A Tuple is one record of a [Delivery]. It repeats what the engine needs of the record in the usual case.
type Tuple struct {
	delivery *Delivery
	// root is that of the tuple's only tree. It is 0 if the tuple is in none, or in several.
	root track.Root
	// edges is the XOR of the edges of the tuples that were anchored to this one, and with a root, of its own.
	edges  uint64
	offset uint32
	stream uint16
	state  tupleState
	// isJoined says that the tuple is in several trees.
	isJoined bool
}

type tupleState uint8

const (
	unsettled tupleState = iota
	acked
	failed
	// replaced is the state of a tuple whose copy has taken over: see [Holder.Hold].
	replaced
)

// newDelivery makes a batch of one record.
func newDelivery(source *Component, from int, only record) *Delivery {
	return indexDelivery(source, from, make([]Tuple, 1), only)
}

// indexDelivery is given a zero tuple for each record.
func indexDelivery(source *Component, from int, tuples []Tuple, data []byte) *Delivery {
	d := &Delivery{Tuples: tuples, data: data, source: source, from: from}
	var tracked int32
	offset, all := 0, d.Tuples
	for i := range all {
		t := &all[i]
		header := record(data[offset : offset+recordHeaderSize : offset+recordHeaderSize])
		t.delivery, t.offset, t.stream = d, uint32(offset), header.stream()
		if trees := header.trees(); trees == 1 {
			own := record(data[offset : offset+headSize(1) : offset+headSize(1)]).membership(0)
			t.root, t.edges = own.Root, own.Edges
			tracked++
		} else if trees > 1 {
			t.isJoined = true
			tracked++
		}
		offset += header.size()
	}
	d.pending = tracked
	return d
}

// loneDelivery makes a batch of one untracked tuple, which no task owns.
func loneDelivery(source *Component, from int, stream uint16, values []byte) *Delivery {
	return newDelivery(source, from, untrackedRecord(stream, values))
}

// system is the source of ticks, with Storm's names.
var system = &Component{ID: "__system", Streams: []*Stream{{Stream: graph.Stream{ID: "__tick", Fields: []string{"rate_secs"}}}}}

// NewTick makes a batch of one tick tuple.
func NewTick(interval time.Duration) []Tuple {
	var seconds any = interval.Seconds()
	if interval%time.Second == 0 {
		seconds = int64(interval / time.Second)
	}
	values, _ := value.Append(nil, seconds)
	return loneDelivery(system, -1, 0, values).Tuples
}

func (t *Tuple) record() record { return t.delivery.data[t.offset:] }

// Tracked reports whether t is in any tree.
func (t *Tuple) Tracked() bool { return t.root != 0 || t.isJoined }

// isPending reports whether a tree is waiting for t to be acked. The caller holds its owner's mu.
func (t *Tuple) isPending() bool { return t.state == unsettled && t.Tracked() }

// Failed reports whether t has been failed, by its bolt or by a bad emit. Only the goroutine that emits from t may ask.
func (t *Tuple) Failed() bool { return t.state == failed }

// Size returns the bytes of credit that t takes.
func (t *Tuple) Size() int { return t.record().size() }

// IsTick reports whether t came from [NewTick].
func (t *Tuple) IsTick() bool { return t.delivery.source == system }

// Source returns the component and the task that emitted t.
func (t *Tuple) Source() (component string, task int) { return t.delivery.source.ID, t.delivery.from }

// Stream returns the stream that t was emitted on.
func (t *Tuple) Stream() *Stream { return t.delivery.source.Streams[t.stream] }

// Values returns all of t's values.
func (t *Tuple) Values() value.Value { return t.record().values() }

// Value returns value i. It panics if there is none.
func (t *Tuple) Value(i int) value.Value {
	if fields := t.Stream().Fields; i < 0 || i >= len(fields) {
		panic(fmt.Sprintf("%s has no value %d: its fields are %q", t.Describe(), i, fields))
	}
	return t.Values().At(i)
}

// Typed returns value i. It panics if there is none, or it is of another kind.
func (t *Tuple) Typed(i int, kind value.Kind) value.Value {
	v := t.Value(i)
	if v.Kind() != kind {
		panic(fmt.Sprintf("field %q of %s holds %s, but was read as %s", t.Stream().Fields[i], t.Describe(), v.Kind(), kind))
	}
	return v
}

// Payload returns the bytes of [Tuple.Typed], which alias the batch. It stays a call, so that its callers are inlined.
//
//go:noinline
func (t *Tuple) Payload(i int, kind value.Kind) []byte {
	data, offset := t.delivery.data, int(t.offset)
	header := record(data[offset : offset+recordHeaderSize : offset+recordHeaderSize])
	if payload, ok := value.Find(data[:offset+header.size()], offset+headSize(header.trees()), i, kind); ok {
		return payload
	}
	return t.Typed(i, kind).Payload() // which says what is wrong
}

// Describe says where t came from, for messages.
func (t *Tuple) Describe() string {
	return fmt.Sprintf("a tuple on stream %q of %q", t.Stream().ID, t.delivery.source.ID)
}
