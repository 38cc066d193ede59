package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// A Codec stores values of type T. It is safe for concurrent use.
type Codec[T any] struct{ *Base }

// For returns T's codec. It refuses, by field, a type that cannot be stored whole.
func For[T any]() (*Codec[T], error) {
	base, err := BaseFor(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Codec[T]{base}, nil
}

// Append adds the encoding of *v to dst. It fails if v contains itself, or a type's own marshalling fails.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	return c.AppendFrom(dst, unsafe.Pointer(v))
}

// Decode replaces *v with the value in data, which it does not keep. Fields that data lacks are zero.
func (c *Codec[T]) Decode(data []byte, v *T) error {
	var zero T
	*v = zero
	return c.DecodeInto(data, unsafe.Pointer(v))
}

// Measure estimates the bytes of memory that *v refers to, apart from its own. Steps says how much work that was.
func (c *Codec[T]) Measure(v *T) (bytes, steps int) { return c.measureAlone(unsafe.Pointer(v)) }

// A Base is the part of a [Codec] that is compiled only once, since it knows values by their addresses.
type Base struct {
	stored    reflect.Type
	described *description
	root      *coder
}

// BaseFor is [For] for a type that is known by reflection.
func BaseFor(t reflect.Type) (*Base, error) {
	described, err := describe(t)
	if err != nil {
		return nil, err
	}
	return &Base{t, described, compiler{}.compile(t)}, nil
}

// Schema describes the type, for [graph.State.Schema]. Types that are stored alike have equal bytes.
func (b *Base) Schema() json.RawMessage { return b.described.json() }

// IsFlat reports whether a copy of a value shares nothing with it that could be changed.
func (b *Base) IsFlat() bool { return !b.root.isShared }

// IsFixed reports whether [Codec.Measure] always returns 0.
func (b *Base) IsFixed() bool { return b.root.measure == nil }

// AppendFrom is [Codec.Append].
func (b *Base) AppendFrom(dst []byte, value unsafe.Pointer) ([]byte, error) {
	dst, err := b.root.encode(dst, value, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot store a %s: %w", b.stored, err)
	}
	return dst, nil
}

// DecodeInto is [Codec.Decode], for the address of a zero value.
func (b *Base) DecodeInto(data []byte, value unsafe.Pointer) error {
	r := reader{data: data}
	b.root.decode(&r, value)
	if err := r.end(); err != nil {
		return fmt.Errorf("cannot read a %s: %w", b.stored, err)
	}
	return nil
}

// A Ruler is scratch space for measuring, for one goroutine at a time. Its zero value is ready.
type Ruler struct{ measurement measurement }

var rulers = sync.Pool{New: func() any { return new(Ruler) }}

func (b *Base) measureAlone(value unsafe.Pointer) (bytes, steps int) {
	if b.IsFixed() {
		return 0, 0
	}
	r := rulers.Get().(*Ruler)
	defer rulers.Put(r)
	return b.MeasureAt(r, value)
}

// MeasureAt is [Codec.Measure], and faster.
func (b *Base) MeasureAt(r *Ruler, value unsafe.Pointer) (bytes, steps int) {
	if b.IsFixed() {
		return 0, 0
	}
	m := &r.measurement
	b.root.measure(m, value)
	bytes, steps = m.bytes, m.steps
	*m = measurement{}
	return bytes, steps
}

// A coder handles the values of one type, given their addresses. Addresses reach unexported fields, which reflection
// alone cannot set.
type coder struct {
	encode func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error)
	// decode is given the address of a zero value.
	decode func(r *reader, p unsafe.Pointer)
	// measure is nil for a type that refers to nothing.
	measure  func(m *measurement, p unsafe.Pointer)
	isShared bool
}

// A compiler remembers the coders that it has begun, so that a type can contain itself.
type compiler map[reflect.Type]*coder

func (known compiler) compile(t reflect.Type) *coder {
	if c := known[t]; c != nil {
		return c
	}
	c := new(coder)
	known[t] = c
	switch kind := kindOf(t); kind {
	case kindTime:
		*c = timeCoder
	case kindBigInt:
		*c = bigIntCoder
	case kindBinary:
		*c = ownCoder(t, binaryCoder.MarshalBinary, binaryCoder.UnmarshalBinary)
	case kindGob:
		*c = ownCoder(t, gobCoder.GobEncode, gobCoder.GobDecode)
	case kindBytes:
		*c = bytesCoder
	case kindSlice:
		*c = sliceCoder(t, known.compile(t.Elem()))
	case kindArray:
		*c = arrayCoder(t, known.compile(t.Elem()))
	case kindMap:
		*c = mapCoder(t, known.compile(t.Key()), known.compile(t.Elem()))
	case kindPointer:
		*c = pointerCoder(t, known.compile(t.Elem()))
	case kindStruct:
		*c = known.structCoder(t)
	default:
		*c = scalarCoders[t.Kind()]
	}
	c.measure, c.isShared = measurerOf(t), isShared(t)
	return c
}

func isShared(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.UnsafePointer:
		return true
	case reflect.Array:
		return isShared(t.Elem())
	case reflect.Struct:
		if kindOf(t) == kindTime {
			return false
		}
		for field := range t.Fields() {
			if isShared(field.Type) {
				return true
			}
		}
	}
	return false
}
