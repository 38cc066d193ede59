// Package parquet writes a topology's rows to Parquet files, exactly once. It is apart from package file, which explains
// the rest, so that only the programs which use it link parquet-go.
package parquet

import (
	"fmt"
	"io"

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
		e := &encoder[T]{writer: parquetgo.NewGenericWriter[T](w, parquetgo.Compression(&parquetgo.Snappy))}
		e.needsTrials = hasFussyColumn(e.writer.Schema())
		return e, nil
	}
	return file.Sink(to, file.Encoding[T]{Extension: ".parquet", NewEncoder: newEncoder}, folders...)
}

// rowsAtOnce is how many rows parquet-go is given in one call, since it works a column at a time.
const rowsAtOnce = 1024

type encoder[T any] struct {
	writer  *parquetgo.GenericWriter[T]
	pending []T
	// needsTrials says that each row is first written to trial, which is nil until it is needed.
	needsTrials bool
	trial       *parquetgo.GenericBuffer[T]
	// err is parquet-go's. It is not known to be any one row's fault, so it waits for Close.
	err error
}

func (e *encoder[T]) Encode(row T) error {
	err := inspect.Values(row, "parquet", checkValue)
	if err == nil && e.needsTrials {
		err = e.try(row)
	}
	if err != nil {
		return err
	}
	e.pending = append(e.pending, row)
	if len(e.pending) == rowsAtOnce {
		e.flush()
	}
	return nil
}

// try writes a row by itself, so that a panic of parquet-go's refuses that row and spares the file.
func (e *encoder[T]) try(row T) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			e.trial = nil
			err = fmt.Errorf("it cannot be written as Parquet: %v", cause)
		}
	}()
	if e.trial == nil {
		e.trial = parquetgo.NewGenericBuffer[T]()
	}
	e.trial.Reset()
	_, err = e.trial.Write([]T{row})
	return err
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
