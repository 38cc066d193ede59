package sql

import (
	"context"
	"fmt"
	"math"
)

// markerTable has each writer's last batch. It is in the schema of the table that is written.
const markerTable = "gale_batches"

// A marker records in a transaction that it stores a batch.
type marker struct{ *plan }

// openMarker creates the marker table only if it is missing, so that a user who may not create tables can be given one.
func openMarker(ctx context.Context, s *session, d *dialect, schema string) (marker, error) {
	name := tableName{schema, markerTable}
	found, err := d.describe(ctx, s, name)
	if err == nil && found == nil {
		create := "CREATE TABLE IF NOT EXISTS " + name.quoted(d.quoteMark) + " " + d.markerColumns
		createErr := s.run(ctx, create) // it may fail just because another writer is doing the same
		found, err = d.describe(ctx, s, name)
		if err == nil && found == nil {
			return marker{}, fmt.Errorf("the sink records its batches in a table that it could not create: %w. "+
				"Run %s, and grant the user SELECT, INSERT and UPDATE on it", createErr, create)
		}
	}
	if err != nil {
		return marker{}, err
	}
	p, err := newPlan(d, name, found, []field{{column: "writer"}, {column: "batch"}}, []string{"writer"})
	if err != nil {
		return marker{}, fmt.Errorf("the table %s is not as Gale makes it: %w", markerTable, err)
	}
	p.tail = d.onConflict(found, []string{d.quote("writer")}, nil)
	return marker{p}, nil
}

// claim reports whether the batch is still to be stored. It locks the writer's row until the transaction ends, so of two
// that write one batch at the same time, the second waits, and then finds it stored.
func (m marker) claim(ctx context.Context, s *session, writer string, number int64) (bool, error) {
	insert, args := m.statement([]row{{values: []any{writer, int64(math.MinInt64)}}})
	_, err := s.exec(ctx, insert, args...)
	if err != nil {
		return false, err
	}
	parameter := m.dialect.placeholder
	update := fmt.Sprintf("UPDATE %s SET batch = %s WHERE writer = %s AND batch < %s",
		m.name.quoted(m.dialect.quoteMark), parameter(1), parameter(2), parameter(3))
	result, err := s.exec(ctx, update, number, writer, number)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}
