package sql

import (
	"context"
	"fmt"
	"iter"
	"reflect"
	"slices"
)

// The savepoints of a search.
const (
	beforeRows      = "gale_rows"
	beforeStatement = "gale_statement"
)

// searchWidth is into how many parts a search splits a statement that fails. With 8, one bad row among 1,000 costs about
// 25 statements, and 1,000 bad rows cost under 1,600.
const searchWidth = 8

// A delivery writes the rows of one batch, inside a transaction that its owner begins and ends.
type delivery struct {
	session *session
	plan    *plan
	// records yields addressable structs, with their indexes in the batch.
	records iter.Seq2[int, reflect.Value]
	refused map[int]refusal
}

type refusal struct {
	row   row
	cause error
}

func (d *delivery) refuse(r row, cause error) { d.refused[r.index] = refusal{r, cause} }

func (d *delivery) isRefused(index int) bool {
	_, isRefused := d.refused[index]
	return isRefused
}

// encoded yields the rows that have not been refused, and refuses those that cannot be encoded.
func (d *delivery) encoded() iter.Seq[row] {
	return func(yield func(row) bool) {
		for index, record := range d.records {
			if d.isRefused(index) {
				continue
			}
			r, err := d.plan.encode(index, record)
			if err != nil {
				d.refuse(r, err)
			} else if !yield(r) {
				return
			}
		}
	}
}

func (d *delivery) write(ctx context.Context, rows []row) error {
	statement, args := d.plan.statement(rows)
	isUsualSize := len(rows) == 1 || len(rows) == d.plan.maxRows()
	if d.plan.dialect.keepsStatements && !isUsualSize {
		return d.session.execOnce(ctx, statement, args...)
	}
	_, err := d.session.exec(ctx, statement, args...)
	return err
}

// writeAll is the quick way. It stops at the first sign of a bad row.
func (d *delivery) writeAll(ctx context.Context) error {
	for chunk := range d.plan.chunks(d.encoded()) {
		if len(d.refused) > 0 {
			return nil
		}
		err := d.write(ctx, chunk)
		if err != nil {
			return err
		}
	}
	return nil
}

// search is the careful way. It writes every row that the database takes, and refuses all the others.
func (d *delivery) search(ctx context.Context) error {
	err := d.session.run(ctx, "SAVEPOINT "+beforeRows, "SAVEPOINT "+beforeStatement)
	if err != nil {
		return err
	}
	err = d.searchAll(ctx, d.encoded())
	if err != nil || d.plan.dialect.findDeferred == nil {
		return err
	}
	return d.plan.dialect.findDeferred(ctx, d)
}

func (d *delivery) searchAll(ctx context.Context, rows iter.Seq[row]) error {
	for chunk := range d.plan.chunks(rows) {
		err := d.searchChunk(ctx, chunk)
		if err != nil {
			return err
		}
	}
	return nil
}

// searchChunk begins and ends with the savepoint beforeStatement after all that has been written.
func (d *delivery) searchChunk(ctx context.Context, rows []row) error {
	cause := d.write(ctx, rows)
	if cause == nil {
		return d.session.run(ctx, "RELEASE SAVEPOINT "+beforeStatement, "SAVEPOINT "+beforeStatement)
	}
	kind := d.plan.dialect.judge(cause)
	if !kind.mayBeARow() {
		return cause
	}
	err := d.session.run(ctx, "ROLLBACK TO SAVEPOINT "+beforeStatement)
	if err != nil {
		return fmt.Errorf("the transaction did not survive a bad row (%s): %w. If a constraint or a trigger says ROLLBACK, change that to ABORT",
			cause.Error(), err)
	}
	if len(rows) == 1 {
		return d.blame(rows[0], kind, cause)
	}
	for part := range slices.Chunk(rows, (len(rows)+searchWidth-1)/searchWidth) {
		err := d.searchChunk(ctx, part)
		if err != nil {
			return err
		}
	}
	return nil
}

// blame refuses a row that has failed alone, unless the table would refuse any row of its type.
func (d *delivery) blame(r row, kind fault, cause error) error {
	if kind == missingValue && !d.plan.givesForbiddenNull(r) {
		return fmt.Errorf("%w. Give that column a default, or the row's type a field for it", cause)
	}
	if kind == otherKeyClash {
		cause = fmt.Errorf("a row with another key has the same value in a unique index (%w)", cause)
	}
	d.refuse(r, cause)
	return nil
}
