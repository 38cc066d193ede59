package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"
)

// A Format says how text is cut into records of type T. Make one with [Lines], [JSONLines] or [CSV].
type Format[T any] struct {
	// begin reads what comes before the first record, and returns the decoder of the rest. It returns [io.EOF] if the
	// text ends before that is known.
	begin func(text *scanner, options *readOptions) (decoder[T], error)
	// problem says why T does not suit the format.
	problem error
	isCSV   bool
}

// A decoder makes a record of a line or a row. The result does not refer to the memory of text.
type decoder[T any] func(text []byte) (T, error)

// errNoRecord is a decoder's answer to a line that is no record and no mistake, such as an empty one.
var errNoRecord = errors.New("the line holds no record")

var errNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8, or name its encoding, as with file.Charset(charmap.Windows1252)")

// byteOrderMark is found in the middle of files that were joined.
var byteOrderMark = []byte("\ufeff")

// open refuses what is not text, and reads up to the first record.
func (f Format[T]) open(text *scanner, options *readOptions) (decoder[T], error) {
	err := checkIsText(text.buffered())
	if err != nil {
		return nil, err
	}
	return f.begin(text, options)
}

func (decode decoder[T]) record(line textLine) (T, error) {
	var none T
	if line.problem != nil {
		return none, line.problem
	}
	if !utf8.Valid(line.text) {
		return none, errNotUTF8
	}
	return decode(bytes.TrimPrefix(line.text, byteOrderMark))
}

// Lines is the format in which each line is a record, without its line break. An empty line is a record too.
func Lines() Format[string] {
	begin := func(*scanner, *readOptions) (decoder[string], error) {
		return func(text []byte) (string, error) { return string(text), nil }, nil
	}
	return Format[string]{begin: begin}
}

// JSONLines is the format in which each line is one JSON value, which [json.Unmarshal] makes a T. Empty lines are skipped.
func JSONLines[T any]() Format[T] {
	begin := func(text *scanner, _ *readOptions) (decoder[T], error) {
		return decodeJSONLine[T], checkIsJSONLines[T](text.buffered())
	}
	return Format[T]{begin: begin}
}

func decodeJSONLine[T any](text []byte) (T, error) {
	var record T
	switch string(bytes.TrimSpace(text)) {
	case "":
		return record, errNoRecord
	case "null":
		return record, errors.New("null is not a record")
	}
	err := json.Unmarshal(text, &record)
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		return record, fmt.Errorf("each line must be one whole JSON value: %w", err)
	}
	return record, err
}

// checkIsJSONLines refuses a JSON document, some of whose lines could pass for records.
func checkIsJSONLines[T any](start []byte) error {
	start = bytes.TrimSpace(start)
	first := start
	end := indexLineBreak(start)
	if end >= 0 {
		first = bytes.TrimSpace(start[:end])
	}
	if string(first) == "{" {
		return errors.New("its JSON is spread over several lines, but JSON Lines has each record on one: convert it with jq -c '.'")
	}
	kind := reflect.TypeFor[T]().Kind()
	isObject := kind == reflect.Struct || kind == reflect.Map || kind == reflect.Pointer
	_, isUnmarshaler := any(new(T)).(json.Unmarshaler)
	// Go 1.27 also calls this method, whose interface Go 1.26 does not have.
	_, isStreamUnmarshaler := reflect.TypeFor[*T]().MethodByName("UnmarshalJSONFrom")
	decodesItself := isUnmarshaler || isStreamUnmarshaler
	opensArray := bytes.HasPrefix(first, []byte("[")) && isObject && !decodesItself
	if opensArray || string(first) == "[" {
		return errors.New("it is a JSON array, but JSON Lines has one record on each line: convert it with jq -c '.[]'")
	}
	return nil
}

// isEnd reports whether err only says that there is no more text.
func isEnd(err error) bool { return errors.Is(err, io.EOF) }
