package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

var sqlite = &dialect{
	quoteMark:     `"`,
	placeholder:   questionMark,
	maxParameters: 32766,
	foldsCase:     true,
	timeLayout:    "2006-01-02 15:04:05.999999999",
	setUp:         []string{"PRAGMA busy_timeout = 5000", "PRAGMA foreign_keys = ON"},
	begin:         []string{"BEGIN IMMEDIATE"},
	setUpReading:  []string{"PRAGMA busy_timeout = 5000"},
	markerColumns: "(writer VARCHAR(100) PRIMARY KEY, batch BIGINT NOT NULL)",
	describe:      describeSQLite,
	onConflict:    standardOnConflict,
	encode:        encodeSQLite,
	judge:         judgeSQLite,
	findDeferred:  findDeferredInSQLite,
}

func describeSQLite(ctx context.Context, s *session, name tableName) (*table, error) {
	const maxLength = 1_000_000_000
	mode, err := s.query(ctx, "PRAGMA journal_mode")
	if err != nil {
		return nil, err
	}
	if mode[0][0] == "off" {
		return nil, errors.New("SQLite has no transactions with journal_mode OFF: take that out of the connection string")
	}
	found, err := s.query(ctx, `SELECT name, type, "notnull" OR pk FROM pragma_table_info(?, ?)`, name.name, cmp.Or(name.schema, "main"))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	described := &table{maxRowBytes: maxLength}
	for _, line := range found {
		described.columns = append(described.columns, column{name: line[0], declared: line[1], notNull: line[2] == "1", holds: affinityOf(line[1])})
	}
	return described, nil
}

// affinityOf applies SQLite's rules for what a column converts its values to.
func affinityOf(declared string) holding {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(declared), part) })
	}
	switch {
	case has("int"):
		return integersOrDoubles
	case has("char", "clob", "text"):
		return texts
	case has("blob") || declared == "":
		return anything
	case has("real", "floa", "doub"): //nolint:misspell // SQLite looks for these four letters
		return doubles
	}
	return integersOrDoubles
}

func encodeSQLite(value any, c column) (any, error) {
	switch v := value.(type) {
	case uint64:
		return asText(v), nil
	case float64:
		if c.holds == texts {
			return asText(v), nil // SQLite's own conversion may drop digits
		}
		if math.IsNaN(v) {
			return nil, errors.New("SQLite would store NaN as NULL")
		}
	}
	return value, nil
}

func judgeSQLite(err error) fault {
	const busy, locked, readOnly, tooBig, constraint, mismatch, notNull = 5, 6, 8, 18, 19, 20, 1299
	type coded interface {
		error
		Code() int
	}
	reply, isReply := errors.AsType[coded](err)
	if !isReply {
		return otherFault
	}
	if reply.Code() == notNull {
		return missingValue
	}
	if strings.Contains(reply.Error(), "ON CONFLICT clause does not match") {
		return noUniqueKey
	}
	switch primary := reply.Code() & 0xff; primary {
	case busy, locked:
		return contention
	case readOnly:
		return noPermission
	case tooBig, constraint, mismatch:
		return badRow
	}
	return otherFault
}

// sqliteReferences lists the columns of each foreign key. One that names no parent column means the primary key's.
const sqliteReferences = `SELECT f.id, f."table", f."from",
	COALESCE(f."to", (SELECT name FROM pragma_table_info(f."table", ?2) WHERE pk = f.seq + 1))
FROM pragma_foreign_key_list(?1, ?2) f ORDER BY f.id, f.seq`

// findDeferredInSQLite looks up each row's parents. Only a foreign key can be deferred, and SQLite's own check of those
// reads the whole table.
func findDeferredInSQLite(ctx context.Context, d *delivery) error {
	references, err := d.session.query(ctx, sqliteReferences, d.plan.name.name, cmp.Or(d.plan.name.schema, "main"))
	if err != nil {
		return err
	}
	foreignKeys := map[string][][]string{}
	for _, line := range references {
		foreignKeys[line[0]] = append(foreignKeys[line[0]], line)
	}
	for _, lines := range foreignKeys {
		err := refuseOrphans(ctx, d, lines)
		if err != nil {
			return err
		}
	}
	return nil
}

// refuseOrphans checks one foreign key, which is given as its lines of sqliteReferences.
func refuseOrphans(ctx context.Context, d *delivery, lines [][]string) error {
	parent := tableName{d.plan.name.schema, lines[0][1]}.quoted(`"`)
	var positions []int
	var conditions []string
	for _, line := range lines {
		position := slices.IndexFunc(d.plan.columns, func(c column) bool { return strings.EqualFold(c.name, line[2]) })
		if position < 0 {
			return nil // the rows do not set this key
		}
		positions = append(positions, position)
		conditions = append(conditions, quoteWith(`"`, line[3])+" = ?")
	}
	lookUp := "SELECT 1 FROM " + parent + " WHERE " + strings.Join(conditions, " AND ")
	for r := range d.encoded() {
		key := r.at(positions)
		if slices.Contains(key, nil) {
			continue
		}
		found, err := d.session.query(ctx, lookUp, key...)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			d.refuse(r, fmt.Errorf("FOREIGN KEY constraint failed: %s has no row with the key %.80v", parent, fmt.Sprint(key)))
		}
	}
	return nil
}
