package multilang

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/value"
)

// Heartbeat asks a bolt's child for a sync.
const Heartbeat = `{"id":"-1","comp":null,"stream":"__heartbeat","task":-1,"tuple":[]}` + terminator

// AppendCommand adds a message for a spout's child. The id is JSON, or "".
func AppendCommand(dst []byte, command, id string) []byte {
	if id == "" {
		id = `""`
	}
	dst = append(append(append(dst, `{"command":"`...), command...), `","id":`...)
	return append(append(dst, id...), "}"+terminator...)
}

// AppendTuple adds a message for a bolt's child. With an error, it adds nothing.
func AppendTuple(dst []byte, id int64, t *flow.Tuple) ([]byte, error) {
	source, task := t.Source()
	out := strconv.AppendInt(append(dst, `{"id":"`...), id, 10)
	out = appendString(append(out, `","comp":`...), []byte(source))
	out = appendString(append(out, `,"stream":`...), []byte(t.Stream().ID))
	out = strconv.AppendInt(append(out, `,"task":`...), int64(task), 10)
	out = append(out, `,"tuple":[`...)
	for v, i := t.Values(), 0; len(v) > 0; v, i = v.Next(), i+1 {
		var err error
		if v.Kind() == value.String {
			out = appendString(out, v.Payload())
		} else if out, err = AppendValue(out, v.Any()); err != nil {
			return dst, fmt.Errorf("field %q of %s cannot be given to a shell bolt: %w", t.Stream().Fields[i], t.Describe(), err)
		}
		out = append(out, ',')
	}
	return append(closeList(out, ']'), "}"+terminator...), nil
}

// closeList ends a list or an object in which a comma follows each item.
func closeList(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte(",")), bracket)
}

// AppendValue adds a tuple's value, or a part of a decoded object.
func AppendValue(dst []byte, v any) (_ []byte, err error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case bool, uint64:
		return fmt.Append(dst, v), nil
	case big.Int:
		return v.Append(dst, 10), nil
	case float64:
		return appendFloat(dst, v), nil
	case string:
		return appendString(dst, []byte(v)), nil
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"'), nil
	case time.Time:
		return append(v.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), nil
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(v) && err == nil; i++ {
			dst, err = AppendValue(dst, v[i])
			dst = append(dst, ',')
		}
		return closeList(dst, ']'), err
	case map[string]any:
		return appendEntries(dst, v)
	case map[any]any:
		return appendEntries(dst, v)
	case value.Encoded:
		return appendObject(dst, v)
	case cbor.Tag:
		return AppendValue(dst, v.Content)
	}
	return dst, fmt.Errorf("JSON has no form for %T", v)
}

func appendEntries[K comparable](dst []byte, entries map[K]any) (_ []byte, err error) {
	dst = append(dst, '{')
	for key, entry := range entries {
		if dst, err = AppendValue(append(appendString(dst, fmt.Append(nil, key)), ':'), entry); err != nil {
			return dst, err
		}
		dst = append(dst, ',')
	}
	return closeList(dst, '}'), nil
}

func appendObject(dst []byte, object value.Encoded) ([]byte, error) {
	var decoded any
	encoded, err := value.Append(nil, object)
	if err == nil {
		err = value.Decode(encoded, &decoded)
	}
	if err != nil {
		return dst, err
	}
	return AppendValue(dst, decoded)
}

// appendFloat keeps a whole float a float. Every parser takes 1e999 for infinity; NaN is as Storm writes it.
func appendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsInf(f, 1):
		return append(dst, "1e999"...)
	case math.IsInf(f, -1):
		return append(dst, "-1e999"...)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'g', -1, 64)
	if !bytes.ContainsAny(dst[start:], ".eN") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendString writes only ASCII, since a child may decode its input in pieces, or by its locale.
func appendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for len(text) > 0 {
		safe := 0
		for safe < len(text) && text[safe] >= ' ' && text[safe] < utf8.RuneSelf && text[safe] != '"' && text[safe] != '\\' {
			safe++
		}
		dst, text = append(dst, text[:safe]...), text[safe:]
		if len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			dst, text = appendEscape(dst, r), text[size:]
		}
	}
	return append(dst, '"')
}

func appendEscape(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	if r == '"' || r == '\\' {
		return append(dst, '\\', byte(r))
	}
	for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
		dst = append(dst, '\\', 'u', hex[unit>>12], hex[unit>>8&15], hex[unit>>4&15], hex[unit&15])
	}
	return dst
}
