package schema

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/cbortype"
)

// plain makes the coder of a type whose encoding cannot fail.
func plain[T any](write func([]byte, T) []byte, read func(*reader) T) coder {
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) { return write(dst, *(*T)(p)), nil },
		decode: func(r *reader, p unsafe.Pointer) { *(*T)(p) = read(r) },
	}
}

var scalarCoders = map[reflect.Kind]coder{
	reflect.Bool: plain(appendBool, (*reader).bool),

	reflect.Int: signed[int](), reflect.Int8: signed[int8](), reflect.Int16: signed[int16](),
	reflect.Int32: signed[int32](), reflect.Int64: signed[int64](),

	reflect.Uint: unsigned[uint](), reflect.Uint8: unsigned[uint8](), reflect.Uint16: unsigned[uint16](),
	reflect.Uint32: unsigned[uint32](), reflect.Uint64: unsigned[uint64](),

	reflect.Float32:    plain(appendFloat32, (*reader).float32),
	reflect.Float64:    plain(appendFloat64, (*reader).float64),
	reflect.Complex64:  pair(appendFloat32, (*reader).float32),
	reflect.Complex128: pair(appendFloat64, (*reader).float64),

	reflect.String: plain(appendString, func(r *reader) string { return string(r.bytes()) }),
}

var (
	timeCoder   = plain(appendTime, (*reader).time)
	bigIntCoder = plain(appendBigInt, func(r *reader) big.Int { return *r.bigInt() })
	bytesCoder  = plain(appendBytes, func(r *reader) []byte { return append([]byte(nil), r.bytes()...) })
)

func signed[T int | int8 | int16 | int32 | int64]() coder {
	return plain(func(dst []byte, n T) []byte { return appendInt(dst, int64(n)) }, func(r *reader) T {
		return narrow[T](r, r.int())
	})
}

func unsigned[T uint | uint8 | uint16 | uint32 | uint64]() coder {
	return plain(func(dst []byte, n T) []byte { return appendHead(dst, cbortype.Uint, uint64(n)) }, func(r *reader) T {
		return narrow[T](r, r.head(cbortype.Uint))
	})
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func narrow[T, Wide integer](r *reader, n Wide) T {
	if Wide(T(n)) != n {
		r.fail(fmt.Errorf("the stored %d is no %T", n, T(0)))
	}
	return T(n)
}

// pair makes the coder of a complex number, which lies in memory as two floats.
func pair[T any](write func([]byte, T) []byte, read func(*reader) T) coder {
	return plain(func(dst []byte, parts [2]T) []byte {
		return write(write(appendHead(dst, cbortype.Array, 2), parts[0]), parts[1])
	}, func(r *reader) [2]T {
		r.array(2)
		return [2]T{read(r), read(r)}
	})
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, cborTrue)
	}
	return append(dst, cborFalse)
}

func appendFloat32(dst []byte, f float32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, cborFloat32), math.Float32bits(f))
}

func appendFloat64(dst []byte, f float64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, cborFloat64), math.Float64bits(f))
}

func (r *reader) float32() float32 { return math.Float32frombits(uint32(r.floatBits(cborFloat32, 4))) }
func (r *reader) float64() float64 { return math.Float64frombits(r.floatBits(cborFloat64, 8)) }

// appendTime writes seconds and nanoseconds, and outside UTC the offset and the location's name. Unlike RFC 3339, that
// can express every time.
func appendTime(dst []byte, t time.Time) []byte {
	if t.Location() == time.UTC {
		return appendInt(appendInt(appendHead(dst, cbortype.Array, 2), t.Unix()), int64(t.Nanosecond()))
	}
	_, offset := t.Zone()
	dst = appendInt(appendInt(appendHead(dst, cbortype.Array, 4), t.Unix()), int64(t.Nanosecond()))
	return appendString(appendInt(dst, int64(offset)), t.Location().String())
}

func (r *reader) time() time.Time {
	if r.skip(cbortype.Array | 2) {
		return time.Unix(r.int(), r.int()).UTC()
	}
	r.array(4)
	t := time.Unix(r.int(), r.int())
	offset, name := int(r.int()), string(r.bytes())
	if location := locationCalled(name); location != nil {
		// The machine that reads may have other rules than the one that wrote, and then the offset is what counts.
		if _, offsetHere := t.In(location).Zone(); offsetHere == offset {
			return t.In(location)
		}
	}
	return t.In(time.FixedZone(name, offset))
}

// maxLocations limits the names that are remembered, since loading one reads a file.
const maxLocations = 4096

var locations = struct {
	sync.Mutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{"": nil}}

// locationCalled returns nil if this machine knows no such location.
func locationCalled(name string) *time.Location {
	locations.Lock()
	defer locations.Unlock()
	location, isKnown := locations.byName[name]
	if !isKnown {
		location, _ = time.LoadLocation(name)
		if len(locations.byName) < maxLocations {
			locations.byName[name] = location
		}
	}
	return location
}

func appendBigInt(dst []byte, n big.Int) []byte {
	if n.Sign() < 0 {
		return appendBytes(appendHead(dst, cbortype.Tag, tagNegative), new(big.Int).Not(&n).Bytes())
	}
	return appendBytes(appendHead(dst, cbortype.Tag, tagPositive), n.Bytes())
}

func (r *reader) bigInt() *big.Int {
	n := new(big.Int)
	if r.skip(cbortype.Tag | tagNegative) {
		return n.Not(n.SetBytes(r.bytes()))
	}
	if !r.skip(cbortype.Tag | tagPositive) {
		r.unexpected()
	}
	return n.SetBytes(r.bytes())
}

// ownCoder makes the coder of a type whose pointer has the methods of I.
func ownCoder[I any](t reflect.Type, marshal func(I) ([]byte, error), unmarshal func(I, []byte) error) coder {
	return coder{
		encode: func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			// A zero value is not asked, since many cannot marshal themselves, or do not come back as zero.
			v := reflect.NewAt(t, p)
			if v.Elem().IsZero() {
				return append(dst, cborUndefined), nil
			}
			content, err := marshal(v.Interface().(I))
			return appendBytes(dst, content), err
		},
		decode: func(r *reader, p unsafe.Pointer) {
			if r.skip(cborUndefined) {
				return
			}
			content := bytes.Clone(r.bytes())
			if r.err != nil {
				return
			}
			if err := unmarshal(reflect.NewAt(t, p).Interface().(I), content); err != nil {
				r.fail(err)
			}
		},
	}
}
