package sql

import (
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"reflect"
	"slices"
	"strings"
)

const (
	// A statement has at most this many rows and bytes, unless one row is larger.
	maxStatementRows  = 1000
	maxStatementBytes = 1 << 20
	// valueOverhead and statementOverhead allow for what is sent besides the values themselves.
	valueOverhead     = 32
	statementOverhead = 4 << 10
)

// A plan makes the statements that write one type of struct to one table.
type plan struct {
	dialect *dialect
	name    tableName
	table   *table
	fields  []field
	// columns has the column of each field, and key the positions of an upsert's key among them.
	columns []column
	key     []int
	// head and tail go before and after a statement's rows.
	head, tail string
}

// A row is one of a batch, ready to send.
type row struct {
	index  int
	values []any
	bytes  int
}

func (r row) at(positions []int) []any {
	values := make([]any, len(positions))
	for i, position := range positions {
		values[i] = r.values[position]
	}
	return values
}

func newPlan(d *dialect, name tableName, t *table, fields []field, key []string) (*plan, error) {
	p := &plan{dialect: d, name: name, table: t, fields: fields}
	var all, keyNames, others []string
	for position, f := range fields {
		c, err := p.columnOf(f)
		if err != nil {
			return nil, err
		}
		p.columns = append(p.columns, c)
		all = append(all, d.quote(c.name))
		if slices.ContainsFunc(key, func(name string) bool { return strings.EqualFold(name, f.column) }) {
			p.key = append(p.key, position)
			keyNames = append(keyNames, d.quote(c.name))
		} else {
			others = append(others, d.quote(c.name))
		}
	}
	// A driver that keeps prepared statements also keeps their parameters' types. The checksum makes a statement a new one
	// when a column's type has changed.
	checksum := crc32.ChecksumIEEE(fmt.Append(nil, p.columns))
	p.head = fmt.Sprintf("INSERT /* %08x */ INTO %s (%s) VALUES ", checksum, name.quoted(d.quoteMark), strings.Join(all, ", "))
	if len(key) == 0 {
		return p, nil
	}
	if !t.hasUniqueKey(key) {
		return nil, p.noUniqueKey()
	}
	p.tail = d.onConflict(t, keyNames, others)
	return p, nil
}

func (p *plan) columnOf(f field) (column, error) {
	var names []string
	for _, c := range p.table.columns {
		if c.name == f.column || p.dialect.foldsCase && strings.EqualFold(c.name, f.column) {
			return c, nil
		}
		names = append(names, c.name)
	}
	return column{}, fmt.Errorf("it has no column %q, only %s: add the column, or change the field's db tag", f.column, strings.Join(names, ", "))
}

func (p *plan) noUniqueKey() error {
	var names []string
	for _, position := range p.key {
		names = append(names, p.dialect.quote(p.columns[position].name))
	}
	return fmt.Errorf("%s needs a primary key or a unique index on exactly (%s): add one",
		p.name.quoted(p.dialect.quoteMark), strings.Join(names, ", "))
}

// encode takes an addressable struct. Its error is the row's fault.
func (p *plan) encode(index int, record reflect.Value) (row, error) {
	r := row{index: index, values: make([]any, len(p.fields))}
	for position, c := range p.columns {
		value, err := p.encodeField(position, record)
		if err != nil {
			return r, fmt.Errorf("column %s: %w", c.name, err)
		}
		r.values[position] = value
		r.bytes += valueOverhead
		switch v := value.(type) {
		case string:
			r.bytes += len(v)
		case []byte:
			r.bytes += len(v)
		}
	}
	if r.bytes > p.table.maxRowBytes {
		return r, fmt.Errorf("the row has %d bytes, and the database takes at most %d (in MySQL, raise max_allowed_packet)", r.bytes, p.table.maxRowBytes)
	}
	return r, nil
}

func (p *plan) encodeField(position int, record reflect.Value) (any, error) {
	c := p.columns[position]
	value, err := p.fields[position].valueIn(record)
	if err != nil {
		return nil, err
	}
	if data, isBytes := value.([]byte); isBytes && data == nil {
		value = nil
		if c.notNull {
			value = []byte{} // a Go program seldom means NULL by a nil slice
		}
	}
	if value == nil && slices.Contains(p.key, position) {
		return nil, errors.New("an upsert's key cannot be NULL, since that equals no other")
	}
	if value == nil {
		return nil, nil
	}
	value, err = c.fit(value, p.dialect.timeLayout)
	if err != nil {
		return nil, err
	}
	return p.dialect.encode(value, c)
}

// givesForbiddenNull reports whether a row has a NULL for a column that allows none.
func (p *plan) givesForbiddenNull(r row) bool {
	for position, c := range p.columns {
		if c.notNull && r.values[position] == nil {
			return true
		}
	}
	return false
}

// maxRows is how many one statement can write.
func (p *plan) maxRows() int { return min(maxStatementRows, p.dialect.maxParameters/len(p.fields)) }

// chunks cuts rows into the groups that one statement can write, and keeps their order. A group is good until the next.
func (p *plan) chunks(rows iter.Seq[row]) iter.Seq[[]row] {
	maxRows := p.maxRows()
	maxBytes := min(maxStatementBytes, p.table.maxRowBytes/2) // a driver may send values escaped, at twice their size
	return func(yield func([]row) bool) {
		var chunk []row
		var bytes int
		keys := map[string]bool{}
		for r := range rows {
			key := p.exclusiveKey(r)
			if len(chunk) > 0 && (len(chunk) == maxRows || bytes+r.bytes > maxBytes || keys[key]) {
				if !yield(chunk) {
					return
				}
				chunk, bytes = chunk[:0], 0
				clear(keys)
			}
			chunk, bytes = append(chunk, r), bytes+r.bytes
			keys[key] = key != ""
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}

// exclusiveKey is the same for two rows that cannot share a statement, and "" if any can.
func (p *plan) exclusiveKey(r row) string {
	if !p.dialect.oneRowPerKey || len(p.key) == 0 {
		return ""
	}
	return fmt.Sprintf("%q", r.at(p.key))
}

func (p *plan) statement(rows []row) (string, []any) {
	var text strings.Builder
	text.WriteString(p.head)
	args := make([]any, 0, len(rows)*len(p.fields))
	opening := "("
	for _, r := range rows {
		separator := opening
		for _, value := range r.values {
			args = append(args, value)
			text.WriteString(separator)
			text.WriteString(p.dialect.placeholder(len(args)))
			separator = ","
		}
		text.WriteString(")")
		opening = ",("
	}
	text.WriteString(p.tail)
	return text.String(), args
}
