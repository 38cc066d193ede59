package sql

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A scanner reads a query's rows into structs.
type scanner struct {
	// fields has the field for each column of the result, or nil.
	fields []*field
	// isZoneless says that a time from the driver has the right clock for UTC, in whatever zone its options name.
	isZoneless bool
}

func newScanner(fields []field, columns []string, d *dialect) (*scanner, error) {
	s := &scanner{fields: make([]*field, len(columns)), isZoneless: d == mysql}
	for i, f := range fields {
		isIts := func(name string) bool { return strings.EqualFold(name, f.column) }
		position := slices.IndexFunc(columns, isIts)
		if position < 0 {
			return nil, fmt.Errorf("it has no column %q, only %s: select one under that name, or change the field's db tag",
				f.column, strings.Join(columns, ", "))
		}
		if slices.ContainsFunc(columns[position+1:], isIts) {
			return nil, fmt.Errorf("it has two columns %q: rename one with AS", f.column)
		}
		s.fields[position] = &fields[i]
	}
	return s, nil
}

// scan reads the current row into an addressable struct.
func (s *scanner) scan(rows *sql.Rows, record reflect.Value) error {
	targets := make([]any, len(s.fields))
	for position, f := range s.fields {
		targets[position] = s.targetOf(f, record)
	}
	return rows.Scan(targets...)
}

func (s *scanner) targetOf(f *field, record reflect.Value) any {
	if f == nil {
		return new(any)
	}
	target := record.FieldByIndex(f.path).Addr().Interface()
	if f.isJSON {
		return scanFunc(func(cell any) error {
			if cell == nil {
				return nil
			}
			return json.Unmarshal([]byte(asText(cell)), target)
		})
	}
	switch target := target.(type) {
	case *time.Time:
		return scanFunc(func(cell any) (err error) {
			*target, err = s.timeOf(cell)
			return err
		})
	case **time.Time:
		return scanFunc(func(cell any) error {
			if cell == nil {
				return nil
			}
			found, err := s.timeOf(cell)
			*target = &found
			return err
		})
	case *sql.NullTime:
		return scanFunc(func(cell any) (err error) {
			target.Valid = cell != nil
			if target.Valid {
				target.Time, err = s.timeOf(cell)
			}
			return err
		})
	}
	return target
}

// timeOf also reads text, which is how SQLite keeps a time, and how MySQL's driver gives one by default.
func (s *scanner) timeOf(cell any) (time.Time, error) {
	switch t := cell.(type) {
	case nil:
		return time.Time{}, errors.New("a time.Time cannot be NULL: make the field a pointer")
	case time.Time:
		if s.isZoneless {
			return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.UTC), nil
		}
		return t.UTC(), nil
	}
	text := strings.Replace(asText(cell), "T", " ", 1)
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.DateOnly} {
		t, err := time.Parse(layout, text)
		if err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time such as 2006-01-02 15:04:05", asText(cell))
}

type scanFunc func(cell any) error

func (f scanFunc) Scan(cell any) error { return f(cell) }
