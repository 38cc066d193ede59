package stream

import (
	"runtime/pprof"

	"github.com/galestream/gale/internal/flow"
)

// An outlet is where an operator's records go on to those that read them.
type outlet[T any] struct {
	tally
	task *task
	// next calls the readers. While somebody watches, it is a slower function, so that nobody else pays for looking.
	next func(*T)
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
	stream := t.out.OnStream(s.node.name)
	o := openReaders(t, s.node, func(record *T) {
		if stream.IsWatched() {
			stream.Show(s.sample(record))
		}
	})
	o.stream = stream
	t.tallies = append(t.tallies, &o.tally)
	return o
}

// output returns the function to which a head gives its records.
func output[T any](t *task, s *Stream[T]) func(*T) { return newOutlet(t, s).passGuarded }

// openReaders returns an outlet whose count nobody publishes. Show is given each record while the task is watched.
func openReaders[T any](t *task, n *node, show func(*T)) *outlet[T] {
	var readers []func(*T)
	var callers []*caller
	for _, l := range n.consumers {
		readers, callers = append(readers, t.open(l).(func(*T))), append(callers, t.caller(l.to))
	}
	plain := func(record *T) {
		for _, read := range readers {
			guard(t, read, record)
		}
	}
	if len(readers) == 1 {
		plain = readers[0]
	}
	own := t.caller(n)
	watched := func(record *T) {
		show(record)
		for i, read := range readers {
			pprof.SetGoroutineLabels(callers[i].labels)
			guard(t, read, record)
		}
		pprof.SetGoroutineLabels(own.labels)
	}

	o := &outlet[T]{task: t, next: plain}
	t.switches = append(t.switches, func(isWatched bool) {
		o.next = plain
		if isWatched {
			o.next = watched
		}
	})
	return o
}

// pass must be the last thing that a fused operator does with a record, since a panic further on skips the rest.
func (o *outlet[T]) pass(record *T) {
	o.unpublished++
	o.next(record)
}

// passGuarded is for a caller that has more to do. It returns once the record has gone all the way, or been given up.
func (o *outlet[T]) passGuarded(record *T) {
	defer o.task.rescue()
	o.unpublished++
	o.next(record)
}

// passAll is [outlet.passGuarded] for several records, at the cost of one guard.
func (o *outlet[T]) passAll(records []T) {
	for begun := 0; begun < len(records); {
		o.passUntilPanic(records, &begun)
	}
}

func (o *outlet[T]) passUntilPanic(records []T, begun *int) {
	defer o.task.rescue()
	for i := *begun; i < len(records); i++ {
		*begun = i + 1
		o.pass(&records[i])
	}
}
