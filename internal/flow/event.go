package flow

import (
	"errors"
	"slices"
	"time"

	"github.com/galestream/gale/internal/value"
)

// A Kind says what an [Event] carries.
type Kind uint8

// Only KindData needs credit.
const (
	// KindData is a batch of tuples.
	KindData Kind = iota
	// KindWatermark says how far its sender's event time has got.
	KindWatermark
	// KindBarrier divides its sender's tuples into those before and those after a numbered checkpoint.
	KindBarrier
	// KindEnd says that its sender will send no more tuples.
	KindEnd
)

// An Event is one item of the ordered stream from one task to another.
type Event struct {
	Kind     Kind
	From, To int

	// Tuples, Data and Origin are a batch's: the number of its records, those records end to end, and who takes their
	// credit back.
	Tuples int
	Data   []byte
	Origin Creditor
	// IsDataOwn says that whoever takes the event may keep its Data, and need not copy it.
	IsDataOwn bool

	Watermark Watermark
	// Checkpoint is a barrier's number.
	Checkpoint int64

	// arrived is when a batch joined its receiver's queue.
	arrived time.Duration
}

// Merges reports whether an event of this kind takes the place of one of the same kind that is queued directly before
// it. That bounds the queues, although watermarks need no credit.
func (k Kind) Merges() bool { return k == KindWatermark }

// A Sink carries events to their task, in order. Send never blocks, and does not keep the event's Data.
type Sink interface{ Send(Event) }

// A Creditor carries credit back to a batch's sender. Grant never blocks.
type Creditor interface{ Grant(Credit) }

var errMalformedEvent = errors.New("malformed event")

// check makes sure that an event from another process is one that its receiver expects, and can walk.
func (l *Layout) check(e Event) error {
	source, bolt := l.ComponentOf(e.From), l.ComponentOf(e.To)
	if source == nil || !slices.Contains(source.Subscribers, bolt) {
		return errMalformedEvent
	}
	var isSound bool
	switch e.Kind {
	case KindData:
		isSound = e.Tuples > 0 && holdsRecords(e.Data, e.Tuples, source)
	case KindWatermark:
		_, isSound = bolt.watermarkPlaces[source]
	case KindBarrier, KindEnd:
		isSound = true
	}
	if !isSound {
		return errMalformedEvent
	}
	return nil
}

// holdsRecords reports whether data is exactly that many records, each with the values of one of source's streams.
func holdsRecords(data []byte, count int, source *Component) bool {
	r := record(data)
	for range count {
		if len(r) < recordHeaderSize || r.size() > len(r) || r.size() < headSize(r.trees()) {
			return false
		}
		if int(r.stream()) >= len(source.Streams) || value.Count(r.values()) != len(source.Streams[r.stream()].Fields) {
			return false
		}
		r = r[r.size():]
	}
	return len(r) == 0
}
