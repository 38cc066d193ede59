package sql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var mysql = &dialect{
	quoteMark:     "`",
	placeholder:   questionMark,
	maxParameters: 65535,
	foldsCase:     true,
	timeLayout:    "2006-01-02 15:04:05.999999",
	// Whatever the server's defaults are, a bad value must be an error and a time must not be shifted.
	setUp: []string{"SET NAMES utf8mb4, SESSION time_zone = '+00:00', SESSION sql_mode = " +
		"'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', " +
		"SESSION autocommit = 1"},
	begin:         []string{fmt.Sprintf("SET SESSION wait_timeout = %.0f", abandonAfter.Seconds()), "START TRANSACTION"},
	setUpReading:  []string{"SET NAMES utf8mb4, SESSION time_zone = '+00:00'"},
	markerColumns: "(writer VARCHAR(100) PRIMARY KEY, batch BIGINT NOT NULL) ENGINE = InnoDB",
	describe:      describeMySQL,
	onConflict:    onDuplicateKey,
	encode:        encodeMySQL,
	judge:         judgeMySQL,
}

const (
	mysqlTable  = " WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"
	mysqlEngine = "SELECT t.engine, e.transactions, @@max_allowed_packet " +
		"FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine" + mysqlTable
	mysqlColumns = "SELECT column_name, column_type, is_nullable FROM information_schema.columns" + mysqlTable + " ORDER BY ordinal_position"
	mysqlKeys    = "SELECT index_name, column_name, sub_part FROM information_schema.statistics" + mysqlTable + " AND non_unique = 0"
)

func describeMySQL(ctx context.Context, s *session, name tableName) (*table, error) {
	found, err := s.query(ctx, mysqlEngine, name.schema, name.name)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	engine, hasTransactions := found[0][0], found[0][1] == "YES"
	if engine == "" {
		return nil, fmt.Errorf("%s is a view: name the table behind it", name.quoted("`"))
	}
	if !hasTransactions {
		return nil, fmt.Errorf("%s uses the engine %s, which has no transactions: run ALTER TABLE %[1]s ENGINE = InnoDB", name.quoted("`"), engine)
	}
	packetBytes, packetErr := strconv.Atoi(found[0][2])
	columns, columnsErr := s.query(ctx, mysqlColumns, name.schema, name.name)
	keys, keysErr := s.query(ctx, mysqlKeys, name.schema, name.name)
	err = errors.Join(packetErr, columnsErr, keysErr)
	if err != nil {
		return nil, err
	}
	described := &table{uniqueKeys: map[string][]string{}, maxRowBytes: max(packetBytes-statementOverhead, packetBytes/2)}
	for _, line := range columns {
		described.columns = append(described.columns, parseColumn(line[0], line[1], line[2] == "NO"))
	}
	for _, line := range keys {
		index, column, prefixLength := line[0], line[1], line[2]
		if prefixLength != "" {
			column += "(" + prefixLength + ")" // an index on a prefix is no key for the whole column
		}
		described.uniqueKeys[index] = append(described.uniqueKeys[index], column)
	}
	return described, nil
}

// onDuplicateKey takes effect on a clash in any unique index, and would then overwrite a row that has another key.
// For that case it has a subquery of two rows, which is an error.
func onDuplicateKey(t *table, key, others []string) string {
	update := key[0] + " = " + key[0]
	if len(t.uniqueKeys) > 1 {
		var same []string
		for _, name := range key {
			same = append(same, name+" <=> VALUES("+name+")")
		}
		update = fmt.Sprintf("%s = IF(%s, %[1]s, (SELECT %[1]s UNION ALL SELECT %[1]s))", key[0], strings.Join(same, " AND "))
	}
	updates := []string{update}
	for _, name := range others {
		updates = append(updates, name+" = VALUES("+name+")")
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(updates, ", ")
}

func encodeMySQL(value any, c column) (any, error) {
	number, isFloat := value.(float64)
	if isFloat && (math.IsNaN(number) || math.IsInf(number, 0)) {
		return nil, fmt.Errorf("MySQL cannot hold %v", number)
	}
	if data, isBytes := value.([]byte); isBytes && c.holds != binary {
		return string(data), nil
	}
	return value, nil
}

// mysqlNumber finds the server's code in an error's text, since the driver's type has no method that gives it.
var mysqlNumber = regexp.MustCompile(`^Error (\d+)\b`)

func judgeMySQL(err error) fault {
	var match []string
	for ; err != nil && match == nil; err = errors.Unwrap(err) {
		match = mysqlNumber.FindStringSubmatch(err.Error())
	}
	if match == nil {
		return otherFault
	}
	switch match[1] {
	case "1205", "1213", "1020": // lock wait timeout, deadlock, changed since it was read
		return contention
	case "1044", "1142", "1143":
		return noPermission
	case "1526":
		return noPartition
	case "1048", "1263", "1364":
		return missingValue
	case "1242": // the subquery of onDuplicateKey
		return otherKeyClash
	case "1022", "1062", "1586", // a duplicate
		"1216", "1217", "1451", "1452", // a foreign key
		"3819", "4025", "1644", // a CHECK in MySQL and in MariaDB, a trigger's SIGNAL
		"1264", "1265", "1292", "1300", "1365", "1366", "1367", "1406", "1411", "1416", "1690", "3140", "3988", // a bad value
		"1118": // too large for a page
		return badRow
	}
	return otherFault
}
