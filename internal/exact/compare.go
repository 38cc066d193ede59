package exact

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// The ways in which a value is changed.
var (
	errChanged = errors.New("JSON would change its value: give it a type that JSON keeps, or MarshalText and UnmarshalText methods")
	errPrivate = errors.New("JSON leaves out unexported fields: export it, or give its struct MarshalText and UnmarshalText methods")
	errLeftOut = errors.New(`its tag json:"-" leaves it out: remove the tag`)
	errHidden  = errors.New("JSON would drop or change it, as it does when fields of embedded structs have one name: " +
		"give each embedded struct a field name, and the tag `embed:\"\"`")
)

// A Policy says what becomes of the fields that are tagged json:"-".
type Policy bool

// The policies.
const (
	// AllowLeftOut takes the tag for the wish that the field be lost.
	AllowLeftOut Policy = false
	// RefuseLeftOut refuses a value in such a field, as one that somebody gave for nothing.
	RefuseLeftOut Policy = true
)

// Marshal returns the JSON of what pointer points to, or an error that names a field that decoding would not restore.
func Marshal(pointer any, policy Policy) ([]byte, error) {
	data, err := json.Marshal(pointer)
	if err != nil {
		return nil, err
	}
	restored := reflect.New(reflect.TypeOf(pointer).Elem())
	if err := json.Unmarshal(data, restored.Interface()); err != nil {
		return nil, err
	}
	if err := (place{policy: policy}).compare(reflect.ValueOf(pointer).Elem(), restored.Elem()); err != nil {
		return nil, err
	}
	return data, nil
}

// A place is where in a value the comparison has got to.
type place struct {
	policy Policy
	path   string
	// embedded is set below an embedded struct, whose fields JSON mixes with those around it.
	embedded bool
}

func (p place) below(step string) place {
	p.path += step
	return p
}

func (p place) refuse(reason error) error {
	if reason == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(p.path, "."), reason)
}

func (p place) expect(isKept bool) error {
	switch {
	case isKept:
		return nil
	case p.embedded:
		return p.refuse(errHidden)
	}
	return p.refuse(errChanged)
}

func (p place) compare(given, restored reflect.Value) error {
	switch kind := given.Kind(); {
	case given.IsZero():
		return nil
	case kind == reflect.String:
		if err := CheckString(given.String()); err != nil {
			return p.refuse(err)
		}
		return p.expect(given.Equal(restored))
	case kind == reflect.Pointer && restored.IsNil():
		return p.expect(false)
	case kind == reflect.Pointer:
		return p.compare(given.Elem(), restored.Elem())
	case kind == reflect.Interface, marshalsItself(given.Type()) && given.CanInterface():
		return p.compareAsJSON(given, restored)
	case kind == reflect.Struct:
		return p.compareFields(given, restored)
	case kind == reflect.Slice, kind == reflect.Array:
		return p.compareItems(given, restored)
	case kind == reflect.Map:
		return p.compareEntries(given, restored)
	}
	return p.expect(given.Equal(restored))
}

func (p place) compareFields(given, restored reflect.Value) error {
	for field, value := range given.Fields() {
		inner, counterpart := p.below("."+field.Name), restored.Field(field.Index[0])
		isEmbedded := field.Anonymous && pointee(field.Type).Kind() == reflect.Struct
		inner.embedded = p.embedded || isEmbedded
		var err error
		switch {
		case value.IsZero(), isLeftOut(field) && p.policy == AllowLeftOut:
		case isLeftOut(field):
			err = inner.refuse(errLeftOut)
		case field.IsExported() || isEmbedded:
			err = inner.compare(value, counterpart)
		case counterpart.IsZero():
			err = inner.refuse(errPrivate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p place) compareItems(given, restored reflect.Value) error {
	if given.Len() != restored.Len() {
		return p.expect(false)
	}
	if given.Kind() == reflect.Slice && given.Type().Elem().Kind() == reflect.Uint8 {
		return p.expect(bytes.Equal(given.Bytes(), restored.Bytes()))
	}
	for i := range given.Len() {
		if err := p.below(fmt.Sprintf("[%d]", i)).compare(given.Index(i), restored.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (p place) compareEntries(given, restored reflect.Value) error {
	counterparts := map[string]reflect.Value{}
	for key, entry := range restored.Seq2() {
		counterparts[keyText(key)] = entry
	}
	for key, entry := range given.Seq2() {
		if err := checkText(key, 0); err != nil {
			return p.refuse(err)
		}
		inner := p.below(fmt.Sprintf("[%.80q]", keyText(key)))
		counterpart, found := counterparts[keyText(key)]
		if !found {
			return inner.expect(false)
		}
		if err := inner.compare(entry, counterpart); err != nil {
			return err
		}
	}
	return nil
}

// keyText stands in for a key, since one such as a time does not come back identical.
func keyText(key reflect.Value) string {
	marshaler, hasText := reflect.TypeAssert[encoding.TextMarshaler](key)
	if !hasText || key.Kind() == reflect.String {
		return fmt.Sprint(key)
	}
	text, _ := marshaler.MarshalText() // it has been called once without an error
	return string(text)
}

// compareAsJSON is for values that come back equal but not identical: a time loses its zone's name, and what an
// interface holds comes back in JSON's own types.
func (p place) compareAsJSON(given, restored reflect.Value) error {
	if err := checkText(given, 0); err != nil {
		return p.refuse(err)
	}
	before, beforeErr := asJSON(given)
	after, afterErr := asJSON(restored)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return p.refuse(err)
	}
	return p.expect(reflect.DeepEqual(before, after))
}

// asJSON returns v in JSON's own types, with its numbers as they are written.
func asJSON(v reflect.Value) (plain any, _ error) {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	data, err := json.Marshal(pointer.Interface())
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&plain)
	return plain, err
}

// marshalsItself reports whether t is a struct or a collection with its own form in JSON. A struct does not count if
// it may only have inherited the form of one embedded field, which would then stand for the others too.
func marshalsItself(t reflect.Type) bool {
	if !hasMarshaler(t) {
		return false
	}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.Anonymous && hasMarshaler(pointee(field.Type)) {
				return false
			}
		}
		return true
	}
	return t.Kind() == reflect.Slice || t.Kind() == reflect.Array || t.Kind() == reflect.Map
}

func hasMarshaler(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
