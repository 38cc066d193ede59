package value

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
)

var errNoKey = errors.New("the bytes are not a key")

// DescribeKey returns the fields of a key that [AppendKey] wrote, in types that JSON can show. A time is in UTC.
// Text that is not UTF-8, and an object that JSON cannot show, are given as bytes.
func DescribeKey(key []byte) ([]any, error) {
	fields := []any{}
	for v := Value(key); len(v) > 0; v = v.Next() {
		if len(v) < headerSize || int(v.end()) > len(v) {
			return nil, errNoKey
		}
		field, err := describeField(v)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func describeField(v Value) (any, error) {
	const numberSize, offsetSize = 8, 4
	switch kind, payload := v.Kind(), v.Payload(); {
	case kind == List:
		return DescribeKey(payload)
	case kind == Map:
		return describeMap(payload)
	case kind == Object:
		return describeObject(payload), nil
	case kind == Bytes || kind == String && !utf8.Valid(payload):
		return bytes.Clone(payload), nil
	case kind == Float && len(payload) == 0:
		return 0.0, nil
	case kind == Float && len(payload) == numberSize:
		return describeFloat(math.Float64frombits(binary.LittleEndian.Uint64(payload))), nil
	case kind == Time && len(payload) == instantSize:
		inUTC := slices.Concat(appendHeader(nil, Time, instantSize+offsetSize), payload, make([]byte, offsetSize))
		return Value(inUTC).Time().Format("2006-01-02T15:04:05.999999999Z"), nil
	case kind == Nil || kind == String || kind == Bool && len(payload) == 1 || (kind == Int || kind == Uint) && len(payload) == numberSize:
		return v.Any(), nil
	}
	return nil, errNoKey
}

var objectDescriber = must(cbor.DecOptions{DefaultMapType: reflect.TypeFor[map[string]any]()}.DecMode())

func describeObject(payload []byte) any {
	var object any
	if objectDescriber.Unmarshal(payload, &object) != nil {
		return bytes.Clone(payload)
	}
	if _, err := json.Marshal(object); err != nil {
		return bytes.Clone(payload)
	}
	return object
}

func describeFloat(f float64) any {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "+Inf"
	case math.IsInf(f, -1):
		return "-Inf"
	}
	return f
}

// describeMap gives a map with a name that is not UTF-8 as a list of its names and values.
func describeMap(payload []byte) (any, error) {
	items, err := DescribeKey(payload)
	if err != nil || len(items)%2 != 0 {
		return nil, errNoKey
	}
	entries := map[string]any{}
	for pair := range slices.Chunk(items, 2) {
		name, isText := pair[0].(string)
		if !isText {
			return items, nil
		}
		entries[name] = pair[1]
	}
	return entries, nil
}
