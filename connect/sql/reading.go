package sql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/galestream/gale/topology/stream"
)

// stallTimeout ends a reading in which no row has moved for so long. The server may have vanished, or the topology may be
// paused, and should not hold the query's locks meanwhile.
const stallTimeout = 10 * time.Minute

// A reader runs a query, one reading at a time.
type reader[V any] struct {
	link   link
	query  string
	args   []any
	fields []field
}

// A reading is one run of a query. It has a goroutine of its own, so that a slow query holds up no checkpoint.
type reading[V any] struct {
	// rows is closed at the end, after err has been set.
	rows   chan result[V]
	err    error
	cancel context.CancelCauseFunc
}

// A result is a row's value, unless the row is bad.
type result[V any] struct {
	value V
	bad   *stream.BadRecord
}

// start begins a reading, which the caller must stop.
func (r *reader[V]) start(ctx context.Context) *reading[V] {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	current := &reading[V]{rows: make(chan result[V], 16*rowsAtOnce), cancel: cancel}
	go func() {
		defer close(current.rows)
		watchdog := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("no row has moved for %v", stallTimeout)) })
		defer watchdog.Stop()
		err := r.read(ctx, func(found result[V]) {
			select {
			case current.rows <- found:
				watchdog.Reset(stallTimeout)
			case <-ctx.Done():
			}
		})
		current.err = cmp.Or(context.Cause(ctx), err)
	}()
	return current
}

// stop returns when the reading's goroutine has no more to do.
func (r *reading[V]) stop() {
	r.cancel(nil)
	for range r.rows {
	}
}

func (r *reader[V]) read(ctx context.Context, deliver func(result[V])) error {
	session, err := r.link.connect(ctx)
	if err != nil {
		return err
	}
	defer session.discard() // the next reading is far off, and should not trust what was prepared for this one
	err = session.run(ctx, r.link.dialect.setUpReading...)
	if err != nil {
		return err
	}
	rows, err := session.conn.QueryContext(ctx, r.query, r.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	scanner, err := newScanner(r.fields, columns, r.link.dialect)
	if err != nil {
		return err
	}
	for number := 1; rows.Next(); number++ {
		var found result[V]
		cause := scanner.scan(rows, reflect.ValueOf(&found.value).Elem())
		if cause != nil {
			found.bad, err = describeBadRow(rows, number, cause)
		}
		if err != nil {
			return err
		}
		deliver(found)
	}
	return rows.Err()
}

func describeBadRow(rows *sql.Rows, number int, cause error) (*stream.BadRecord, error) {
	cells, err := scanText(rows)
	if strings.Contains(cause.Error(), "converting NULL") {
		cause = fmt.Errorf("%w: make the field a pointer, or use COALESCE in the query", cause)
	}
	return &stream.BadRecord{Place: fmt.Sprintf("row %d of the query", number), Raw: fmt.Appendf(nil, "%q", cells), Cause: cause}, err
}
