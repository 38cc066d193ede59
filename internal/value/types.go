package value

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

var errLeftOut = errors.New(`it would be lost; export it and give it a name, or tag it cbor:"-" to leave it out`)

var checkedTypes sync.Map // reflect.Type → error

// checkType refuses a type whose objects would lose something, whatever their values.
func checkType(t reflect.Type) error {
	if t == nil {
		return nil
	}
	result, checked := checkedTypes.Load(t)
	if !checked {
		result = findLoss(t, map[reflect.Type]bool{})
		checkedTypes.Store(t, result)
	}
	err, _ := result.(error)
	return err
}

// findLoss says what a value of type t would lose on its way through CBOR.
func findLoss(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	if encodesItself(t) {
		return findPromotedEncoder(t)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return findLoss(t.Elem(), seen)
	case reflect.Map:
		if err := findLoss(t.Key(), seen); err != nil {
			return err
		}
		return findLoss(t.Elem(), seen)
	case reflect.Struct:
		return findFieldLoss(t, seen, map[string]bool{})
	case reflect.Interface:
		return fmt.Errorf("%s would lose the type of what it holds; use a concrete type", t)
	case reflect.Chan, reflect.Func, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("%s cannot be encoded", t)
	default:
		return nil
	}
}

func encodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) ||
		pointer.Implements(reflect.TypeFor[cbor.Marshaler]()) ||
		t.PkgPath() == "math/big" && t.Name() == "Int"
}

// findPromotedEncoder catches a struct that embeds, say, time.Time, whose MarshalBinary would stand for the whole.
func findPromotedEncoder(t reflect.Type) error {
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		return nil
	}
	for field := range t.Fields() {
		if field.Anonymous && encodesItself(pointee(field.Type)) {
			return fmt.Errorf("%s embeds %s, whose encoding would replace the other fields; give that field a name", t, field.Type)
		}
	}
	return nil
}

func findFieldLoss(t reflect.Type, seen map[reflect.Type]bool, names map[string]bool) error {
	for field := range t.Fields() {
		tag, tagged := field.Tag.Lookup("cbor")
		if tag == "-" || field.Name == "_" {
			continue
		}
		if !tagged {
			tag = field.Tag.Get("json")
		}
		name, _, _ := strings.Cut(tag, ",")
		inlined := field.Anonymous && name == "" && pointee(field.Type).Kind() == reflect.Struct
		if name == "" {
			name = field.Name
		}
		var err error
		switch {
		case names[name]:
			err = fmt.Errorf("another field is also encoded as %q; rename one", name)
		case tag == "-", !field.IsExported() && (!inlined || field.Type.Kind() == reflect.Pointer):
			err = errLeftOut
		case inlined:
			names[name] = true
			err = findFieldLoss(pointee(field.Type), seen, names)
		default:
			names[name] = true
			err = findLoss(field.Type, seen)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
