package http

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

const jsonSpace = " \t\r\n"

// decodeBody gives each JSON value in body to use, in order. So it reads JSON Lines, and one record on any number of
// lines. Its error names the line of the first value that is no T.
func decodeBody[T any](body []byte, use func(T)) (count int, err error) {
	if !utf8.Valid(body) {
		return 0, fmt.Errorf("line %d: the text is not UTF-8", lineAt(body, indexInvalidUTF8(body)))
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	for {
		rest := bytes.TrimLeft(body[decoder.InputOffset():], jsonSpace)
		if len(rest) == 0 {
			return count, nil
		}
		var record T
		err = decoder.Decode(&record)
		if err == nil && bytes.HasPrefix(rest, []byte("null")) {
			err = errors.New("null is not a record")
		}
		if err != nil {
			return count, fmt.Errorf("record %d, which starts on line %d: %w", count+1, lineAt(body, len(body)-len(rest)), explain(err))
		}
		use(record)
		count++
	}
}

func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its JSON is cut short")
	}
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	if isMismatch && mismatch.Value == "array" && mismatch.Field == "" {
		return errors.New("it is a JSON array: send each record on a line of its own, as jq -c '.[]' writes them")
	}
	return err
}

func lineAt(body []byte, offset int) int { return 1 + bytes.Count(body[:offset], []byte("\n")) }

func indexInvalidUTF8(text []byte) (offset int) {
	for offset < len(text) {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	return offset
}
