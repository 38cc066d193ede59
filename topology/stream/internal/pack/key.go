package pack

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
)

// A KeyCodec writes keys of type K as a tuple's values. A struct is a list of its fields in order of name, so that
// reordering them loses no state. It is safe for concurrent use.
type KeyCodec[K comparable] struct {
	root    keyPart
	hasTime bool
}

// A keyPart is a key, or one of its fields or items.
type keyPart struct {
	kind         value.Kind
	offset, size uintptr
	isSigned     bool
	parts        []keyPart
	// field is its name in a struct, or "".
	field string
}

// ForKey returns K's codec. It refuses a type whose equal values could differ in their bytes.
func ForKey[K comparable]() (*KeyCodec[K], error) {
	c := new(KeyCodec[K])
	root, ok := c.describe(reflect.TypeFor[K](), 0)
	if !ok {
		return nil, fmt.Errorf("%s cannot be a key: use strings, integers, booleans and times, alone or in a struct or an array", reflect.TypeFor[K]())
	}
	c.root = root
	return c, nil
}

func (c *KeyCodec[K]) describe(t reflect.Type, offset uintptr) (part keyPart, ok bool) {
	part = keyPart{offset: offset, size: t.Size()}
	var inner []reflect.StructField
	switch zero := reflect.Zero(t); {
	case schema.IsTime(t):
		part.kind, c.hasTime = value.Time, true
	case t.Kind() == reflect.String:
		part.kind = value.String
	case t.Kind() == reflect.Bool:
		part.kind = value.Bool
	case zero.CanInt() || zero.CanUint():
		part.kind, part.isSigned = value.Int, zero.CanInt()
	case t.Kind() == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		part.kind = value.Bytes
	case t.Kind() == reflect.Array:
		part.kind = value.List
		for i := range uintptr(t.Len()) {
			inner = append(inner, reflect.StructField{Type: t.Elem(), Offset: i * t.Elem().Size()})
		}
	case t.Kind() == reflect.Struct:
		part.kind = value.List
		inner = slices.DeleteFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return f.Name == "_" })
		slices.SortFunc(inner, func(a, b reflect.StructField) int { return strings.Compare(a.Name, b.Name) })
	default:
		return part, false
	}
	for _, field := range inner {
		described, ok := c.describe(field.Type, field.Offset)
		if !ok {
			return part, false
		}
		described.field = field.Name
		part.parts = append(part.parts, described)
	}
	return part, true
}

// Type describes K, as "{City string, Day integer}". Types that find each other's state, as int and int64 do, get the same text.
func (c *KeyCodec[K]) Type() string { return c.root.typeName() }

func (k *keyPart) typeName() string {
	switch k.kind {
	case value.Time:
		return "time"
	case value.String:
		return "string"
	case value.Bool:
		return "boolean"
	case value.Int:
		return "integer"
	case value.Bytes:
		return fmt.Sprintf("[%d]byte", k.size)
	default:
		var inner []string
		for _, part := range k.parts {
			inner = append(inner, strings.TrimSpace(part.field+" "+part.typeName()))
		}
		return "{" + strings.Join(inner, ", ") + "}"
	}
}

// IsOwnStateKey reports whether an encoded key is already what [value.AppendKey] would make of it.
func (c *KeyCodec[K]) IsOwnStateKey() bool { return !c.hasTime }

// These differ in each process, so that nobody can choose keys that collide.
var (
	hashSeed       = maphash.MakeSeed()
	hashMultiplier = rand.Uint64() | 1 //nolint:gosec // the runtime seeds it from the system
)

// Hash returns a hash of *key for a table in memory. It is quicker than the hash that routes a tuple.
func (c *KeyCodec[K]) Hash(key *K) uint64 {
	switch {
	case c.root.kind == value.String:
		return maphash.String(hashSeed, *(*string)(unsafe.Pointer(key)))
	case c.root.kind == value.Int && unsafe.Sizeof(*key) == 8:
		high, low := bits.Mul64(*(*uint64)(unsafe.Pointer(key)), hashMultiplier)
		return (high ^ low) * 0x9e3779b97f4a7c15
	case unsafe.Sizeof(*key) == 0:
		return 0
	default:
		return maphash.Comparable(hashSeed, *key)
	}
}

// Append adds *key to dst as one value.
func (c *KeyCodec[K]) Append(dst []byte, key *K) []byte {
	return c.root.write(dst, unsafe.Pointer(key))
}

// Decode replaces *key with the one that a state's key holds. It panics if that was written for another type.
func (c *KeyCodec[K]) Decode(stateKey []byte, key *K) {
	if !c.root.read(stateKey, unsafe.Pointer(key)) {
		panic(fmt.Sprintf("the stored key %v is no %s: after a change to the key's type, give the operator a new id",
			value.FromKey(stateKey).All(), reflect.TypeFor[K]()))
	}
}

func (k *keyPart) write(dst []byte, base unsafe.Pointer) []byte {
	p := unsafe.Add(base, k.offset)
	switch k.kind {
	case value.String:
		return value.AppendString(dst, *(*string)(p))
	case value.Int:
		return k.writeInteger(dst, p)
	case value.Bool:
		dst, _ = value.Append(dst, *(*bool)(p))
	case value.Time:
		dst, _ = value.Append(dst, (*time.Time)(p).UTC())
	case value.Bytes:
		dst, _ = value.Append(dst, unsafe.Slice((*byte)(p), k.size))
	default:
		start := len(dst)
		dst = value.BeginList(dst)
		for i := range k.parts {
			dst = k.parts[i].write(dst, p)
		}
		value.EndList(dst[start:])
	}
	return dst
}

func (k *keyPart) writeInteger(dst []byte, p unsafe.Pointer) []byte {
	var n uint64
	switch k.size {
	case 1:
		n = uint64(*(*uint8)(p))
	case 2:
		n = uint64(*(*uint16)(p))
	case 4:
		n = uint64(*(*uint32)(p))
	default:
		n = *(*uint64)(p)
	}
	if k.isSigned {
		unused := 64 - 8*k.size
		return value.AppendInt(dst, int64(n<<unused)>>unused)
	}
	if n <= math.MaxInt64 {
		return value.AppendInt(dst, int64(n))
	}
	dst, _ = value.Append(dst, n)
	return dst
}

func (k *keyPart) read(v value.Value, base unsafe.Pointer) (ok bool) {
	isLargeInteger := v.Kind() == value.Uint && k.kind == value.Int
	if v.Kind() != k.kind && !isLargeInteger {
		return false
	}
	p, payload := unsafe.Add(base, k.offset), v.Payload()
	switch k.kind {
	case value.String:
		*(*string)(p) = string(payload)
	case value.Int:
		k.setInteger(p, v.Int())
	case value.Bool:
		*(*bool)(p) = v.Bool()
	case value.Time:
		seconds, nanoseconds := binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint32(payload[8:])
		*(*time.Time)(p) = time.Unix(int64(seconds), int64(nanoseconds)).UTC()
	case value.Bytes:
		return copy(unsafe.Slice((*byte)(p), k.size), payload) == len(payload)
	default:
		items := value.Value(payload)
		for i := range k.parts {
			if len(items) == 0 || !k.parts[i].read(items, p) {
				return false
			}
			items = items.Next()
		}
		return len(items) == 0
	}
	return true
}

func (k *keyPart) setInteger(p unsafe.Pointer, n int64) {
	switch k.size {
	case 1:
		*(*int8)(p) = int8(n)
	case 2:
		*(*int16)(p) = int16(n)
	case 4:
		*(*int32)(p) = int32(n)
	default:
		*(*int64)(p) = n
	}
}
