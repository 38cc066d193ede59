// Package parquet writes a topology's rows to Parquet files, exactly once. It is apart from package file, which explains
// the rest, so that only the programs which use it link parquet-go.
package parquet

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/connect/file/internal/inspect"
	"github.com/galestream/gale/topology/sink"
)

// Sink is a [file.Sink] of Parquet files, which are compressed with Snappy. T is a struct, with the tags that
// [parquetgo.SchemaOf] describes, such as `parquet:"at,timestamp(microsecond)"`.
func Sink[T any](to file.Target, folders ...file.Folder[T]) func() sink.Sink[T] {
	mistake := checkType[T]()
	newEncoder := func(w io.Writer) (file.Encoder[T], error) {
		if mistake != nil {
			return nil, mistake
		}
		return &encoder[T]{writer: parquetgo.NewGenericWriter[T](w, parquetgo.Compression(&parquetgo.Snappy))}, nil
	}
	return file.Sink(to, file.Encoding[T]{Extension: ".parquet", NewEncoder: newEncoder}, folders...)
}

// rowsAtOnce is how many rows parquet-go is given in one call, since it works a column at a time.
const rowsAtOnce = 1024

type encoder[T any] struct {
	writer  *parquetgo.GenericWriter[T]
	pending []T
	// err is parquet-go's. It is not known to be any one row's fault, so it waits for Close.
	err error
}

// checkType writes a row, since parquet-go finds some of a type's faults only then.
func checkType[T any]() (err error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct {
		return fmt.Errorf("a Parquet row must be a struct with a field for each column, and %v is not", t)
	}
	defer func() {
		if cause := recover(); cause != nil { // parquet-go's way to refuse a type or a tag
			err = fmt.Errorf("%v cannot be written as Parquet: %v", t, cause)
		}
	}()
	_, err = parquetgo.NewGenericWriter[T](io.Discard).Write(make([]T, 1))
	return err
}

func (e *encoder[T]) Encode(row T) error {
	err := inspect.Values(row, "parquet", checkValue)
	if err != nil {
		return err
	}
	e.pending = append(e.pending, row)
	if len(e.pending) == rowsAtOnce {
		e.flush()
	}
	return nil
}

func (e *encoder[T]) flush() {
	if e.err == nil && len(e.pending) > 0 {
		_, e.err = e.writer.Write(e.pending)
	}
	e.pending = e.pending[:0]
}

func (e *encoder[T]) Close() error {
	e.flush()
	if e.err != nil {
		return e.err
	}
	return e.writer.Close()
}

// checkValue refuses text that would make readers reject the whole file, and a time that would overflow into another.
func checkValue(value reflect.Value, tag reflect.StructTag) error {
	_, options, _ := strings.Cut(tag.Get("parquet"), ",")
	options += tag.Get("parquet-element") + tag.Get("parquet-key") + tag.Get("parquet-value")
	if value.Kind() == reflect.String {
		if strings.Contains(options, "bytes") {
			return nil
		}
		return inspect.UTF8(value, tag)
	}
	at, _ := reflect.TypeAssert[time.Time](value)
	isCoarser := (strings.Contains(options, "timestamp") || strings.Contains(options, "date")) && !strings.Contains(options, "nanosecond")
	isNull := at.IsZero() && strings.Contains(options, "optional")
	if isCoarser || isNull || time.Unix(0, at.UnixNano()).Equal(at) {
		return nil
	}
	return fmt.Errorf("%v does not fit in nanoseconds since 1970: add timestamp(microsecond) to the field's tag, "+
		"or optional if a zero time means none", at)
}
