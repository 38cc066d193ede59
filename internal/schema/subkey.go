package schema

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/cbortype"
)

// A KeyCodec stores the keys of a map state. Equal keys have equal bytes. The bytes of strings, integers and times sort as
// the keys do, and other keys are CBOR.
type KeyCodec[K comparable] struct {
	codec *Codec[K]
	form  keyForm
}

type keyForm int

const (
	cborKey keyForm = iota
	stringKey
	intKey
	uintKey
	timeKey
)

const signBit = 1 << 63

// keySizes are the lengths of the forms that have a fixed one.
var keySizes = map[keyForm]int{intKey: 8, uintKey: 8, timeKey: 12}

func formOf(d *description) keyForm {
	switch {
	case d.Kind == kindString:
		return stringKey
	case d.Kind == kindTime:
		return timeKey
	case strings.HasPrefix(d.Kind, "int"):
		return intKey
	case strings.HasPrefix(d.Kind, "uint"):
		return uintKey
	default:
		return cborKey
	}
}

func (f keyForm) check(data []byte) error {
	if size, isFixed := keySizes[f]; isFixed && len(data) != size {
		return fmt.Errorf("a stored map key has %d bytes, not %d", len(data), size)
	}
	return nil
}

// ForKey returns K's codec. It refuses a type of which two equal values could be stored differently.
func ForKey[K comparable]() (*KeyCodec[K], error) {
	codec, err := For[K]()
	if err != nil {
		return nil, err
	}
	form := formOf(codec.described)
	if form == cborKey && !codec.described.isExact() {
		return nil, fmt.Errorf("%s cannot be the key of a map: use a time, or strings, integers and booleans, alone or in a struct or an array",
			reflect.TypeFor[K]())
	}
	return &KeyCodec[K]{codec, form}, nil
}

func (d *description) isExact() bool {
	switch d.Kind {
	case kindArray:
		return d.Elem.isExact()
	case kindStruct:
		for _, field := range d.Fields {
			if !field.isExact() {
				return false
			}
		}
		return true
	case "bool", kindBinary, kindString:
		return true
	default:
		return formOf(d) == intKey || formOf(d) == uintKey
	}
}

// MapSchema describes a map state with these keys, whose values have the schema elem.
func (c *KeyCodec[K]) MapSchema(elem json.RawMessage) json.RawMessage {
	return fmt.Appendf(nil, `{"kind":%q,"key":%s,"elem":%s}`, kindMap, c.codec.Schema(), elem)
}

// Append adds the encoding of key to dst. Of a time it keeps only the instant.
func (c *KeyCodec[K]) Append(dst []byte, key K) ([]byte, error) {
	// The form says how a K lies in memory. Reflection would move every key to the heap.
	switch p, size := unsafe.Pointer(&key), unsafe.Sizeof(key); c.form {
	case stringKey:
		return append(dst, *(*string)(p)...), nil
	case intKey:
		unused := 64 - 8*size
		signed := int64(unsignedAt(p, size)<<unused) >> unused
		return binary.BigEndian.AppendUint64(dst, uint64(signed)^signBit), nil
	case uintKey:
		return binary.BigEndian.AppendUint64(dst, unsignedAt(p, size)), nil
	case timeKey:
		t := *(*time.Time)(p)
		dst = binary.BigEndian.AppendUint64(dst, uint64(t.Unix())^signBit)
		return binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond())), nil
	default:
		copied := key
		return c.codec.Append(dst, &copied)
	}
}

func unsignedAt(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
}

// Decode returns the key in data.
func (c *KeyCodec[K]) Decode(data []byte) (key K, err error) {
	asValue, err := c.form.toCBOR(data)
	if err != nil {
		return key, err
	}
	err = c.codec.Decode(asValue, &key)
	return key, err
}

// toCBOR returns a stored key as it would be stored as a value.
func (f keyForm) toCBOR(data []byte) ([]byte, error) {
	if err := f.check(data); err != nil {
		return nil, err
	}
	switch f {
	case stringKey:
		return appendString(nil, string(data)), nil
	case intKey:
		return appendInt(nil, int64(binary.BigEndian.Uint64(data)^signBit)), nil
	case uintKey:
		return appendHead(nil, cbortype.Uint, binary.BigEndian.Uint64(data)), nil
	case timeKey:
		seconds, nanoseconds := binary.BigEndian.Uint64(data)^signBit, binary.BigEndian.Uint32(data[8:])
		return appendTime(nil, time.Unix(int64(seconds), int64(nanoseconds)).UTC()), nil
	default:
		return data, nil
	}
}
