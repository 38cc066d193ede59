package schema

import (
	"reflect"
	"unsafe"
)

// An Untyped is a [Codec] for a type that is known only by reflection. It takes the addresses of values.
type Untyped struct{ root *coder }

// ForType returns the codec of a type that [For] has accepted, or of a part of one.
func ForType(t reflect.Type) Untyped { return Untyped{compiler{}.compile(t)} }

// Append is [Codec.Append].
func (u Untyped) Append(dst []byte, p unsafe.Pointer) ([]byte, error) {
	return u.root.encode(dst, p, 0)
}

// Decode is [Codec.Decode], for the address of a zero value.
func (u Untyped) Decode(data []byte, p unsafe.Pointer) error {
	r := reader{data: data}
	u.root.decode(&r, p)
	return r.end()
}

// IsTime reports whether t is stored as a time.
func IsTime(t reflect.Type) bool { return kindOf(t) == kindTime }

// HasOwnForm reports whether t is stored in a form of its own, and not by its fields or items.
func HasOwnForm(t reflect.Type) bool {
	kind := kindOf(t)
	return kind == kindBigInt || kind == kindBinary || kind == kindGob
}

// IsStored reports whether a struct's field is part of its stored form.
func IsStored(field reflect.StructField) bool {
	return field.Name != "_" && field.Tag.Get("cbor") != "-"
}
