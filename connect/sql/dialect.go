package sql

import (
	"context"
	"slices"
	"strings"
)

// A dialect is what differs between databases.
type dialect struct {
	quoteMark   string
	placeholder func(position int) string
	// maxParameters is the most that one statement may have.
	maxParameters int
	// foldsCase says that a quoted column name matches in any case.
	foldsCase bool
	// oneRowPerKey says that an upsert cannot have two rows of one key in a statement.
	oneRowPerKey bool
	// keepsStatements says that the driver keeps hundreds of statements prepared. Each number of rows makes another, and the
	// server needs megabytes for a long one.
	keepsStatements bool
	// timeLayout writes a time in UTC.
	timeLayout string

	// setUp readies a connection for writing, and begin starts a transaction.
	setUp, begin []string
	setUpReading []string
	// markerColumns follows the marker table's name in CREATE TABLE.
	markerColumns string

	// describe returns nil if there is no such table, and an error for one that cannot be written exactly once.
	describe func(ctx context.Context, s *session, name tableName) (*table, error)
	// onConflict ends an INSERT, so that a row whose key exists has its other columns updated. The names are quoted.
	onConflict func(t *table, key, others []string) string
	// encode makes a plain value, which fits its column, into a statement's argument.
	encode func(value any, c column) (any, error)
	judge  func(err error) fault
	// findDeferred refuses the rows that break a constraint which is checked only at the commit. It is called when all the
	// others have been written, and is nil if the database has no such constraints.
	findDeferred func(ctx context.Context, d *delivery) error
}

// A fault is the kind of a database's error.
type fault int

const (
	// otherFault is an outage, or anything else for which no row is known to be at fault.
	otherFault fault = iota
	// contention is a deadlock or the like, which another try may not meet.
	contention
	// badRow is a broken constraint, or a value that its column cannot hold.
	badRow
	// missingValue is a NULL where none is allowed. It is the row's fault only if the row gave that NULL.
	missingValue
	// otherKeyClash is an upsert that met a row with another key.
	otherKeyClash
	// noUniqueKey is an upsert by columns that no unique index has.
	noUniqueKey
	noPermission
	noPartition
)

func (f fault) mayBeARow() bool { return f == badRow || f == missingValue || f == otherKeyClash }

func (d *dialect) quote(name string) string { return quoteWith(d.quoteMark, name) }

func quoteWith(mark, name string) string {
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// A tableName has no schema if the connection's default is meant.
type tableName struct{ schema, name string }

func parseTableName(text string) tableName {
	schema, name, hasSchema := strings.Cut(text, ".")
	if !hasSchema {
		return tableName{name: text}
	}
	return tableName{schema, name}
}

func (n tableName) quoted(mark string) string {
	if n.schema == "" {
		return quoteWith(mark, n.name)
	}
	return quoteWith(mark, n.schema) + "." + quoteWith(mark, n.name)
}

// A table is what a database's catalogue says of one.
type table struct {
	columns []column
	// uniqueKeys are the sets of columns that an upsert can go by. It is nil if the database checks that itself.
	uniqueKeys map[string][]string
	// maxRowBytes is the largest row that can be sent.
	maxRowBytes int
}

func (t *table) hasUniqueKey(key []string) bool {
	normal := func(names []string) []string {
		lower := strings.Split(strings.ToLower(strings.Join(names, "\x00")), "\x00")
		slices.Sort(lower)
		return lower
	}
	for _, unique := range t.uniqueKeys {
		if slices.Equal(normal(unique), normal(key)) {
			return true
		}
	}
	return t.uniqueKeys == nil
}

// standardOnConflict is PostgreSQL's clause, which SQLite has too.
func standardOnConflict(_ *table, key, others []string) string {
	clause := " ON CONFLICT (" + strings.Join(key, ", ") + ") DO "
	if len(others) == 0 {
		return clause + "NOTHING"
	}
	var updates []string
	for _, name := range others {
		updates = append(updates, name+" = excluded."+name)
	}
	return clause + "UPDATE SET " + strings.Join(updates, ", ")
}

func questionMark(int) string { return "?" }
