package sql

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

// Table returns the source of a look-up table that holds a query's rows, each under the key that keyOf gives it.
// V needs a column of the result for each of its fields. Any args are the query's parameters.
//
// The query is run before the first look-up, also after a restart, and then again whenever refresh has passed since it
// finished. Rows that it no longer returns are deleted. With a refresh of 0 it is run only at each start.
func Table[K comparable, V any](database Database, query string, keyOf func(V) K, refresh time.Duration, args ...any) func() stream.TableSource[K, V] {
	d, databaseErr := database.dialect()
	fields, fieldsErr := fieldsOf(reflect.TypeFor[V](), scannerType)
	mistake := errors.Join(databaseErr, fieldsErr)
	if strings.TrimSpace(query) == "" || keyOf == nil || refresh < 0 {
		mistake = errors.Join(mistake, errors.New("a table needs a query, a function that gives each row's key, and a refresh that is not negative"))
	}
	return func() stream.TableSource[K, V] {
		return &tableSource[K, V]{
			reader: reader[V]{link: link{database: database, dialect: d}, query: query, args: args, fields: fields},
			keyOf:  keyOf, refresh: refresh, mistake: mistake,
		}
	}
}

// readings has the Version of the latest reading that was begun. It must outlive a
// restart, or a later reading would not delete an earlier one's rows.
var readings = state.NewTable[int64]("sql-readings")

const (
	latestReading = "latest"
	// rowsAtOnce is how many rows one call of Next emits at most.
	rowsAtOnce = 256
	// After a failure the query is run again in firstPause, and then in twice as long each time, up to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 15 * time.Second
)

type tableSource[K comparable, V any] struct {
	topology.BaseSpout
	reader  reader[V]
	keyOf   func(V) K
	refresh time.Duration
	mistake error

	out stream.Output[stream.Change[K, V]]
	// Only the first task reads.
	isReader, isLoaded bool
	version            int64
	// reading is nil between readings, when the next one waits until due.
	reading *reading[V]
	due     time.Time
	pause   time.Duration
}

func (s *tableSource[K, V]) Check(topology.Node, map[string]topology.Node) []string {
	if s.mistake == nil {
		return nil
	}
	return []string{"has a query that cannot work: " + s.mistake.Error()}
}

func (s *tableSource[K, V]) Keeps() []topology.State { return []topology.State{readings} }

func (s *tableSource[K, V]) Open(_ context.Context, task *topology.Task, out stream.Output[stream.Change[K, V]]) error {
	s.out, s.isReader = out, task.Index() == 0
	return s.mistake
}

func (s *tableSource[K, V]) IsLoading() bool { return s.isReader && !s.isLoaded }

func (s *tableSource[K, V]) Next(ctx context.Context) error {
	if !s.isReader || s.isLoaded && s.refresh == 0 {
		return topology.ErrEnd
	}
	if s.reading == nil {
		if time.Now().Before(s.due) {
			return nil
		}
		// The clock keeps versions rising for a source that has lost its state by being renamed, while its table has not.
		s.version = max(readings.Get(ctx, latestReading)+1, time.Now().UnixMilli())
		readings.Set(ctx, latestReading, s.version)
		s.reading = s.reader.start(ctx)
	}
	for range rowsAtOnce {
		select {
		case found, isOpen := <-s.reading.rows:
			if !isOpen {
				return s.finish(s.reading.err)
			}
			err := s.emit(found)
			if err != nil {
				return s.finish(err) // the row can be mended only in the database, so the query must be run again
			}
		default:
			return nil
		}
	}
	return nil
}

func (s *tableSource[K, V]) emit(found result[V]) error {
	if found.bad != nil {
		return s.out.Reject(*found.bad)
	}
	s.out.Emit(stream.Change[K, V]{Key: s.keyOf(found.value), Value: found.value, Version: s.version})
	return nil
}

// finish ends a reading. Only one that has seen every row may delete the others.
func (s *tableSource[K, V]) finish(failure error) error {
	s.reading.stop()
	s.reading = nil
	if failure != nil {
		s.pause = min(max(2*s.pause, firstPause), longestPause)
		s.due = time.Now().Add(s.pause)
		return fmt.Errorf("running the query %.100q: %w", s.reader.query, failure)
	}
	s.out.Emit(stream.Change[K, V]{Version: s.version, Sweep: true})
	s.isLoaded, s.pause, s.due = true, 0, time.Now().Add(s.refresh)
	return nil
}

func (s *tableSource[K, V]) Close(context.Context) error {
	if s.reading != nil {
		s.reading.stop()
	}
	return s.reader.link.close()
}
