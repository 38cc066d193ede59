package galetest

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
)

// Capture replaces the sinks of typed streams with ones that keep their rows for the test: see [Written].
func (s Setup) Capture(sinks ...string) Setup {
	s.captured = slices.Concat(s.captured, sinks)
	return s
}

// Send has a typed source emit records: see [Setup.Feed]. Only the source is replaced, so the operators after it run as
// they are, Timed too. A table's source takes values of type stream.Change.
func Send[T any](r *Run, source string, records ...T) {
	r.t.Helper()
	port, isTyped := r.ports.Sources[source]
	if !isTyped || r.feeders[source] == nil {
		r.t.Fatalf("the test cannot send for %q: give the id of a stream's source to the setup's Feed", source)
	}
	if sent := reflect.TypeFor[T](); sent != port.Type {
		r.t.Fatalf("got records of type %v, but those of %q are of type %v", sent, source, port.Type)
	}
	r.keepSeeds()
	for _, record := range records {
		r.feeders[source].push(source, []any{record})
	}
	r.local.SetActive(true)
	r.settle()
}

// Records returns all that an operator of a typed stream has made so far, by its id or its name. Each task's records are in
// order. It includes what a crash has undone, and [Written] does not.
func Records[T any](r *Run, operator string) (records []T) {
	r.t.Helper()
	codec, err := schema.For[T]()
	if err != nil {
		r.t.Fatal(err)
	}
	isFound := false
	for _, c := range r.graph.Components {
		if c.Stream(operator) == nil {
			continue
		}
		isFound = true
		for _, tuple := range r.Tuples(c.ID, operator) {
			var record T
			stored := value.Unpacked((*flow.Tuple)(tuple).Values())
			if stored.Kind() != value.Object {
				r.t.Fatalf("%q of %q is no operator, or its records have a function, a channel or an interface", operator, c.ID)
			}
			if err := codec.Decode(stored.Payload(), &record); err != nil {
				r.t.Fatalf("a record of %q: %v", operator, err)
			}
			records = append(records, record)
		}
	}
	if !isFound {
		r.t.Fatalf("there is no operator %q that makes records: give it an id, or name it with Named", operator)
	}
	return records
}

// Written takes a checkpoint, and returns the rows that a captured sink has been given: each one once, whatever has crashed.
// See [Setup.Capture].
func Written[T any](r *Run, sink string) (rows []T) {
	r.t.Helper()
	if !slices.Contains(r.setup.captured, sink) {
		r.t.Fatalf("the test cannot read %q: give the id of a stream's sink to the setup's Capture", sink)
	}
	if asked, actual := reflect.TypeFor[T](), r.ports.Sinks[sink].Type; asked != actual {
		r.t.Fatalf("asked for rows of type %v, but those of %q are of type %v", asked, sink, actual)
	}
	r.Checkpoint()
	for _, row := range read(r.record, func() []any { return r.captures[sink].rows }) {
		rows = append(rows, row.(T))
	}
	return rows
}

// A capture is the store of a captured sink. It is under the record's lock.
type capture struct {
	rows []any
	// numbers has each writer's last batch.
	numbers map[string]int64
}

// usePorts puts the test's feeders and captures into a plan's typed sources and sinks.
func (r *Run) usePorts(plan *program.Plan, s Setup) error {
	for _, id := range s.fed {
		if port, isTyped := plan.Ports.Sources[id]; isTyped {
			plan.Factories[id] = port.Replace(standIn{r.feeders[id]})
		}
	}
	for _, id := range s.captured {
		port, isTyped := plan.Ports.Sinks[id]
		if !isTyped {
			return fmt.Errorf("no stream has a sink %q to capture: the ids are %q", id, slices.Sorted(maps.Keys(plan.Ports.Sinks)))
		}
		if r.captures[id] == nil {
			r.captures[id] = &capture{numbers: map[string]int64{}}
		}
		store := r.captures[id]
		plan.Factories[id] = port.Replace(func(writer string, number int64, rows []any) {
			r.record.change(func() {
				if number > store.numbers[writer] {
					store.rows, store.numbers[writer] = append(store.rows, rows...), number
				}
			})
		})
	}
	return nil
}

// A standIn is a feeder as a typed source reads it.
type standIn struct{ *feeder }

func (s standIn) Rewind(ctx context.Context) { _ = s.Open(ctx, nil, nil) } // it cannot fail

func (s standIn) Next(ctx context.Context) (record any, ok bool) {
	id, next, ok := s.pop()
	if !ok {
		return nil, false
	}
	positions.Set(ctx, positionEntry, id+1)
	return next.values[0], true
}
