package stream

import (
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/flow"
)

// An outlet is where an operator's records go on to those that read them.
type outlet[T any] struct {
	tally
	task    *task
	records *Stream[T]
	readers operator[T]
	// width is how many records [outlet.passAll] passes at a time.
	width int
	// passes counts its calls of the readers.
	passes uint
}

// A tally counts an operator's records.
type tally struct {
	stream flow.Collector
	// unpublished is not yet part of the task's statistics.
	unpublished int64
}

func (t *tally) publish() {
	if t.unpublished > 0 {
		t.stream.CountEmits(t.unpublished)
		t.unpublished = 0
	}
}

// newOutlet returns that of the operator which makes s.
func newOutlet[T any](t *task, s *Stream[T]) *outlet[T] {
	o := &outlet[T]{task: t, records: s, readers: openReaders[T](t, s.node), width: 1}
	o.stream = t.out.OnStream(s.node.name)
	t.tallies = append(t.tallies, &o.tally)
	return o
}

// output returns the function to which a head gives its records. Each gets the time of the task's record in hand.
func output[T any](t *task, s *Stream[T]) func(*T) { return newOutlet(t, s).passOne }

// openReaders returns an operator that calls all those which read a node.
func openReaders[T any](t *task, n *node) operator[T] {
	var readers []operator[T]
	for _, l := range n.consumers {
		readers = append(readers, t.open(l).(operator[T]))
	}
	switch len(readers) {
	case 0:
		return passNothing[T]
	case 1:
		return readers[0]
	}
	// Records take a fork one by one, so that they are still in order if the branches merge again.
	return func(records []T, times []int64) {
		for i := range records {
			for _, read := range readers {
				read(records[i:i+1], times[i:i+1])
			}
		}
	}
}

// pass gives up to maxWidth records to the readers. It returns once each has gone all the way, or been given up.
func (o *outlet[T]) pass(records []T, times []int64) {
	o.unpublished += int64(len(records))
	if o.stream.IsWatched() {
		for i := range records {
			o.stream.Show(o.records.sample(&records[i]))
		}
	}
	o.readers(records, times)
}

func (o *outlet[T]) passOne(record *T) { o.pass(alone(record), alone(&o.task.at)) }

// alone returns a slice that has just that item, and no copy of it.
func alone[T any](item *T) []T { return unsafe.Slice(item, 1) }

const (
	// maxWidth is the most records that an operator takes at a time. Their results should fit in the processor's first cache.
	maxWidth = 64
	// quickPass is the longest that the readers may take for those. Slower ones get one at a time, since their results may
	// be large, and should not wait for each other.
	quickPass = 200 * time.Microsecond
	// Once the width is enough, only one pass in timedPasses is timed, since the clock costs as much as several records.
	timedPasses = 16
)

// passAll is [outlet.pass] for any number of records.
func (o *outlet[T]) passAll(records []T, times []int64) {
	for len(records) > 0 {
		count := min(len(records), o.width)
		o.passes++
		mayWiden := o.width < min(len(records), maxWidth)
		if mayWiden || len(records) > 1 && o.passes%timedPasses == 0 {
			o.passTimed(records[:count], times[:count])
		} else {
			o.pass(records[:count], times[:count])
		}
		records, times = records[count:], times[count:]
	}
}

// passTimed also fits the width to the time that the readers take.
func (o *outlet[T]) passTimed(records []T, times []int64) {
	began := time.Now()
	o.pass(records, times)
	o.width = nextWidth(o.width, len(records), time.Since(began))
}

// nextWidth says how many records to pass at a time, after count of them took that long.
func nextWidth(width, count int, took time.Duration) int {
	if took > quickPass {
		return max(count/4, 1)
	}
	return min(max(width, 2*count), maxWidth)
}
