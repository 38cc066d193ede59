package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	// maxDepth bounds the nesting of lists and maps, and so stops one that contains itself.
	maxDepth = 100
	// instantSize is the part of a time's payload before its offset from UTC.
	instantSize = 12
)

var errTooDeep = fmt.Errorf("lists and maps nested more than %d deep; does one contain itself?", maxDepth)

// Append adds v's encoding to dst.
//
// Nothing here may let v escape, or every emit of a scalar would allocate: no branch keeps it, formats it, or calls
// Interface on its reflection.
func Append(dst []byte, v any) ([]byte, error) { return appendAny(dst, v, 0) }

// Items are encoded values, end to end, which [Append] takes as a list.
type Items []byte

// AppendString is [Append] for the commonest kind, small enough to be inlined.
func AppendString(dst []byte, s string) []byte {
	return append(appendHeader(dst, String, len(s)), s...)
}

func appendAny(dst []byte, v any, depth int) ([]byte, error) {
	switch v := v.(type) {
	case string:
		return AppendString(dst, v), nil
	case int:
		return appendBits(dst, Int, uint64(v)), nil
	case int64:
		return appendBits(dst, Int, uint64(v)), nil
	case float64:
		return appendBits(dst, Float, math.Float64bits(v)), nil
	case []byte:
		return append(appendHeader(dst, Bytes, len(v)), v...), nil
	case time.Time:
		return appendTime(dst, v), nil
	case Encoded:
		if v.problem != "" {
			return dst, errors.New(strings.Clone(v.problem))
		}
		return append(appendHeader(dst, Object, len(v.data)), v.data...), nil
	case Items:
		return append(appendHeader(dst, List, len(v)), v...), nil
	}
	return appendReflected(dst, reflect.ValueOf(v), depth)
}

func appendHeader(dst []byte, kind Kind, length int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(length)<<kindBits|uint32(kind))
}

func appendBits(dst []byte, kind Kind, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(appendHeader(dst, kind, 8), bits)
}

func appendReflected(dst []byte, v reflect.Value, depth int) ([]byte, error) {
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
		return appendHeader(dst, Nil, 0), nil
	case kind == reflect.Bool && v.Bool():
		return append(appendHeader(dst, Bool, 1), 1), nil
	case kind == reflect.Bool:
		return append(appendHeader(dst, Bool, 1), 0), nil
	case v.CanInt():
		return appendBits(dst, Int, uint64(v.Int())), nil
	case v.CanUint() && v.Uint() > math.MaxInt64:
		return appendBits(dst, Uint, v.Uint()), nil
	case v.CanUint():
		return appendBits(dst, Int, v.Uint()), nil
	case v.CanFloat():
		return appendBits(dst, Float, math.Float64bits(v.Float())), nil
	case kind == reflect.String:
		return AppendString(dst, v.String()), nil
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return appendCollection(dst, v, depth+1)
	default:
		return dst, fmt.Errorf("type %s, which a tuple cannot hold; wrap a struct in topology.Object", v.Type().String())
	}
}

func appendCollection(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return dst, errTooDeep
	}
	start, kind := len(dst), List
	dst = appendHeader(dst, kind, 0)
	switch {
	case v.Kind() == reflect.Map:
		kind = Map
		dst, err = appendEntries(dst, v, depth)
	case v.Type().Elem().Kind() == reflect.Uint8:
		kind = Bytes
		for i := range v.Len() {
			dst = append(dst, byte(v.Index(i).Uint()))
		}
	default:
		for i := 0; i < v.Len() && err == nil; i++ {
			dst, err = appendItem(dst, v.Index(i), depth)
		}
	}
	appendHeader(dst[:start], kind, len(dst)-start-headerSize)
	return dst, err
}

// appendEntries writes keys and values in turn, in order of key.
func appendEntries(dst []byte, v reflect.Value, depth int) (_ []byte, err error) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		dst = AppendString(dst, key.String())
		if dst, err = appendAny(dst, v.MapIndex(key).Interface(), depth); err != nil {
			break
		}
	}
	return dst, err
}

// appendItem encodes a list's item. It casts the item's address because Interface would let the list escape.
func appendItem(dst []byte, item reflect.Value, depth int) ([]byte, error) {
	if item.CanAddr() {
		switch address := item.Addr().UnsafePointer(); item.Type() {
		case reflect.TypeFor[any]():
			return appendAny(dst, *(*any)(address), depth)
		case reflect.TypeFor[time.Time]():
			return appendTime(dst, *(*time.Time)(address)), nil
		}
	}
	if item.Kind() == reflect.Interface {
		item = item.Elem()
	}
	return appendReflected(dst, item, depth)
}

func appendTime(dst []byte, t time.Time) []byte {
	_, offset := t.Zone()
	dst = binary.LittleEndian.AppendUint64(appendHeader(dst, Time, instantSize+4), uint64(t.Unix()))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	return binary.LittleEndian.AppendUint32(dst, uint32(offset))
}
