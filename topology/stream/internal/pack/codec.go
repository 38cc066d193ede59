// Package pack encodes a typed stream's records and keys as the values of tuples.
//
// A record's layout follows its type's in memory, with no names and no version, because all of a topology's workers are
// one program. Whatever must outlive the program is first turned into package schema's form: see [value.Unpacked].
// A key's bytes are those of a tuple's key, and are stored.
package pack

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
)

// A Codec packs records of type T. It is safe for concurrent use.
type Codec[T any] struct {
	id     uint64
	steps  []step
	stored *schema.Codec[T]
}

// For returns T's codec. It refuses the types that state does.
func For[T any]() (*Codec[T], error) {
	stored, err := schema.For[T]()
	if err != nil {
		return nil, err
	}
	var c compiler
	steps := c.compile(nil, reflect.TypeFor[T](), 0)
	codec := &Codec[T]{id: xxh3.Hash(append(c.layout, stored.Schema()...)), steps: steps, stored: stored}
	value.AddLayout(codec.id, value.Layout{ToCBOR: codec.toCBOR, ToJSON: codec.toJSON})
	return codec, nil
}

// IsFlat reports whether a copy of a T shares nothing with it that could be changed.
func (c *Codec[T]) IsFlat() bool { return c.stored.IsFlat() }

// IsFixed reports whether every T takes the same memory.
func (c *Codec[T]) IsFixed() bool { return c.stored.IsFixed() }

// Measure returns the memory that *record refers to.
func (c *Codec[T]) Measure(ruler *schema.Ruler, record *T) int {
	bytes, _ := c.stored.MeasureAt(ruler, unsafe.Pointer(record))
	return bytes
}

// Append adds *record to dst as one value, which also carries a hash.
func (c *Codec[T]) Append(dst []byte, record *T, hash uint64) ([]byte, error) {
	start := len(dst)
	dst, err := write(value.BeginPacked(dst, c.id, hash), c.steps, unsafe.Pointer(record))
	if err != nil {
		return nil, fmt.Errorf("cannot send a %s: %w", reflect.TypeFor[T](), err)
	}
	value.EndPacked(dst[start:])
	return dst, nil
}

// Decode replaces *record with the one in v, which may have been stored by earlier code. The result does not refer to v.
func (c *Codec[T]) Decode(v value.Value, record *T) error {
	switch v.Kind() {
	case value.Packed:
		packed, _ := v.Record()
		return c.unpack(packed, record)
	case value.Object:
		return c.stored.Decode(v.Payload(), record)
	default:
		return fmt.Errorf("%s cannot be read as a %s", v.Kind(), reflect.TypeFor[T]())
	}
}

func (c *Codec[T]) unpack(packed []byte, record *T) error {
	var zero T
	*record = zero
	r := reader{data: packed}
	return r.read(c.steps, unsafe.Pointer(record))
}

// Show returns *record as JSON, with its unexported fields.
func (c *Codec[T]) Show(record *T) string {
	stored, err := c.stored.Append(nil, record)
	if err != nil {
		return fmt.Sprintf("%q", err)
	}
	text, err := schema.ValueJSON(graph.State{Kind: graph.ValueState, Schema: c.stored.Schema()}, stored)
	if err != nil {
		return fmt.Sprintf("%q", err)
	}
	return string(text)
}

func (c *Codec[T]) toCBOR(packed []byte) ([]byte, error) {
	var record T
	if err := c.unpack(packed, &record); err != nil {
		return nil, err
	}
	return c.stored.Append(nil, &record)
}

func (c *Codec[T]) toJSON(packed []byte) value.JSON {
	var record T
	if err := c.unpack(packed, &record); err != nil {
		return value.JSON(fmt.Sprintf("%q", err))
	}
	return value.JSON(c.Show(&record))
}
