package file

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jszwec/csvutil"

	"github.com/galestream/gale/connect/file/internal/inspect"
	"github.com/galestream/gale/topology/sink"
)

// JSONLinesSink is a [Sink] of files with one row on each line, as encoding/json writes it.
func JSONLinesSink[T any](to Target, folders ...Folder[T]) func() sink.Sink[T] {
	return Sink(to, Encoding[T]{".jsonl", newJSONEncoder[T]}, folders...)
}

// CSVSink is a [Sink] of CSV files with a header. T is a struct, whose fields may be tagged `csv:"name"` or `csv:"-"`.
// Text that a spreadsheet would run as a formula gets an apostrophe before it, which this package's reader takes off again.
func CSVSink[T any](to Target, folders ...Folder[T]) func() sink.Sink[T] {
	return Sink(to, csvEncoding[T](defuseFormula), folders...)
}

// VerbatimCSVSink is like [CSVSink], but writes all text unchanged, even if a spreadsheet would run it as a formula. Use
// it for files that only programs read.
func VerbatimCSVSink[T any](to Target, folders ...Folder[T]) func() sink.Sink[T] {
	return Sink(to, csvEncoding[T](func(cell string) string { return cell }), folders...)
}

type jsonEncoder[T any] struct {
	to      io.Writer
	line    bytes.Buffer
	encoder *json.Encoder
}

func newJSONEncoder[T any](to io.Writer) (Encoder[T], error) {
	t := reflect.TypeFor[T]()
	empty, err := json.Marshal(new(T))
	if _, isUnsupported := errors.AsType[*json.UnsupportedTypeError](err); isUnsupported {
		return nil, err
	}
	if string(empty) == "{}" && t.Kind() == reflect.Struct && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return nil, fmt.Errorf("%v has no exported field, so every row would be {}", t)
	}
	e := &jsonEncoder[T]{to: to}
	e.encoder = json.NewEncoder(&e.line)
	e.encoder.SetEscapeHTML(false)
	return e, nil
}

func (e *jsonEncoder[T]) Encode(row T) error {
	e.line.Reset()
	err := e.encoder.Encode(&row)
	if err != nil {
		return err
	}
	// encoding/json puts U+FFFD in place of a byte that is not UTF-8, so only then need the row be searched.
	// Go 1.26 writes it as an escape, and Go 1.27 as the character itself.
	line := e.line.Bytes()
	if bytes.Contains(line, []byte(`\ufffd`)) || bytes.Contains(line, []byte("\ufffd")) {
		err = inspect.Values(row, "json", inspect.UTF8)
	}
	if err != nil {
		return err
	}
	_, err = e.to.Write(line)
	return err
}

func (*jsonEncoder[T]) Close() error { return nil }

func csvEncoding[T any](guard func(string) string) Encoding[T] {
	return Encoding[T]{".csv", func(to io.Writer) (Encoder[T], error) {
		t := reflect.TypeFor[T]()
		if t.Kind() != reflect.Struct {
			return nil, fmt.Errorf("a CSV row must be a struct with a field for each column, and %v is not", t)
		}
		lines := &csvLines{to: to, writer: csv.NewWriter(to), guard: guard}
		encoder := csvutil.NewEncoder(lines)
		encoder.WithMarshalers(floatsInFull)
		err := encoder.EncodeHeader(new(T))
		if err != nil {
			return nil, fmt.Errorf("%v cannot be written as CSV: %w. Give that field a MarshalText, or the tag `csv:\"-\"` or `csv:\",inline\"`", t, err)
		}
		return &csvEncoder[T]{encoder, lines}, nil
	}}
}

// floatsInFull writes 1250000.5, where csvutil would write 1.2500005E+06.
var floatsInFull = csvutil.NewMarshalers(
	csvutil.MarshalFunc(func(f float64) ([]byte, error) { return strconv.AppendFloat(nil, f, 'f', -1, 64), nil }),
	csvutil.MarshalFunc(func(f float32) ([]byte, error) { return strconv.AppendFloat(nil, float64(f), 'f', -1, 32), nil }),
)

type csvEncoder[T any] struct {
	encoder *csvutil.Encoder
	lines   *csvLines
}

func (e *csvEncoder[T]) Encode(row T) error { return e.encoder.Encode(&row) }

func (e *csvEncoder[T]) Close() error {
	e.lines.writer.Flush()
	return e.lines.writer.Error()
}

// csvLines takes the cells of each row from csvutil.
type csvLines struct {
	to     io.Writer
	writer *csv.Writer
	guard  func(string) string
}

func (l *csvLines) Write(cells []string) error {
	if len(cells) == 0 {
		return errors.New("it has no exported field")
	}
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			return inspect.ErrNotUTF8
		}
		cells[i] = l.guard(cell)
	}
	if len(cells) > 1 || cells[0] != "" {
		return l.writer.Write(cells)
	}
	// encoding/csv would write an empty line, which readers skip.
	l.writer.Flush()
	_, err := io.WriteString(l.to, "\"\"\n")
	return err
}

var signedNumber = regexp.MustCompile(`^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|Inf)$`)

// defuseFormula puts an apostrophe before what a spreadsheet would compute. Text that already has some there gets one
// more, so that a reader can always take one off.
func defuseFormula(cell string) string {
	rest := strings.TrimLeft(cell, "'")
	if rest == "" || !strings.ContainsRune("=+-@\t\r", rune(rest[0])) || signedNumber.MatchString(cell) {
		return cell
	}
	return "'" + cell
}
