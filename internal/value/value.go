// Package value encodes the values of a tuple. Every tuple is encoded when it is emitted, even within one process,
// which is why a value reads the same everywhere and cannot be changed afterwards.
//
// A value is a little-endian uint32 that holds its payload's length (high 28 bits) and its [Kind] (low 4), then the
// payload. Equal values have equal bytes, whatever Go type they came from, apart from what [Hash] evens out.
package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"
)

// A Kind is the type of a value. The numbers feed [Hash], so they never change.
type Kind uint8

// The kinds. A Uint is an integer above the range of int64.
const (
	Nil Kind = iota
	Bool
	Int
	Uint
	Float
	String
	Bytes
	Time
	List
	Map
	Object
)

var kindNames = [1 << kindBits]string{
	"nil", "a bool", "an integer", "an integer above int64", "a float", "a string", "a []byte", "a time", "a list", "a map", "an object", "a record",
}

func (k Kind) String() string { return kindNames[k] }

const (
	kindBits   = 4
	headerSize = 4
)

// A Value is the encoding of one value, followed by any later ones.
type Value []byte

// Kind returns v's kind.
func (v Value) Kind() Kind { return Kind(v[0] & (1<<kindBits - 1)) }

func (v Value) end() uint32 { return headerSize + binary.LittleEndian.Uint32(v)>>kindBits }

// Payload returns v's bytes without their header. They alias v.
func (v Value) Payload() []byte { return v[headerSize:v.end()] }

// Next returns what follows v.
func (v Value) Next() Value { return v[v.end():] }

// At returns the value i places after v.
func (v Value) At(i int) Value {
	for range i {
		v = v.Next()
	}
	return v
}

// Find returns the payload of value i of those at data[start:], if there is one and it is of the given kind.
// It is [Value.At] and [Value.Payload] for the hot path.
func Find(data []byte, start, i int, kind Kind) (payload []byte, ok bool) {
	for ; start < len(data); i-- {
		header := binary.LittleEndian.Uint32(data[start : start+headerSize])
		end := start + headerSize + int(header>>kindBits)
		if i == 0 {
			return data[start+headerSize : end], Kind(header&(1<<kindBits-1)) == kind
		}
		start = end
	}
	return nil, false
}

// Int returns the number in an Int.
func (v Value) Int() int64 { return int64(v.bits()) }

// Float returns the number in a Float.
func (v Value) Float() float64 { return math.Float64frombits(v.bits()) }

func (v Value) bits() uint64 { return binary.LittleEndian.Uint64(v[headerSize:]) }

// Bool returns the truth in a Bool.
func (v Value) Bool() bool { return v[headerSize] != 0 }

// Time returns the instant in a Time, at its original offset from UTC.
func (v Value) Time() time.Time {
	payload := v.Payload()
	t := time.Unix(int64(v.bits()), int64(binary.LittleEndian.Uint32(payload[8:])))
	if offset := int32(binary.LittleEndian.Uint32(payload[instantSize:])); offset != 0 {
		return t.In(time.FixedZone("", int(offset)))
	}
	return t.UTC()
}

// Any returns a copy of v in its kind's plain Go type. An object is returned as an [Encoded], which can be emitted again.
func (v Value) Any() any {
	switch v.Kind() {
	case Bool:
		return v.Bool()
	case Int:
		return v.Int()
	case Uint:
		return v.bits()
	case Float:
		return v.Float()
	case String:
		return string(v.Payload())
	case Bytes:
		return bytes.Clone(v.Payload())
	case Time:
		return v.Time()
	case List:
		return Value(v.Payload()).All()
	case Map:
		entries := map[string]any{}
		for key := Value(v.Payload()); len(key) > 0; key = key.At(2) {
			entries[string(key.Payload())] = key.Next().Any()
		}
		return entries
	case Object:
		return Encoded{data: bytes.Clone(v.Payload())}
	case Packed:
		return v.json()
	default:
		return nil
	}
}

// All returns copies of v and of every value after it.
func (v Value) All() []any {
	values := []any{}
	for ; len(v) > 0; v = v.Next() {
		values = append(values, v.Any())
	}
	return values
}
