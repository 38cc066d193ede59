package sql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var postgres = &dialect{
	quoteMark:       `"`,
	placeholder:     func(position int) string { return "$" + strconv.Itoa(position) },
	maxParameters:   65535,
	oneRowPerKey:    true,
	keepsStatements: true,
	timeLayout:      "2006-01-02 15:04:05.999999+00",
	// SET LOCAL lasts only for the transaction, so it also suits a pooler that shares connections.
	begin: []string{fmt.Sprintf("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d",
		abandonAfter.Milliseconds())},
	markerColumns: "(writer VARCHAR(100) PRIMARY KEY, batch BIGINT NOT NULL)",
	describe:      describePostgres,
	onConflict:    standardOnConflict,
	encode:        encodePostgres,
	judge:         judgePostgres,
	findDeferred:  findDeferredInPostgres,
}

// postgresColumns gives a column whose type is a domain the type behind that.
const postgresColumns = `SELECT a.attname::text,
	CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END,
	(a.attnotnull OR t.typnotnull)::text, c.relpersistence::text, c.relkind::text
FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_type t ON t.oid = a.atttypid
WHERE c.oid = to_regclass($1::text) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

func describePostgres(ctx context.Context, s *session, name tableName) (*table, error) {
	const maxMessageBytes = 1 << 30
	found, err := s.query(ctx, postgresColumns, name.quoted(`"`))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	persistence, kind := found[0][3], found[0][4]
	if persistence == "u" {
		return nil, fmt.Errorf("%s is unlogged, so a crash would empty it: run ALTER TABLE %[1]s SET LOGGED", name.quoted(`"`))
	}
	if kind == "f" {
		return nil, fmt.Errorf("%s is a foreign table, which does not commit together with this database: connect to its own server", name.quoted(`"`))
	}
	described := &table{maxRowBytes: maxMessageBytes - statementOverhead}
	for _, line := range found {
		c := parseColumn(line[0], line[1], line[2] == "true")
		isTime := c.holds == times
		if isTime && !strings.Contains(c.declared, "(") {
			c.size = microsecondDigits
		}
		described.columns = append(described.columns, c)
	}
	return described, nil
}

// encodePostgres sends all but bytes as text. The server then parses each value strictly, and its refusal has a code.
// A driver's own conversions may round, and their errors cannot be told from an outage.
func encodePostgres(value any, c column) (any, error) {
	text := asText(value)
	if c.holds == binary {
		return []byte(text), nil
	}
	if strings.Contains(text, "\x00") {
		return nil, errors.New("PostgreSQL's text cannot hold a NUL byte: remove it, or use a bytea column")
	}
	return text, nil
}

// A postgresError is one that the server has sent.
type postgresError interface {
	error
	SQLState() string
}

func judgePostgres(err error) fault {
	reply, isReply := errors.AsType[postgresError](err)
	if !isReply {
		return otherFault
	}
	switch code := reply.SQLState(); code {
	case "40001", "40P01": // serialization failure, deadlock
		return contention
	case "42501":
		return noPermission
	case "42P10":
		return noUniqueKey
	case "23502":
		return missingValue
	case "2200H": // a sequence has run out, which would refuse every row
		return otherFault
	case "21000", "44000", "54000", "P0001": // a key twice in a statement, a view's check, too large for an index, a trigger's RAISE
		return badRow
	default:
		if code == "23514" && strings.Contains(err.Error(), "no partition of relation") {
			return noPartition
		}
		if strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") { // bad data, broken constraints
			return badRow
		}
		return otherFault
	}
}
