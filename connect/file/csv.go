package file

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jszwec/csvutil"
)

// CSV is the format in which each row under a header is a record. T is a struct, each of whose exported fields is filled
// from the column of its name, or of the name in its tag: `csv:"unit price"`. Case, spaces, '_' and '-' do not count
// in names. Other columns are ignored.
//
// Each field needs its column, unless it is tagged `csv:"-"` or `csv:",omitempty"`. An empty cell suits only a string, a
// pointer and an omitempty field. A field is a string, a number, a bool, a [time.Time] or an [encoding.TextUnmarshaler].
func CSV[T any]() Format[T] {
	fields, problem := csvFieldsOf[T]()
	begin := func(text *scanner, options *readOptions) (decoder[T], error) {
		header, err := findHeader(text, fields, options)
		if err != nil {
			return nil, err
		}
		text.separators = string(header.separator)
		rows, err := newRowDecoder[T](header, options)
		if err != nil {
			return nil, err
		}
		return rows.decode, nil
	}
	return Format[T]{begin: begin, problem: problem, isCSV: true}
}

// A csvField is a field of a record, by the name of its column.
type csvField struct {
	name string
	// folded is the name as it is compared.
	folded     string
	isOptional bool
}

func csvFieldsOf[T any]() ([]csvField, error) {
	recordType := reflect.TypeFor[T]()
	if recordType.Kind() != reflect.Struct {
		return nil, fmt.Errorf("reads CSV into %v, which must be a struct", recordType)
	}
	names, err := csvutil.Header(new(T), "")
	if err != nil || len(names) == 0 {
		return nil, fmt.Errorf("reads CSV into %v, which has no exported field to fill", recordType)
	}
	// The decoder looks at the types of all the fields before it looks at the first cell.
	probe, _ := csvutil.NewDecoder(&cellFeed{cells: make([]string, len(names))}, names...) // it reads nothing, given a header
	err = probe.Decode(new(T))
	if unsupported, ok := errors.AsType[*csvutil.UnsupportedTypeError](err); ok {
		return nil, fmt.Errorf("reads CSV into %v, but a cell cannot fill its field of type %v: tag that `csv:\"-\"`, or give the type an UnmarshalText method",
			recordType, unsupported.Type)
	}
	optional := optionalColumns(recordType)
	var fields []csvField
	for _, name := range names {
		field := csvField{name: name, folded: foldName(name), isOptional: optional[name]}
		if slices.ContainsFunc(fields, func(other csvField) bool { return other.folded == field.folded }) {
			return nil, fmt.Errorf("reads CSV into %v, two of whose fields would take the column %q: rename one", recordType, name)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func optionalColumns(recordType reflect.Type) map[string]bool {
	optional := map[string]bool{}
	for _, field := range reflect.VisibleFields(recordType) {
		tag := strings.Split(field.Tag.Get("csv"), ",")
		if tag[0] == "" {
			tag[0] = field.Name
		}
		if slices.Contains(tag[1:], "omitempty") {
			optional[tag[0]] = true
		}
	}
	return optional
}

// A cellSplitter cuts one row after another into cells. The scanner has checked their quotes.
type cellSplitter struct {
	row    bytes.Reader
	buffer *bufio.Reader
	reader *csv.Reader
}

func newCellSplitter(separator rune) *cellSplitter {
	s := &cellSplitter{}
	s.buffer = bufio.NewReader(&s.row)
	s.reader = csv.NewReader(s.buffer)
	s.reader.Comma = separator
	s.reader.FieldsPerRecord = -1
	s.reader.LazyQuotes = true // for a quote inside an unquoted cell, as in: 5" disk
	s.reader.TrimLeadingSpace = skipsSpaces(string(separator))
	s.reader.ReuseRecord = true
	return s
}

// split returns nil for a row with nothing in any cell. The slice is good until the next call.
func (s *cellSplitter) split(row []byte) []string {
	s.row.Reset(row)
	s.buffer.Reset(&s.row)
	cells, _ := s.reader.Read() // with lazy quotes and any number of cells, the only error is the end of an empty row
	if !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }) {
		return nil
	}
	return cells
}

// trimPadding takes the spaces off the unquoted cells of the row that was last split. Spaces that only follow a value are
// part of it, since programs write such a value without quotes; unless the file's columns are lined up with spaces.
func (s *cellSplitter) trimPadding(row []byte, cells []string, isLinedUp bool) {
	var lines [][]byte
	for i, cell := range cells {
		if !strings.HasPrefix(cell, " ") && !strings.HasSuffix(cell, " ") {
			continue
		}
		if lines == nil {
			lines = bytes.Split(row, []byte("\n"))
		}
		firstLine, _ := s.reader.FieldPos(0)
		line, column := s.reader.FieldPos(i)
		before, from := lines[line-firstLine][:column-1], lines[line-firstLine][column-1:]
		isIndented := from[0] == ' ' || bytes.HasSuffix(before, []byte(" "))
		if from[0] != '"' && (isIndented || isLinedUp) {
			cells[i] = strings.Trim(cell, " ")
		}
	}
}

// A cellFeed gives a [csvutil.Decoder] the row that was last put in it.
type cellFeed struct{ cells []string }

func (f *cellFeed) Read() ([]string, error) { return f.cells, nil }

// A rowDecoder makes records of the rows under one header.
type rowDecoder[T any] struct {
	header   csvHeader
	splitter *cellSplitter
	feed     cellFeed
	structs  *csvutil.Decoder
	values   cellValues
}

func newRowDecoder[T any](header csvHeader, options *readOptions) (*rowDecoder[T], error) {
	d := &rowDecoder[T]{header: header, splitter: newCellSplitter(header.separator)}
	d.values = cellValues{options: options, separator: header.separator}
	structs, err := csvutil.NewDecoder(&d.feed, header.fields...)
	if err != nil {
		return nil, err
	}
	structs.AlignRecord = true
	structs.Map = d.values.normalize
	d.structs = structs
	return d, nil
}

func (d *rowDecoder[T]) decode(row []byte) (T, error) {
	var record T
	cells := d.splitter.split(row)
	if len(d.header.cells) == 1 && string(row) == `""` {
		cells = []string{""} // the only way to write a record whose one cell is empty
	}
	if cells == nil || d.header.isRepeatedBy(cells) {
		return record, errNoRecord
	}
	// Even an empty cell too many may mean that the others have shifted.
	if len(cells) > len(d.header.cells) {
		return record, fmt.Errorf("the row has %d cells, and the header %d: put quotes round a value with %q in it, or remove the extra separators",
			len(cells), len(d.header.cells), d.header.separator)
	}
	if len(cells) < d.header.named {
		return record, fmt.Errorf("the row has %d cells, and the header %d: complete the row, or remove it if it is a note", len(cells), d.header.named)
	}
	d.splitter.trimPadding(row, cells, d.header.isPadded)
	d.feed.cells = cells
	d.values.problem = nil
	err := d.structs.Decode(&record)
	if d.values.problem != nil {
		return record, d.values.problem
	}
	if failed, ok := errors.AsType[*csvutil.DecodeError](err); ok {
		cell := cells[slices.Index(d.header.fields, failed.Field)]
		return record, cellError(failed.Field, cell, d.values.explain(cell, failed.Err))
	}
	return record, err
}
